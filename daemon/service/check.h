/* What this machine and this process's privileges allow faultd to do, and what to change for the rest. */
#pragma once

#include "options.h"

/* `faultd --check`: prints a line for each feature. Returns a negative errno if faultd cannot run as asked.
 */
int check_run(const struct options *options, struct error *error);
/* Logs why some functions will have no name, if that is so. Call it before giving up capabilities. */
void check_log_missing_names(void);
