/* The profile's rows that a process and its threads hold on to. */
#pragma once

#include "record/tasks.h"

/* For a fold, when no rows are deferred. It empties the caches on its way. */
void process_visit_roots(struct process *process, root_visitor *visitor, void *state);
