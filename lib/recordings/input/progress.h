/* A progress bar on standard error, drawn only on a terminal and only once the work has proved long. */
#pragma once

#include "base/macros.h"

struct progress {
    const char *name;
    const char *unit;
    uint64_t total; /* 0 if unknown */
    int64_t next_ns;
    bool enabled;
    bool drawn;
};

/* A NULL `name` draws nothing. */
struct progress progress_start(const char *name, uint64_t total, const char *unit);
void progress_update(struct progress *progress, uint64_t done);
void progress_finish(struct progress *progress);
