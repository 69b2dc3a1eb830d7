/* A list of strings that owns them. Like a buffer, it remembers a failed add, so a caller can check once. */
#pragma once

#include "base/macros.h"

#include <stdarg.h>

#define STRING_LIST_MAX (1U << 20)

/* Zeroed is empty. */
struct string_list {
    char **items;
    size_t count;
    int error;
};

/* These return the list's error: 0, -ENOMEM, or -E2BIG past STRING_LIST_MAX. */
int string_list_add(struct string_list *list, const char *text);
int string_list_printf(struct string_list *list, const char *format, ...) PRINTF_LIKE(2);
int string_list_vprintf(struct string_list *list, const char *format, va_list arguments);
int string_list_extend(struct string_list *list, const struct string_list *more);

bool string_list_equal(const struct string_list *a, const struct string_list *b);
/* Leaves it empty. */
void string_list_release(struct string_list *list);

#define AUTO_STRING_LIST __attribute__((cleanup(string_list_release)))
