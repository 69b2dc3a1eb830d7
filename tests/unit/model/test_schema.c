#include "model/schema.h"
#include "unit.h"

TEST(keys_come_first_and_have_no_padding)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);
        size_t key_end = 0;

        COLUMNS_FOREACH (schema, column) {
            if (column->merge != MERGE_KEY)
                continue;
            ck_assert_msg(column->offset == key_end, "%s.%s", schema->name, column->name);
            key_end += column->size;
        }
        ck_assert(key_end > 0 && key_end == schema_key_size(schema));
    }
}

/* A field without a column would be dropped by every merge and snapshot. */
TEST(columns_cover_their_struct_but_for_alignment)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);
        size_t end = 0, alignment = 1;

        COLUMNS_FOREACH (schema, column) {
            ck_assert(column->size == 1 || column->size == 4 || column->size == 8);
            ck_assert_msg(column->offset == roundup(end, column->size), "%s.%s", schema->name, column->name);
            end = column->offset + column->size;
            alignment = MAX(alignment, column->size);
        }
        ck_assert_msg(schema->row_size == roundup(end, alignment), "%s", schema->name);
        ck_assert(schema->row_size <= SCHEMA_MAX_ROW_SIZE && schema->column_count <= SCHEMA_MAX_COLUMNS);
    }
}

TEST(references_are_ids_in_the_same_or_an_earlier_table)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        COLUMNS_FOREACH (schema_of(table), column) {
            ck_assert(column->type == COLUMN_NUMBER || column->size == sizeof(uint32_t));
            ck_assert(column->type != COLUMN_REFERENCE || column->target <= table);
        }
    }
}
