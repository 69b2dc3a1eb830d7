/* The one line that tells the user what failed and what to do. Only a program's main prints it. */
#pragma once

#include "base/macros.h"

struct error {
    char text[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the text and yields `code`, a negative errno. `error` may be NULL. */
#define error_set(error, code, ...) \
    ({ \
        int error_code = (code); \
        error_format(error, __VA_ARGS__); \
        error_code < 0 ? error_code : -1; \
    })
