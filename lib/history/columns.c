/*
 * Every number is an unsigned LEB128. In order:
 *   - the version of the schema, as in a snapshot;
 *   - the number of strings, then each one's size and bytes;
 *   - for each table, its number of rows, then blocks of up to BLOCK_ROWS rows. A block holds one column
 * after the other, and each value as its zigzag-coded difference from the one above it, the first from 0.
 */
#include "columns.h"

#include "model/loader.h"
#include "model/schema.h"
#include "snapshot/snapshot.h"

#include <errno.h>

#define BLOCK_ROWS 512 /* few enough to stay in the cache while each column is passed over */
#define LONGEST_NUMBER 10

static char *put_number(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static void append_number(struct buffer *out, uint64_t number)
{
    char bytes[LONGEST_NUMBER];

    buffer_append(out, bytes, put_number(bytes, number) - bytes);
}

static void append_column(struct buffer *out, struct column column, const char *rows, size_t row_size,
                          size_t count)
{
    char bytes[BLOCK_ROWS * LONGEST_NUMBER], *at = bytes;
    uint64_t above = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t value = column_get(&column, rows + i * row_size), difference = value - above;

        at = put_number(at, difference << 1 ^ -(difference >> 63));
        above = value;
    }
    buffer_append(out, bytes, at - bytes);
}

int columns_encode(const struct profile *profile, struct buffer *out)
{
    append_number(out, SNAPSHOT_VERSION);
    append_number(out, profile_string_count(profile));
    for (text_id id = 1; id <= profile_string_count(profile); id++) {
        const char *text = profile_text(profile, id);

        append_number(out, strlen(text));
        buffer_append(out, text, strlen(text));
    }
    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);
        uint32_t count = profile_count(profile, table);

        append_number(out, count);
        for (uint32_t done = 0; done < count; done += BLOCK_ROWS)
            COLUMNS_FOREACH (schema, column)
                append_column(out, *column, profile_row(profile, table, done + 1), schema->row_size,
                              MIN(count - done, BLOCK_ROWS));
    }
    return out->error;
}

struct input {
    const uint8_t *at, *end;
    bool is_damaged;
};

struct decoder {
    struct input input;
    uint64_t version;
    struct buffer strings; /* struct stored_value, by id */
    struct loader *loader;
    uint64_t (*block)[SCHEMA_MAX_COLUMNS];
};

static inline uint64_t take_number(struct input *input)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && input->at < input->end; shift += 7) {
        uint8_t byte = *input->at++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    input->is_damaged = true;
    return 0;
}

static int take_strings(struct decoder *decoder)
{
    struct input *input = &decoder->input;
    int r = buffer_append(&decoder->strings, &(struct stored_value){0}, sizeof(struct stored_value));

    for (uint64_t count = take_number(input); r == 0 && count > 0; count--) {
        uint64_t size = take_number(input);
        struct stored_value string = {.text = (const char *)input->at, .text_size = size};

        if (input->is_damaged || size > (size_t)(input->end - input->at))
            return -EBADMSG;
        input->at += size;
        r = buffer_append(&decoder->strings, &string, sizeof(string));
    }
    return r;
}

static int take_block(struct decoder *decoder, const struct table_schema *schema, size_t count)
{
    struct input input = decoder->input; /* A local copy stays in registers. */

    for (size_t column = 0; column < schema->column_count; column++) {
        bool is_stored = schema->columns[column].since <= decoder->version;
        uint64_t value = 0;

        for (size_t row = 0; row < count; row++) {
            uint64_t coded = is_stored ? take_number(&input) : 0;

            value += coded >> 1 ^ -(coded & 1);
            decoder->block[row][column] = value;
        }
    }
    decoder->input = input;
    return input.is_damaged ? -EBADMSG : 0;
}

static int load_row(const struct decoder *decoder, enum table_id table, const uint64_t *numbers)
{
    const struct stored_value *strings = (const struct stored_value *)decoder->strings.data;
    const struct table_schema *schema = schema_of(table);
    struct stored_value values[SCHEMA_MAX_COLUMNS];

    for (size_t i = 0; i < schema->column_count; i++) {
        if (schema->columns[i].type != COLUMN_TEXT)
            values[i] = (struct stored_value){.number = (int64_t)numbers[i]};
        else if (numbers[i] < decoder->strings.size / sizeof(*strings))
            values[i] = strings[numbers[i]];
        else
            return -EBADMSG;
    }
    return loader_add(decoder->loader, table, values);
}

static int take_table(struct decoder *decoder, enum table_id table)
{
    uint64_t count = schema_of(table)->since <= decoder->version ? take_number(&decoder->input) : 0;
    int r = decoder->input.is_damaged ? -EBADMSG : 0;

    for (uint64_t done = 0; r == 0 && done < count; done += BLOCK_ROWS) {
        size_t rows = MIN(count - done, BLOCK_ROWS);

        r = take_block(decoder, schema_of(table), rows);
        for (size_t row = 0; r == 0 && row < rows; row++)
            r = load_row(decoder, table, decoder->block[row]);
    }
    return r;
}

int columns_decode(const void *data, size_t size, struct profile *profile)
{
    AUTO(loader_free) struct loader *loader = NULL;
    struct decoder decoder = {.input = {.at = data, .end = (const uint8_t *)data + size}};
    AUTO_FREE void *block = malloc(BLOCK_ROWS * sizeof(*decoder.block));

    decoder.version = take_number(&decoder.input);
    if (decoder.version > SNAPSHOT_VERSION)
        return -EPROTONOSUPPORT;
    if (!block || loader_new(profile, &loader) < 0)
        return -ENOMEM;
    decoder.block = block;
    decoder.loader = loader;

    int r = take_strings(&decoder);
    for (int table = 0; r == 0 && table < TABLE_COUNT; table++)
        r = take_table(&decoder, table);
    buffer_release(&decoder.strings);
    return r == 0 && decoder.input.at != decoder.input.end ? -EBADMSG : r;
}
