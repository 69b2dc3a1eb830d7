/* The configuration file: lines of NAME = VALUE, with the names of the long options. */
#pragma once

#include "options.h"

/* Sets what the file sets, and leaves its text in options->config_text. Returns 0 or -EINVAL. */
int config_file_read(const char *path, struct options *options, struct error *error);
