/*
 * The rows of one process. A new process's rows can be deferred: they then wait in a plain list, which costs
 * far less than the profile's tables, and their ids hold only here. They are written later, either as the
 * process's own or joined with its program's other runs. See deferral.h for when.
 */
#pragma once

#include "record/live_profile.h"

struct process_rows;

/*
 * They are deferred if both flags are set, and for that long they add their size to `all_deferred_bytes`.
 * `parent` may be NULL. Returns NULL without memory.
 */
struct process_rows *process_rows_new(struct live_profile *live, size_t *all_deferred_bytes,
                                      const struct process_row *process, const struct process_rows *parent,
                                      bool has_budget, bool is_young);
void process_rows_free(struct process_rows *rows);

/* What follows its key may be changed, until the next put. */
struct process_row *process_rows_process(struct process_rows *rows);
/* Each of these sets the row's process, and returns an id for use with the same `rows`. */
uint32_t process_rows_put_thread(struct process_rows *rows, struct thread_row thread);
uint32_t process_rows_put_mapping(struct process_rows *rows, struct mapping_row mapping);
uint32_t process_rows_put_release(struct process_rows *rows, struct release_row release);
void process_rows_put_usage(struct process_rows *rows, uint64_t cpu_ns, uint64_t memory_limit);
void process_rows_put_memory_needed(struct process_rows *rows, uint64_t bytes);
void process_rows_add_fault(struct process_rows *rows, const struct recorded_fault *fault);
void process_rows_add_run(struct process_rows *rows, const struct recorded_run *run);

bool process_rows_are_deferred(const struct process_rows *rows);
bool process_rows_have_parent(const struct process_rows *rows);
bool process_rows_are_child_of(const struct process_rows *rows, const struct process_rows *parent);
/* About how many rows they would add to the profile as their process's own. */
size_t process_rows_deferred_count(const struct process_rows *rows);
/* Writes one thread that a put returned, with its process and nothing else. Returns the profile's id. */
uint32_t process_rows_write_thread(struct process_rows *rows, uint32_t id);
/* Writes deferred rows as the process's own. Later ones go straight to the profile. */
void process_rows_write(struct process_rows *rows);
/* Writes deferred rows under the program's stand-in. They may only be freed afterwards. */
void process_rows_join_program(struct process_rows *rows);

/* The profile's id for one that a put returned. The rows must have been written. */
uint32_t process_rows_id(const struct process_rows *rows, uint32_t id);
/* For a fold, after every id that a put returned has been replaced by the profile's. */
void process_rows_visit_roots(struct process_rows *rows, root_visitor *visitor, void *state);
void process_rows_export_slowest(const struct process_rows *rows);
