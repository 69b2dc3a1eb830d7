/* Decodes the copy of a method into its name and a line. */
#include "hotspot.h"

#include "runtimes/hotspot_records.h"

#define LONG_LINE_ENTRY 0xff
#define SURROGATE_PAIR_SIZE 6

struct bytes {
    const uint8_t *at, *end;
};

/* The sign is in the lowest bit. False at the end of the bytes. */
static bool read_signed(struct bytes *table, unsigned bias, int64_t *out)
{
    uint32_t number = 0;

    for (int i = 0; table->at < table->end; i++) {
        uint32_t byte = *table->at++;

        number += (byte - bias) << 6 * i;
        if (byte < HOTSPOT_NUMBER_LAST_BYTES || i == HOTSPOT_NUMBER_MAX_BYTES - 1) {
            *out = (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
            return true;
        }
    }
    return false;
}

/*
 * Each entry is a step in the bytecode and a step in lines: five and three bits of one byte, or two numbers.
 * Entries are in no order. Returns 0 if the table is cut or has no line there.
 */
static int64_t line_at(struct bytes table, unsigned bias, uint32_t wanted)
{
    int64_t index = 0, line = 0, best_index = 0, best_line = 0;

    while (table.at < table.end) {
        uint8_t first = *table.at++;
        int64_t index_step = first >> 3, line_step = first & 7;

        if (!first)
            return best_line;
        if (first == LONG_LINE_ENTRY &&
            !(read_signed(&table, bias, &index_step) && read_signed(&table, bias, &line_step)))
            break;
        index += index_step;
        line += line_step;
        if (index == wanted)
            return line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return 0;
}

/* Java's UTF-8 has a character above U+FFFF as two surrogates of three bytes each. */
static bool append_surrogate_pair(struct buffer *out, struct bytes text)
{
    const uint8_t *in = text.at;

    if (text.end - in < SURROGATE_PAIR_SIZE || in[0] != 0xed || (in[1] & 0xf0) != 0xa0 || in[3] != 0xed ||
        (in[4] & 0xf0) != 0xb0)
        return false;
    uint32_t point =
        0x10000 + ((in[1] & 0xf) << 16 | (in[2] & 0x3f) << 10 | (in[4] & 0xf) << 6 | (in[5] & 0x3f));
    const uint8_t encoded[] = {0xf0 | point >> 18, 0x80 | (point >> 12 & 0x3f), 0x80 | (point >> 6 & 0x3f),
                               0x80 | (point & 0x3f)};
    buffer_append(out, encoded, sizeof(encoded));
    return true;
}

static void append_text(struct buffer *out, struct bytes text, char for_slash)
{
    while (text.at < text.end && *text.at) {
        bool is_pair = append_surrogate_pair(out, text);

        if (!is_pair)
            buffer_append(out, *text.at == '/' ? (const void *)&for_slash : text.at, 1);
        text.at += is_pair ? SURROGATE_PAIR_SIZE : 1;
    }
}

/* A class that the JVM made has a counter or an address in its name, which would differ from run to run. */
static struct bytes without_serial(struct bytes name)
{
    static const char lambda[] = "$$Lambda";
    const uint8_t *found = memmem(name.at, name.end - name.at, lambda, strlen(lambda));

    if (found)
        return (struct bytes){name.at, found + strlen(lambda)};
    return (struct bytes){name.at, memmem(name.at, name.end - name.at, "+0x", 3) ?: name.end};
}

void hotspot_name_method(struct runtime_code code, struct buffer *function, struct buffer *source)
{
    struct bytes parts[HOTSPOT_METHOD_PARTS];
    struct hotspot_method method;
    size_t at = sizeof(method);

    if (code.size < sizeof(method))
        return;
    memcpy(&method, code.bytes, sizeof(method));
    for (int i = 0; i < HOTSPOT_METHOD_PARTS; at += method.part_sizes[i++]) {
        if (method.part_sizes[i] > code.size - at)
            return;
        parts[i].at = (const uint8_t *)code.bytes + at;
        parts[i].end = parts[i].at + method.part_sizes[i];
    }
    if (!method.part_sizes[HOTSPOT_CLASS_TEXT] || !method.part_sizes[HOTSPOT_METHOD_TEXT])
        return;
    append_text(function, without_serial(parts[HOTSPOT_CLASS_TEXT]), '.');
    buffer_append(function, ".", 1);
    append_text(function, parts[HOTSPOT_METHOD_TEXT], '/');

    append_text(source, parts[HOTSPOT_FILE_TEXT], '/');
    int64_t line = code.offset <= UINT16_MAX
                       ? line_at(parts[HOTSPOT_LINE_TABLE], HOTSPOT_NUMBER_BIAS(method.release), code.offset)
                       : 0;
    if (source->size && line > 0)
        buffer_printf(source, ":%lld", (long long)line);
}
