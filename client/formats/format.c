/* Finds the formats that the linker collected. */
#include "formats/format.h"

extern const struct output_format *const __start_formats[], *const __stop_formats[];

static bool comes_before(const struct output_format *a, const struct output_format *b)
{
    return a->position != b->position ? a->position < b->position : strcmp(a->name, b->name) < 0;
}

const struct output_format *format_next(const struct output_format *previous)
{
    const struct output_format *next = NULL;

    for (const struct output_format *const *entry = __start_formats; entry < __stop_formats; entry++)
        if (*entry && (!previous || comes_before(previous, *entry)) && (!next || comes_before(*entry, next)))
            next = *entry;
    return next;
}
