/* Reads from a thread's announcement what users know it by: its IDs as we see them, and its cgroup. */
#pragma once

#include "records.h"

#include <stdbool.h>

/* Its IDs in our PID namespace; zeros if it has none there. */
struct namespace_ids visible_ids(const struct capture_settings *settings, const struct thread_record *record);
/* "NAMESPACE:ID ...", for the caller to free. NULL for the usual task, which has only the ID that we see. */
char *format_aliases(const struct capture_settings *settings, const struct thread_record *record,
                     bool of_thread);
/* For the caller to free. */
char *format_cgroup(const struct capture_settings *settings, const struct thread_record *record);
