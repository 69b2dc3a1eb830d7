/*
 * Reads the records of faults: runs, which are only counted, and single faults with their ends. `thread` is
 * NULL where the table of threads is full. -EAGAIN means that nothing was done, and the record must wait for
 * a worker.
 */
#pragma once

#include "record/file_reads.h"
#include "record/mappings.h"
#include "record/residency.h"
#include "record/stacks.h"

struct fault_counts {
    uint64_t faults;
    uint64_t skipped_faults; /* whose stack the budget left out */
    uint64_t late_details;   /* that came after their fault was counted as an ordinary one */
    uint64_t complete_stacks;
    uint64_t partial_stacks;
    uint64_t missing_stacks;
};

/* Set all but `counts`. */
struct fault_reader {
    const struct capture_settings *settings;
    const struct place_finder *finder;
    struct tasks *tasks;
    struct mappings *mappings;
    struct stacks *stacks;
    struct residency *residency;
    struct file_reads *file_reads;
    struct fault_counts counts;
};

int faults_take_run(struct fault_reader *reader, struct thread *thread, const struct run_record *record,
                    uint32_t cpu);
int faults_take_start(struct fault_reader *reader, struct thread *thread, const struct fault_record *record,
                      uint32_t cpu);
void faults_take_end(struct fault_reader *reader, struct thread *thread,
                     const struct fault_end_record *record);
