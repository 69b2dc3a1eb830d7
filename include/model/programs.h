/*
 * A program is all the runs of one binary, under one name, by one user, on one host. Estimates and findings
 * may add up a program's runs, and one process row, its stand-in, may stand for the runs that have exited.
 */
#pragma once

#include "model/profile.h"

/* Returns an array, which the caller frees, of the first process of each process's program. NULL: no memory.
 */
uint32_t *programs_of_processes(const struct profile *profile);

/* Adds or finds the stand-in for the program of `run`, which has exited. Returns its id, or 0 as a put does.
 */
uint32_t stand_in_put(struct profile *profile, const struct process_row *run);
