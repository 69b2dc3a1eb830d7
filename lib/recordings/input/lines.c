#include "recordings/input/lines.h"

#include "base/text.h"
#include "recordings/input/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A lone CR ends lines only in a file that has no LF; elsewhere it may be part of a name. */
static void choose_terminator(struct lines *lines)
{
    const char *text = lines->buffer.data, *carriage_return = strchr(text, '\r');

    if (strchr(text, '\n'))
        lines->terminator = '\n';
    else if (carriage_return && carriage_return[strspn(carriage_return, "\r")])
        lines->terminator = '\r';
}

static int fill(struct lines *lines)
{
    struct buffer *buffer = &lines->buffer;

    buffer_drop_front(buffer, lines->next);
    lines->next = 0;
    int r = buffer_reserve(buffer, STREAM_CHUNK);
    if (r < 0)
        return r;
    char *fresh = buffer->data + buffer->size;
    ssize_t size = stream_read(lines->stream, fresh, STREAM_CHUNK);
    if (size < 0)
        return (int)size;
    fresh[size] = '\0';
    /* A NUL would hide the rest of its line from the parsers. */
    for (char *nul = fresh; (nul += strlen(nul)) < fresh + size;)
        *nul = '\x1a';
    buffer->size += (size_t)size;
    lines->ended = size == 0;
    if (!lines->terminator)
        choose_terminator(lines);
    return 0;
}

static int take_line(struct lines *lines, size_t size)
{
    char *text = lines->buffer.data + lines->next;

    lines->next = MIN(lines->next + size + 1, lines->buffer.size);
    while (size && (is_blank(text[size - 1]) || text[size - 1] == '\r'))
        size--;
    text[size] = '\0';
    size_t mark = text[0] == BYTE_ORDER_MARK[0] && starts_with(text, BYTE_ORDER_MARK) ? 3 : 0;
    lines->text = text + mark;
    lines->size = size - mark;
    return 1;
}

int lines_next(struct lines *lines)
{
    for (;;) {
        size_t left = lines->buffer.size - lines->next;
        const char *start = left ? lines->buffer.data + lines->next : "";
        const char *end = lines->terminator ? memchr(start, lines->terminator, left) : NULL;
        size_t size = end ? (size_t)(end - start) : left;

        if (size > LINE_MAX_BYTES && !lines->split_long_lines) {
            lines->number++;
            return lines_fail(lines, "it is longer than the limit of 1 MiB");
        }
        if (end || (left && lines->ended)) {
            lines->number++;
            return take_line(lines, size);
        }
        if (size > LINE_MAX_BYTES)
            return take_line(lines, size);
        if (lines->ended)
            return 0;
        int r = fill(lines);
        if (r < 0)
            return stream_explain(r, lines->name, lines->error);
    }
}

int lines_reject(struct lines *lines, const char *format, ...)
{
    va_list arguments;

    if (lines->unreadable++)
        return 0;
    lines->first_unreadable = lines->number;
    va_start(arguments, format);
    vsnprintf(lines->first_reason, sizeof(lines->first_reason), format, arguments);
    va_end(arguments);
    return lines->strict ? lines_fail(lines, "%s (--strict)", lines->first_reason) : 0;
}

int lines_fail(struct lines *lines, const char *format, ...)
{
    char reason[400];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    return error_set(lines->error, -EINVAL, "%s: %s %" PRIu64 ": %s", lines->name, lines->unit ?: "line",
                     lines->number, reason);
}

void lines_warn(const struct lines *lines)
{
    struct error warning;
    const char *unit = lines->unit ?: "line";

    if (!lines->unreadable || lines->quiet)
        return;
    error_format(&warning, "%s: %" PRIu64 " %s%s could not be read; the first is %s %" PRIu64 ": %s",
                 lines->name, lines->unreadable, unit, lines->unreadable == 1 ? "" : "s", unit,
                 lines->first_unreadable, lines->first_reason);
    text_print_message("faultctl", warning.text);
}

void lines_release(struct lines *lines)
{
    buffer_release(&lines->buffer);
}

int lines_read_file(const char *path, bool strict, int (*read_line)(void *context, struct lines *lines),
                    void *context, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(stream_free) struct stream *stream = NULL;
    int r = fd < 0 ? -errno : stream_from_fd(fd, path, &stream);

    if (r >= 0)
        r = stream_decode(&stream);
    if (r < 0)
        return stream_explain(r, path, error);

    struct lines lines = {.stream = stream, .name = path, .strict = strict, .error = error};
    while ((r = lines_next(&lines)) > 0 && (r = read_line(context, &lines)) >= 0)
        ;
    if (r >= 0)
        lines_warn(&lines);
    lines_release(&lines);
    return r;
}
