#include "model/loader.h"

#include "base/buffer.h"
#include "model/schema.h"
#include "symbols/code_name.h"

#include <errno.h>

struct loaded_row {
    uint32_t id;
    uint32_t depth; /* of the chain of references within its own table */
};

struct loader {
    struct profile *profile;
    struct buffer loaded[TABLE_COUNT];
    bool has_own_faults; /* so that the loaded ones may have to merge with them */
};

int loader_new(struct profile *profile, struct loader **out)
{
    struct loader *loader = calloc(1, sizeof(*loader));

    if (!loader)
        return -ENOMEM;
    loader->profile = profile;
    loader->has_own_faults = profile_count(profile, TABLE_FAULTS);
    *out = loader;
    return 0;
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_release(&loader->loaded[table]);
    free(loader);
}

static uint32_t max_depth(enum table_id table)
{
    if (table == TABLE_STACKS)
        return PROFILE_MAX_STACK_DEPTH;
    return table == TABLE_SYMBOLS ? CODE_NAME_MAX_LEVELS : UINT32_MAX;
}

static const struct loaded_row *loaded_row(const struct loader *loader, enum table_id table,
                                           uint64_t position)
{
    const struct buffer *rows = &loader->loaded[table];

    if (position > rows->size / sizeof(struct loaded_row))
        return NULL;
    return (const struct loaded_row *)rows->data + (position - 1);
}

int loader_add(struct loader *loader, enum table_id table, const struct stored_value *values)
{
    struct loaded_row loaded = {.depth = 1};
    const struct table_schema *schema = schema_of(table);
    union any_row row = {0};

    COLUMNS_FOREACH (schema, column) {
        const struct stored_value *stored = values++;
        uint64_t value = stored->number;

        if (column->type == COLUMN_TEXT) {
            value = profile_string_sized(loader->profile, stored->text, stored->text_size);
        } else if (column->type == COLUMN_REFERENCE && value) {
            const struct loaded_row *target = loaded_row(loader, column->target, value);

            if (!target)
                return -EBADMSG;
            value = target->id;
            loaded.depth += column->target == table ? target->depth : 0;
        }
        column_set(column, &row, value);
        bool is_amount = column->merge == MERGE_SUM || column->merge == MERGE_AMOUNT;
        if (column_get(column, &row) != value || (is_amount && stored->number < 0))
            return -EBADMSG;
    }
    if (loaded.depth > max_depth(table))
        return -EBADMSG;
    /* Faults are most of a profile, and nothing refers to them. */
    if (table == TABLE_FAULTS && !loader->has_own_faults)
        return profile_append(loader->profile, table, &row) ? 0 : profile_error(loader->profile);
    loaded.id = profile_put(loader->profile, table, &row);
    return profile_error(loader->profile) ?: buffer_append(&loader->loaded[table], &loaded, sizeof(loaded));
}

size_t profile_stored_values(const struct profile *profile, enum table_id table, uint32_t id,
                             struct stored_value *values)
{
    const void *row = profile_row(profile, table, id);
    size_t count = 0;

    COLUMNS_FOREACH (schema_of(table), column) {
        uint64_t value = column_get(column, row);
        const char *text = column->type == COLUMN_TEXT ? profile_text(profile, value) : NULL;

        values[count++] = (struct stored_value){(int64_t)value, text, text ? strlen(text) : 0};
    }
    return count;
}
