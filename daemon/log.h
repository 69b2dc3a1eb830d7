/* The daemon's messages: one printable line each on standard error, with a priority if that is the journal.
 */
#pragma once

#include "base/macros.h"

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. It can block: log changes of state, never single events. */
void log_message(int priority, const char *format, ...) PRINTF_LIKE(2);
