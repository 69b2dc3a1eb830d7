#include "random_profile.h"

#include "model/loader.h"
#include "model/schema.h"
#include "unit.h"

struct profile *empty_profile(void)
{
    struct profile *profile = NULL;

    ck_assert_ok(profile_new(&profile));
    return profile;
}

static uint64_t random_value(struct profile *profile, const struct column *column, unsigned *seed)
{
    static const char *const texts[] = {NULL, "", "main", "'; DROP TABLE faults; --", "\"\\\n\x1b\xff é",
                                        "12"};
    static const uint64_t numbers[] = {0, 1, 2, 3, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};
    unsigned random = rand_r(seed);

    if (column->type == COLUMN_TEXT)
        return profile_string(profile, texts[random % ARRAY_SIZE(texts)]);
    if (column->type == COLUMN_REFERENCE)
        return random % (profile_count(profile, column->target) + 1);
    return column->merge == MERGE_SUM || column->merge == MERGE_AMOUNT || random % 3 == 0
               ? random
               : numbers[random % ARRAY_SIZE(numbers)];
}

struct profile *random_profile(unsigned seed, uint32_t rows)
{
    struct profile *profile = empty_profile();

    for (int table = 0; table < TABLE_COUNT; table++) {
        for (uint32_t i = 0; i < rows; i++) {
            union any_row row = {0};

            COLUMNS_FOREACH (schema_of(table), column)
                column_set(column, &row, random_value(profile, column, &seed));
            profile_put(profile, table, &row);
        }
    }
    ck_assert_ok(profile_error(profile));
    return profile;
}

static bool same_value(struct stored_value a, struct stored_value b)
{
    return a.text && b.text ? streq(a.text, b.text) : !a.text && !b.text && a.number == b.number;
}

void assert_same_profile(const struct profile *left, const struct profile *right)
{
    struct stored_value a[SCHEMA_MAX_COLUMNS], b[SCHEMA_MAX_COLUMNS];

    for (int table = 0; table < TABLE_COUNT; table++) {
        ck_assert_uint_eq(profile_count(left, table), profile_count(right, table));
        PROFILE_FOREACH (left, table, id) {
            size_t count = profile_stored_values(left, table, id, a);

            profile_stored_values(right, table, id, b);
            for (size_t i = 0; i < count; i++)
                if (!same_value(a[i], b[i]))
                    ck_abort_msg("%s differ in row %u, column %zu", schema_of(table)->name, id, i);
        }
    }
}
