#include "decode.h"

#include "line_table.h"
#include "python_code.h"

#include <inttypes.h>

#define LAST_CHARACTER 0x10ffff
#define MAX_TEXT_SIZE (CODE_NAME_MAX_TEXT - 32) /* leaves room for a line's number */

static void append_character(struct buffer *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    uint8_t bytes[4] = {leads[more] | character >> 6 * more};

    for (size_t i = 1; i <= more; i++)
        bytes[i] = 0x80 | (character >> 6 * (more - i) & 0x3f);
    buffer_append(out, bytes, more + 1);
}

/* Writes UTF-8. U+DC80 to U+DCFF stand for a path's undecodable bytes, and become those again. */
static bool decode_string(const uint8_t *bytes, struct python_part part, struct buffer *out)
{
    if (part.width != 1 && part.width != 2 && part.width != 4)
        return false;
    for (size_t at = 0; at + part.width <= part.size && out->size < MAX_TEXT_SIZE; at += part.width) {
        uint32_t character = 0;

        memcpy(&character, bytes + at, part.width);
        if (character == 0 || character > LAST_CHARACTER) {
            buffer_clear(out);
            return false;
        }
        if (character >= 0xdc80 && character <= 0xdcff)
            buffer_append(out, &(uint8_t){character}, 1);
        else
            append_character(out, character);
    }
    if (part.size >= PYTHON_MAX_STRING_SIZE)
        buffer_printf(out, "...");
    return out->size > 0;
}

/* Libraries rename code and functions, and often only one of the two names. Tracebacks show the plain one. */
static void qualify(struct buffer *name, const uint8_t *bytes, struct python_part part)
{
    AUTO_BUFFER struct buffer qualified = {0};

    if (!decode_string(bytes, part, &qualified) || qualified.size <= name->size)
        return;
    const char *last = qualified.data + qualified.size - name->size;
    if (last[-1] != '.' || memcmp(last, name->data, name->size) != 0)
        return;
    buffer_clear(name);
    buffer_append(name, qualified.data, qualified.size);
}

void python_name_code(struct runtime_code code, struct buffer *function, struct buffer *source)
{
    const uint8_t *parts[PYTHON_PARTS];
    struct python_code head;
    size_t size = sizeof(head);

    if (code.size < size)
        return;
    memcpy(&head, code.bytes, sizeof(head));
    for (int i = 0; i < PYTHON_PARTS; i++) {
        if (head.parts[i].size > code.size - size)
            return;
        parts[i] = (const uint8_t *)code.bytes + size;
        size += head.parts[i].size;
    }
    if (head.version < PYTHON_OLDEST || head.version > PYTHON_NEWEST)
        return;
    if (decode_string(parts[PYTHON_NAME], head.parts[PYTHON_NAME], function))
        qualify(function, parts[PYTHON_QUALIFIED_NAME], head.parts[PYTHON_QUALIFIED_NAME]);
    if (!decode_string(parts[PYTHON_FILE], head.parts[PYTHON_FILE], source))
        return;

    struct python_part part = head.parts[PYTHON_LINE_TABLE];
    struct line_table table = {parts[PYTHON_LINE_TABLE], part.size, head.version, head.first_line,
                               !part.width || part.size == PYTHON_MAX_TABLE_SIZE};
    int64_t line = code.offset == PYTHON_NOT_STARTED ? head.first_line : line_table_find(&table, code.offset);
    if (line > 0)
        buffer_printf(source, ":%" PRId64, line);
}
