/*
 * The daemon's log: one printable line a message on standard error, with its priority if that is the journal.
 * A failure's message says what failed, on what, why, and what to try:
 *
 *     return log_errno(LOG_WARNING, r, "cannot write %s: %m; free some space there", path);
 *
 * Priorities are syslog's. Each call site has its own rate limit, so a flood hides no other message. Writing
 * can block, so do not log for each fault. Code that hands its failure to a caller uses base/error.h instead.
 */
#pragma once

#include "base/macros.h"

#include <errno.h>
#include <syslog.h>

/* Logs a message, in which %m stands for the text of `code`, a negative errno. Yields `code`. */
#define log_errno(priority, code, ...) \
    ({ \
        static struct log_limit log_limit; \
        int log_code = (code); \
        log_write(&log_limit, priority, log_code, __VA_ARGS__); \
        log_code; \
    })

#define log_message(priority, ...) ((void)log_errno(priority, -errno, __VA_ARGS__))

/* Drops messages that are less urgent than `priority`, but never errors. The default is LOG_INFO. */
void log_set_level(int priority);

/* Only for the macros above. */
struct log_limit {
    int64_t period_end_ns;
    unsigned count;
};
void log_write(struct log_limit *limit, int priority, int code, const char *format, ...) PRINTF_LIKE(4);
