#include "base/table.h"
#include "unit.h"

#include <errno.h>

struct pair {
    uint32_t key;
    uint32_t value;
};

TEST(table_agrees_with_an_array_under_random_changes)
{
    AUTO(table_free) struct table *table = NULL;
    uint32_t expected[500] = {0};
    unsigned seed = 1;

    ck_assert_ok(table_new(sizeof(struct pair), sizeof(uint32_t), 1000, &table));
    for (uint32_t step = 1; step < 20000; step++) {
        uint32_t key = rand_r(&seed) % ARRAY_SIZE(expected);
        const struct pair *found = table_lookup(table, &key);

        if ((found ? found->value : 0) != expected[key])
            ck_abort_msg("key %u at step %u", key, step);
        expected[key] = rand_r(&seed) % 3 ? step : 0;
        if (expected[key])
            ((struct pair *)table_upsert(table, &key))->value = step;
        else
            table_remove(table, table_find(table, &key));
    }
}

TEST(full_table_refuses_new_keys_and_finds_old_ones)
{
    AUTO(table_free) struct table *table = NULL;
    uint32_t id = 0;

    ck_assert_ok(table_new(sizeof(struct pair), sizeof(uint32_t), 1, &table));
    ck_assert_int_eq(table_intern(table, &(uint32_t){7}, &id), 1);
    ck_assert_int_eq(table_intern(table, &(uint32_t){8}, &id), -ENOSPC);
    ck_assert_int_eq(table_intern(table, &(uint32_t){7}, &id), 0);
    ck_assert_uint_eq(id, 1);
}

TEST(appended_rows_are_found_before_and_after_they_are_indexed)
{
    AUTO(table_free) struct table *table = NULL;
    uint32_t id = 0;

    ck_assert_ok(table_new(sizeof(struct pair), sizeof(uint32_t), 1000, &table));
    for (uint32_t key = 1; key <= 1000; key++) {
        ck_assert_ok(table_append(table, &(struct pair){key, 2 * key}, &id));
        ck_assert_uint_eq(table_find(table, &key), key);
        if (key % 300 == 0)
            ck_assert_uint_eq(((struct pair *)table_upsert(table, &(uint32_t){key / 2}))->value, key);
    }
    ck_assert_uint_eq(table_count(table), 1000);
    ck_assert_int_eq(table_append(table, &(struct pair){0}, &id), -ENOSPC);
}

TEST(rows_are_found_after_the_index_is_sized_ahead)
{
    AUTO(table_free) struct table *table = NULL;

    ck_assert_ok(table_new(sizeof(struct pair), sizeof(uint32_t), 1000, &table));
    for (uint32_t key = 1; key <= 100; key++)
        ck_assert_ptr_nonnull(table_upsert(table, &key));
    ck_assert_ok(table_reserve_index(table, SIZE_MAX));

    size_t index_bytes = table_bytes(table) - 100 * sizeof(struct pair);
    for (uint32_t key = 1; key <= 1000; key++) {
        ck_assert_ptr_nonnull(table_upsert(table, &key));
        ck_assert_uint_eq(table_find(table, &key), key);
    }
    ck_assert_uint_eq(table_bytes(table), index_bytes + 1000 * sizeof(struct pair));
}

TEST(keys_of_any_size_are_told_apart_by_each_byte)
{
    for (size_t size = 1; size <= 160; size++) {
        AUTO(table_free) struct table *table = NULL;
        uint32_t id = 0;

        ck_assert_ok(table_new(size, size, 1000, &table));
        for (size_t byte = 0; byte < size; byte++) {
            char key[160] = {0};

            key[byte] = 1;
            /* Appended rows are searched by comparing alone, with no hash to help. */
            ck_assert_uint_eq(table_find(table, key), 0);
            ck_assert_ok(table_append(table, key, &id));
            ck_assert_uint_eq(table_find(table, key), byte + 1);
        }
    }
}
