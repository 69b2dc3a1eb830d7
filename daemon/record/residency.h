/* Tells each process's ledger what the records say of its anonymous memory. */
#pragma once

#include "record/censuses.h"

/* Set all of it, and `taker` as its header says. */
struct residency {
    const struct capture_settings *settings;
    struct files *files;
    struct ledgers *ledgers;
    struct census_taker taker;
};

/* Faults that were only counted: `fault->row.count` of them, somewhere in `addresses`. */
void residency_take_run(struct residency *residency, struct thread *thread, const struct run_record *record,
                        const struct recorded_run *run, const struct piece *piece, struct range addresses);
/* For the thread's open fault, once its row is complete. */
void residency_take_fault(struct residency *residency, struct thread *thread, int64_t time_ns);
/* Before the address space has been changed for the call. `stack` ends in the call itself, if it took faults.
 */
void residency_take_call(struct residency *residency, struct thread *thread, const struct call_record *record,
                         uint32_t stack);
/* After the address space has been changed for it. */
void residency_take_mapping(struct residency *residency, struct thread *thread,
                            const struct mapping_record *record);
/* These two come before the tasks hear of the record. */
void residency_take_thread(struct residency *residency, const struct thread_record *record);
void residency_take_exit(struct residency *residency, struct thread *thread,
                         const struct exit_record *record);
