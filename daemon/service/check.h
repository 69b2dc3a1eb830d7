/* faultd --check: tries what faultd needs of this kernel, and says what to change. */
#pragma once

#include "options.h"

/* Prints a line for each thing tried. Fails if faultd could not record. It watches only itself. */
int check_run(const struct options *options, struct error *error);
