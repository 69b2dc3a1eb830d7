#include "base/error.h"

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
