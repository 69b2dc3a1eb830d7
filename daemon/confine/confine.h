/* What each process may still do after set-up. docs/service.md gives the reason for every capability. */
#pragma once

#include <stdint.h>

/* No capabilities. */
int confine_daemon(void);
/* The capabilities that open watched processes' files, with `reserve` kept for late attaches. */
int confine_helper(uint64_t reserve);
/* Makes `active` effective in this thread, and gives up for good what is in neither set. */
int confine_helper_adjust(uint64_t active, uint64_t reserve);
