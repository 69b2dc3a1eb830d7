#include "live/page.h"
#include "live/read_pages.h"
#include "unit.h"

static uint32_t new_row(struct profile *profile)
{
    return profile_put_file_read(profile, &(struct file_read_row){.bucket_ns = 1});
}

static void add(struct read_pages *pages, uint32_t row, uint64_t first_page, uint64_t count)
{
    read_pages_add(pages, &(struct file_read){{1, first_page, count}, row, 1, true});
}

TEST(a_page_is_used_once_for_each_read)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(read_pages_free) struct read_pages *pages = NULL;

    ck_assert_ok(profile_new(&profile) ?: read_pages_new(&profile, 1 << 20, &pages));
    uint32_t row = new_row(profile);
    add(pages, row, 60, 100);
    for (int turn = 0; turn < 2; turn++) {
        read_pages_touch(pages, (struct file_range){1, 63, 2});
        read_pages_reach(pages, (struct file_range){1, 48, 32});
        read_pages_touch(pages, (struct file_range){2, 100, 5});
    }
    add(pages, row, 0, 64);
    read_pages_touch(pages, (struct file_range){1, 63, 2});

    const struct file_read_row *read = profile_file_read(profile, row);
    ck_assert_uint_eq(read->read_bytes, 164 * page_size());
    ck_assert_uint_eq(read->reread_bytes, 4 * page_size());
    ck_assert_uint_eq(read->touched_bytes, 3 * page_size());
    ck_assert_uint_eq(read->reached_bytes, 20 * page_size());
    ck_assert_uint_eq(read->unsure_bytes, 0);
}

TEST(at_the_cap_the_bounds_still_hold)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(read_pages_free) struct read_pages *pages = NULL;
    const uint64_t count = 100000;

    ck_assert_ok(profile_new(&profile) ?: read_pages_new(&profile, 4096, &pages));
    uint32_t row = new_row(profile);
    for (int turn = 0; turn < 2; turn++) {
        add(pages, row, 0, count);
        read_pages_touch(pages, (struct file_range){1, 0, count});
        read_pages_reach(pages, (struct file_range){1, 0, count});
    }

    const struct file_read_row *read = profile_file_read(profile, row);
    ck_assert_uint_eq(read->read_bytes, 2 * count * page_size());
    ck_assert_uint_eq(read->reached_bytes, read->read_bytes);
    ck_assert_uint_le(read->reread_bytes, count * page_size());
    ck_assert_uint_ge(read->reread_bytes + read->unsure_bytes, count * page_size());
}
