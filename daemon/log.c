#include "log.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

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

void log_message(int priority, const char *format, ...)
{
    AUTO_BUFFER struct buffer line = {0};
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (!is_writing_to_journal())
        text_print_message("faultd", message);
    else if (text_append_printable(&line, message) == 0 && line.data)
        (void)fprintf(stderr, "<%d>%s\n", priority, line.data);
}
