/* Cleanup attributes and the few macros that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))

/* States an invariant, never a check of input. Unlike assert(), it stays in release builds: a crash that
 * names the line is better than wrong figures. */
#define ASSERT(condition) \
    (__builtin_expect(!!(condition), 1) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
_Noreturn void assertion_failed(const char *condition, const char *file, int line);

/* AUTO(table_free) struct table *t = NULL; needs DEFINE_AUTO(struct table *, table_free) once. */
#define AUTO(destructor) __attribute__((cleanup(destructor##_at_exit)))
#define DEFINE_AUTO(type, destructor) \
    static inline UNUSED void destructor##_at_exit(__typeof__(type) *variable) \
    { \
        if (*variable) \
            (void)destructor(*variable); \
    }

#define AUTO_FREE AUTO(free)
#define AUTO_CLOSE AUTO(close)

static inline void free_at_exit(void *variable)
{
    free(*(void **)variable);
}

static inline void close_at_exit(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Moves a pointer out of an AUTO variable. */
#define TAKE(pointer) \
    ({ \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL; \
        taken; \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && streq(text + length - suffix_length, suffix);
}
