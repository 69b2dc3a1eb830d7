/* The one line that tells the user what failed and what to do. Only a program's main prints it. */
#pragma once

#include "base/macros.h"

#include <errno.h>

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

/* The same, and %m stands for the text of `code`:
 *     return error_errno(error, r, "cannot open %s: %m; check --state-dir", path); */
#define error_errno(error, code, ...) \
    ({ \
        int errno_code = (code); \
        errno = -errno_code; \
        error_set(error, errno_code, __VA_ARGS__); \
    })
