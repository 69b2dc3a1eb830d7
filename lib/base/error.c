#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
    struct error formatted; /* The arguments may quote the previous text. */
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    (void)vsnprintf(formatted.text, sizeof(formatted.text), format, arguments);
    va_end(arguments);
    *error = formatted;
}

void assertion_failed(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s: %s:%d: '%s' does not hold; this is a bug, please report it\n",
                  program_invocation_short_name, file, line, condition);
    abort();
}
