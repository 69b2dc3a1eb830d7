/* faultd's command line. */
#pragma once

#include "base/error.h"
#include "model/rows.h"

struct options {
    const char *socket;
    const char *cgroup; /* NULL for any */
    uint32_t pid;       /* 0 for any */
    enum capture_level capture;
    bool capture_was_chosen;
    bool from_exec;
    bool no_kvm;
    double budget_percent;
    uint64_t ring_size;
    uint64_t max_memory;
    int supervisor_fd; /* -1 for none */
};

/* Returns 1 if it has printed the help or the version, and -EINVAL for a wrong call. */
int options_parse(int argc, char **argv, struct options *out, struct error *error);
