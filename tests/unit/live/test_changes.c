#include "live/changes.h"
#include "model/random_profile.h"
#include "model/schema.h"
#include "unit.h"

#define AUTO_CHANGES __attribute__((cleanup(changes_release)))

static uint64_t sum_of(const struct profile *profile, enum table_id table, const struct column *column)
{
    uint64_t sum = 0;

    PROFILE_FOREACH (profile, table, id)
        sum += column_get(column, profile_row(profile, table, id));
    return sum;
}

TEST(the_gains_add_up_to_the_profile)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    AUTO(profile_free) struct profile *all_gains = empty_profile();
    AUTO_CHANGES struct changes changes = {0};

    for (unsigned round = 0; round < 20; round++) {
        AUTO(profile_free)
        struct profile *more = random_profile(round % 7, 30); /* New rows, then old ones. */
        AUTO(profile_free) struct profile *gains = empty_profile();

        ck_assert_ok(profile_copy(profile, more, NULL));
        ck_assert_ok(changes_take(&changes, profile, gains, round));
        ck_assert_ok(profile_copy(all_gains, gains, NULL));
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        COLUMNS_FOREACH (schema_of(table), column)
            if (column->merge == MERGE_SUM)
                ck_assert_uint_eq(sum_of(all_gains, table, column), sum_of(profile, table, column));
}

TEST(only_what_changed_is_taken_and_a_late_name_is_a_change)
{
    AUTO(profile_free) struct profile *profile = random_profile(1, 30);
    AUTO(profile_free) struct profile *gains = empty_profile();
    AUTO_CHANGES struct changes changes = {0};

    ck_assert_ok(changes_skip(&changes, profile));
    ck_assert_ok(changes_take(&changes, profile, gains, 1));
    for (int table = 0; table < TABLE_COUNT; table++)
        ck_assert_uint_eq(profile_count(gains, table), 0);

    profile_place(profile, 1)->instruction = profile_string(profile, "late");
    ck_assert_ok(changes_take(&changes, profile, gains, 2));
    ck_assert_uint_eq(profile_count(gains, TABLE_PLACES), 1);
    ck_assert_str_eq(profile_text(gains, profile_place(gains, 1)->instruction), "late");
    ck_assert_uint_eq(profile_count(gains, TABLE_FAULTS), 0);
}
