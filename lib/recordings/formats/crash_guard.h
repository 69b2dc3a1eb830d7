/* libtracecmd and libbabeltrace2 trust their input. While they run, a crash ends in one line and status 1. */
#pragma once

#include <signal.h>

struct crash_guard {
    struct sigaction saved[4];
};

void crash_guard_begin(struct crash_guard *guard);
void crash_guard_end(struct crash_guard *guard);
