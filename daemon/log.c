#include "log.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define MESSAGES_PER_PERIOD 20
#define PERIOD MINUTE

static int level = LOG_INFO; /* Like standard error, it belongs to the whole process. */

void log_set_level(int priority)
{
    level = MAX(priority, LOG_ERR);
}

/* The variable is inherited by programs whose standard error goes elsewhere. */
static bool is_writing_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return streq(own, stream);
}

static void print_line(int priority, const char *message)
{
    AUTO_BUFFER struct buffer line = {0};

    if (!is_writing_to_journal())
        text_print_message("faultd", message);
    else if (text_append_printable(&line, message) == 0 && line.data)
        (void)fprintf(stderr, "<%d>%s\n", priority, line.data);
}

/* Returns the message's number in its period, from 1. The stream's lock keeps threads apart. */
static unsigned count_message(struct log_limit *limit, unsigned *dropped)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    flockfile(stderr);
    if (now >= limit->period_end_ns) {
        *dropped = limit->count - MIN(limit->count, MESSAGES_PER_PERIOD);
        *limit = (struct log_limit){.period_end_ns = now + PERIOD};
    }
    unsigned number = ++limit->count;
    funlockfile(stderr);
    return number;
}

void log_write(struct log_limit *limit, int priority, int code, const char *format, ...)
{
    int saved_errno = errno;
    unsigned dropped = 0;
    char message[2048];
    va_list arguments;

    if (priority > level)
        return;
    /* Whoever asks for debug messages wants them all. */
    unsigned number = level == LOG_DEBUG ? 1 : count_message(limit, &dropped);
    if (number > MESSAGES_PER_PERIOD)
        return;

    errno = -code;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    size_t length = strlen(message);
    if (number == MESSAGES_PER_PERIOD)
        (void)snprintf(message + length, sizeof(message) - length, " (no more like this for up to a minute)");
    else if (dropped)
        (void)snprintf(message + length, sizeof(message) - length, " (%u like this were left out)", dropped);
    print_line(priority, message);
    errno = saved_errno;
}
