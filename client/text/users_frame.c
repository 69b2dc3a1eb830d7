#include "text/users_frame.h"

#include "runtimes/runtime.h"

static bool is_users(const struct row *frame)
{
    const struct runtime *runtime = runtime_of_language(row_text(frame, FIELD_LANGUAGE) ?: "");
    const char *function = row_text(frame, FIELD_FUNCTION), *source = row_text(frame, FIELD_SOURCE);

    return runtime && function && source && runtime->owner_of(function, source) == OWNER_USER;
}

size_t users_frame_index(const struct row_list *stack)
{
    size_t index = 0;

    while (index < stack->count && !is_users(stack->items[index]))
        index++;
    return index;
}
