#include "base/string_list.h"

#include <errno.h>
#include <stdio.h>

/* The array doubles whenever its count reaches a power of two. */
static int make_room(struct string_list *list)
{
    if (list->count == STRING_LIST_MAX)
        return -E2BIG;
    if (!powerof2(list->count))
        return 0;

    char **items = reallocarray(list->items, MAX(2 * list->count, 1), sizeof(*items));
    if (!items)
        return -ENOMEM;
    list->items = items;
    return 0;
}

int string_list_vprintf(struct string_list *list, const char *format, va_list arguments)
{
    list->error = list->error ?: make_room(list);
    if (!list->error && vasprintf(&list->items[list->count], format, arguments) < 0)
        list->error = -ENOMEM;
    list->count += !list->error;
    return list->error;
}

int string_list_printf(struct string_list *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    string_list_vprintf(list, format, arguments);
    va_end(arguments);
    return list->error;
}

int string_list_add(struct string_list *list, const char *text)
{
    return string_list_printf(list, "%s", text);
}

int string_list_extend(struct string_list *list, const struct string_list *more)
{
    list->error = list->error ?: more->error;
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
    return list->error;
}

bool string_list_equal(const struct string_list *a, const struct string_list *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!streq(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

void string_list_release(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}
