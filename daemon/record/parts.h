/*
 * The recorder's parts, and which of them reads each record. Each uses only those before it: live_profile,
 * process_rows, deferral, address_space, process_memory, tasks, censuses, residency, mappings, places,
 * stacks, file_reads, and the readers of faults and calls.
 */
#pragma once

#include "record/calls.h"
#include "record/faults.h"

struct parts {
    struct live_profile *live;
    struct files *files;
    struct deferral *deferral;
    struct tasks *tasks;
    struct mappings *mappings;
    struct stacks *stacks;
    struct jvms *jvms;
    struct file_reads *file_reads;
    struct place_finder finder;
    struct residency residency;
    struct fault_reader faults;
    struct call_reader calls;
};

struct parts_host {
    sd_event *event;
    struct capture *capture;
    struct helper *helper;
    void (*answered)(void *context); /* by a worker */
    void *context;
};

/* `parts` starts zeroed, and must be released even if this fails. Returns 0 or a negative errno. */
int parts_init(struct parts *parts, const struct parts_host *host, size_t max_memory);
void parts_release(struct parts *parts);
/* -EAGAIN means that nothing was done, and the record must wait for a worker. */
int parts_read(struct parts *parts, const struct record *record, size_t size, uint32_t cpu);
