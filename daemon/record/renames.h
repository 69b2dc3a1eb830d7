/* Keeps the names that threads were given, whether or not they ever fault. */
#pragma once

#include "record/tasks.h"

/* Adds a row of no untraced faults, which keeps the thread and its name in the profile. */
void renames_take(struct live_profile *live, struct tasks *tasks, const struct rename_record *record,
                  bool may_sample);
