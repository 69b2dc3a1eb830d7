/* --help, made from what the verbs say of themselves. */
#pragma once

#include "cli/verb.h"

void help_print_overview(void);
void help_print_verb(const struct verb *verb);
