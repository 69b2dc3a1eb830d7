/* Runs a command once under a private daemon, for its findings. */
#pragma once

#include "answer/answer.h"
#include "try/trial.h"

/* Where the command fails, this sets the trial's `exit_status` and leaves `out` alone. */
int find_suggestions(struct trial *plain, const struct command *command, struct answer **out,
                     struct error *error);
