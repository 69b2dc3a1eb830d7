/*
 * Confinement is what a process gives up after set-up: capabilities, and system calls that it no longer
 * needs. docs/reference/service.md gives the reason for each capability that stays. Functions return 0 or a
 * negative errno.
 */
#pragma once

#include "base/error.h"

/* Keeps no capability. */
int confine_daemon(struct error *error);
/* Keeps the capabilities that open watched processes' files, and `reserve` for late attaches. Logs a failure.
 */
int confine_helper(uint64_t reserve);
/* Makes `active` effective in this thread, and gives up for good what is in neither set. */
int confine_helper_adjust(uint64_t active, uint64_t reserve);
