#include "metrics/exposition.h"

#include "base/clock.h"

#include <inttypes.h>

void expose_family(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

static void append_escaped(struct buffer *out, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "\\\"\n");

        buffer_append(out, text, plain);
        text += plain;
        if (*text) {
            buffer_append(out, (char[]){'\\', *text == '\n' ? 'n' : *text}, 2);
            text++;
        }
    }
}

static void append_series(struct buffer *out, const char *name, const char *const *labels)
{
    bool has_labels = false;

    append(out, name);
    for (; labels && labels[0]; labels += 2) {
        if (!labels[1])
            continue;
        append(out, has_labels ? "," : "{");
        append(out, labels[0]);
        append(out, "=\"");
        append_escaped(out, labels[1]);
        append(out, "\"");
        has_labels = true;
    }
    append(out, has_labels ? "} " : " ");
}

void expose_count(struct buffer *out, const char *name, const char *const *labels, uint64_t value)
{
    append_series(out, name, labels);
    buffer_printf(out, "%" PRIu64 "\n", value);
}

void expose_seconds(struct buffer *out, const char *name, const char *const *labels, uint64_t ns)
{
    append_series(out, name, labels);
    buffer_printf(out, "%" PRIu64 ".%09" PRIu64 "\n", ns / SECOND, ns % SECOND);
}
