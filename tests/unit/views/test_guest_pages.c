#include "as_json.h"
#include "views/memory.h"

#include <errno.h>

TEST(guest_pages_are_listed_once_with_their_caveats)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(query_free) struct query *query = NULL;
    struct answer *none = NULL;

    ck_assert_ok(profile_new(&profile) ?: query_new(&query));
    ck_assert_int_eq(guest_pages_answer(profile, query, &none), -ENODATA);
    profile_put_source(profile,
                       &(struct source_row){.began_ns = 1, .ended_ns = 99, .features = SOURCE_GUEST_PAGES});

    uint32_t process =
        profile_put_process(profile, &(struct process_row){.started_ns = 1, .host_pid = 5, .pid = 5});
    uint32_t first = profile_put_thread(profile, &(struct thread_row){.process = process, .host_tid = 6});
    uint32_t second = profile_put_thread(profile, &(struct thread_row){.process = process, .host_tid = 7});
    const struct guest_page_row rows[] = {{0x1000, first, 12, {30, 30}},
                                          {0x200000, first, 21, {20, 20}},
                                          {0x1000, second, 12, {10, 10}},
                                          {0, first, 0, {40, 40}},
                                          {0, first, 99, {40, 40}}};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        profile_put_guest_page(profile, &rows[i]);

    json_auto_t *answer = AS_JSON(guest_pages_answer, profile, query);
    json_t *pages = json_object_get(answer, "rows");
    ck_assert_uint_eq(json_array_size(pages), 2);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(pages, 0), "address")), "0x1000");
    ck_assert_int_eq(json_integer_value(json_object_get(json_array_get(pages, 1), "size")), 2 << 20);

    AUTO_FREE char *notes = json_dumps(json_object_get(answer, "notes"), 0);
    ck_assert(strstr(notes, "huge pages") && strstr(notes, "some pages are missing"));
}
