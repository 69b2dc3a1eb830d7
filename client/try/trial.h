/* A trial is a command under one setting, and what its runs measured. */
#pragma once

#include "base/statistics.h"
#include "base/string_list.h"
#include "run/target.h"

#include <stdio.h>

enum measure {
    MEASURE_WALL,
    MEASURE_CPU,
    MEASURE_FAULTS,
    MEASURE_PEAK_RSS,
    MEASURE_COUNT,
};

struct command {
    char *const *words;
    bool shows_output;
    FILE *errors; /* otherwise, this holds the standard error of its latest run */
};

struct trial {
    const char *settings;           /* as a shell takes them; NULL for none */
    const struct row *finding;      /* that suggested them; may be NULL */
    struct string_list assignments; /* each NAME=VALUE */
    double measured[MEASURE_COUNT][MOST_MEASUREMENTS];
    size_t runs_done;
    int exit_status;      /* of its latest run */
    struct error failure; /* why that is not 0 */
};

/* The size of NAME if the word is NAME=VALUE, else 0. */
size_t assigned_name_size(const char *word);
/* Expands `settings` into `assignments`. Returns -EINVAL if they are anything but assignments. */
int settings_expand(const char *settings, struct string_list *assignments);

/* Starts the command's process, held before its exec. */
int trial_hold(const struct trial *trial, const struct command *command, struct target *target,
               struct error *error);
/*
 * Lets it run to its end, and keeps its measurements at `index`. A command that fails is no error here, but
 * sets the trial's `exit_status`. Returns -EINTR, with that status for the signal, if we were told to stop.
 */
int trial_finish(struct trial *trial, const struct command *command, struct target *target, size_t index,
                 struct error *error);
