/* What advice must take account of: a process's own settings, and the host's. */
#pragma once

#include "record/tasks.h"

/* `thread` may be NULL. */
void settings_take(struct live_profile *live, struct thread *thread, const struct setting_record *record,
                   size_t size);
/* Reads the host's settings for huge pages as they are now. */
void settings_describe_host(struct profile *profile, struct source_row *source);
