/* faultd's options, from its command line and its configuration file. options/table.c declares each. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/rows.h"

enum task {
    TASK_RUN,
    TASK_CHECK,
    TASK_CHECK_CONFIG,
    TASK_PRINT_CONFIG,
    TASK_HELP,
    TASK_VERSION,
};

struct options {
    const char *socket;
    const char *cgroup; /* NULL for any */
    uint32_t pid;       /* 0 for any */
    enum capture_level capture;
    bool capture_was_chosen;
    bool from_exec;
    bool no_kvm;
    bool hook_syscalls;
    double budget_percent;
    uint64_t ring_size;
    uint64_t max_memory;
    const char *state_dir; /* NULL for none */
    uint64_t max_history;
    const char *metrics_listen; /* NULL for none */
    bool metrics_pprof;
    int log_level;     /* a syslog priority */
    int supervisor_fd; /* -1 for none */

    enum task task;
    const char *config; /* NULL if no file was read */
    char **arguments;   /* as main() got them, for a reload */
    char *found_config; /* owned, like config_text, into which the texts above may point */
    char *config_text;
};

/* The command line overrides the file. Returns -EINVAL for a wrong call or a wrong file. */
int options_load(char **arguments, struct options *out, struct error *error);
/* Loads them again and copies those that may change while it runs. Lists their names in `changed`, and in
 * `waiting` those that differ but need a restart. On failure nothing changes. */
int options_reload(struct options *options, struct buffer *changed, struct buffer *waiting,
                   struct error *error);
void options_release(struct options *options);
#define AUTO_OPTIONS __attribute__((cleanup(options_release)))

/* Print to standard output. */
void options_print_help(void);
void options_print_config(void);
void options_print_values(const struct options *options);
