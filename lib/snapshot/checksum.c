/* A chain of XXH3 hashes, each the seed of the next. Released files depend on every detail of it. */
#include "format.h"
#include "model/schema.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

void checksum_add_row(struct checksum *checksum, enum table_id table, const struct stored_value *values)
{
    uint64_t words[1 + SCHEMA_MAX_COLUMNS];
    size_t count = 0;

    words[count++] = htole64((uint64_t)checksum->version << 32 | table);
    COLUMNS_FOREACH (schema_of(table), column) {
        const struct stored_value *value = values++;

        if (column->since > checksum->version)
            continue;
        if (column->type != COLUMN_TEXT)
            words[count++] = htole64(value->number);
        else
            words[count++] = value->text ? htole64(XXH3_64bits(value->text, value->text_size)) : 0;
    }
    checksum->hash = XXH3_64bits_withSeed(words, count * sizeof(*words), checksum->hash);
}

struct checksum_text checksum_text(struct checksum checksum)
{
    struct checksum_text hex;

    snprintf(hex.text, sizeof(hex.text), "%016" PRIx64, checksum.hash);
    return hex;
}
