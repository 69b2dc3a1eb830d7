/* Reads the records that describe mappings into their processes' address spaces, and gives pieces their rows.
 */
#pragma once

#include "record/tasks.h"

struct mappings;

/* Returns 0 or -ENOMEM. */
int mappings_new(struct live_profile *live, struct files *files, uint32_t cpu_count, struct mappings **out);
void mappings_free(struct mappings *mappings);

/* `thread` may be NULL. */
void mappings_take(struct mappings *mappings, struct thread *thread, const struct mapping_record *record,
                   uint32_t cpu);

/*
 * The piece that holds the address of a fault or a run with these flags, or NULL if nothing is mapped there.
 * It lasts until the next call.
 */
struct piece *mappings_find(struct mappings *mappings, struct thread *thread, uint16_t fault_flags,
                            uint64_t address);
/* An id for the process's rows; 0 if the piece's file is not known. */
uint32_t mappings_row(struct mappings *mappings, struct process *process, struct piece *piece);
