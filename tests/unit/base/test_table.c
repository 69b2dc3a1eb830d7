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
