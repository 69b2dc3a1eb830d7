#include "model/loader.h"
#include "model/schema.h"
#include "random_profile.h"
#include "unit.h"

#include <errno.h>

TEST(strings_are_shared_valid_and_bounded)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    static char endless[2 * PROFILE_MAX_TEXT];

    ck_assert_uint_eq(profile_string(profile, NULL), 0);
    ck_assert_ptr_null(profile_text(profile, 0));
    ck_assert_uint_eq(profile_string(profile, "a1"), profile_stringf(profile, "a%d", 1));
    ck_assert_str_eq(profile_text(profile, profile_string_sized(profile, "a\xff\0z", 4)), "a\\xff\\x00z");
    memset(endless, 'x', sizeof(endless) - 1);
    ck_assert_uint_eq(strlen(profile_text(profile, profile_string(profile, endless))), PROFILE_MAX_TEXT);
    for (size_t i = 0; i + 4 < sizeof(endless); i += 3)
        memcpy(endless + i, "\xff\xc3\xa9", sizeof("\xff\xc3\xa9"));
    const char *cut = profile_text(profile, profile_string(profile, endless + 1));
    ck_assert(strlen(cut) <= PROFILE_MAX_TEXT && profile_text(profile, profile_string(profile, cut)) == cut);
}

TEST(a_merge_keeps_a_pages_first_thread_and_never_makes_a_row_refer_ahead)
{
    AUTO(profile_free) struct profile *profile = empty_profile();

    for (uint32_t thread = 0; thread < 3; thread++)
        profile_put_page(profile, &(struct page_row){.thread = thread});
    ck_assert_uint_eq(profile_page(profile, 1)->thread, 1);

    profile_put_process(profile, &(struct process_row){.host_pid = 7});
    profile_put_process(profile, &(struct process_row){.host_pid = 8});
    profile_put_process(profile, &(struct process_row){.host_pid = 7, .parent = 2});
    profile_put_process(profile, &(struct process_row){.host_pid = 8, .parent = 1});
    profile_put_process(profile, &(struct process_row){.host_pid = 8, .parent = 2});
    ck_assert(profile_process(profile, 1)->parent == 0 && profile_process(profile, 2)->parent == 1);
}

TEST(rows_with_one_key_merge)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    struct fault_row early = {.kind = KIND_READ, .span = {-5, 7}, .count = 2, .time_ns = 10};
    struct fault_row late = {.kind = KIND_READ, .span = {6, 9}, .count = 3, .time_ns = 20};

    ck_assert_uint_eq(profile_put_fault(profile, &late), 1);
    ck_assert_uint_eq(profile_put_fault(profile, &early), 1);
    ck_assert_uint_eq(profile_put_fault(profile, &(struct fault_row){.kind = KIND_WRITE}), 2);
    const struct fault_row *sum = profile_fault(profile, 1);
    ck_assert(sum->count == 5 && sum->time_ns == 30 && sum->span.first_ns == -5 && sum->span.last_ns == 9);

    profile_put_process(profile, &(struct process_row){.host_pid = 7, .pid = 70, .exited_ns = 1});
    profile_put_process(profile, &(struct process_row){.host_pid = 7, .exited_ns = 2});
    ck_assert(profile_process(profile, 1)->pid == 70 && profile_process(profile, 1)->exited_ns == 2);
}

TEST(stacks_share_their_callers_and_a_cut_one_is_incomplete)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    static uint32_t deep[PROFILE_MAX_STACK_DEPTH + 1];
    uint32_t left = profile_stack_of(profile, (uint32_t[]){1, 3, 4}, 3, true);
    uint32_t right = profile_stack_of(profile, (uint32_t[]){2, 3, 4}, 3, true);

    ck_assert_uint_eq(profile_count(profile, TABLE_STACKS), 4);
    ck_assert_uint_eq(profile_stack(profile, left)->caller, profile_stack(profile, right)->caller);
    ck_assert_uint_ne(profile_stack_of(profile, (uint32_t[]){1, 3, 4}, 3, false), left);
    ck_assert(profile_stack(profile, profile_stack_of(profile, deep, ARRAY_SIZE(deep) - 1, true))->complete);
    ck_assert(!profile_stack(profile, profile_stack_of(profile, deep, ARRAY_SIZE(deep), true))->complete);
}

TEST(a_copy_is_the_same_and_a_second_copy_doubles_the_counts)
{
    for (unsigned seed = 1; seed <= 10; seed++) {
        AUTO(profile_free) struct profile *from = random_profile(seed, 30), *to = empty_profile();

        ck_assert_ok(profile_copy(to, from, NULL));
        assert_same_profile(from, to);
        ck_assert_ok(profile_copy(to, from, NULL));
        ck_assert_uint_eq(profile_count(to, TABLE_FAULTS), profile_count(from, TABLE_FAULTS));
        PROFILE_FOREACH (from, TABLE_FAULTS, id)
            ck_assert_uint_eq(profile_fault(to, id)->count, 2 * profile_fault(from, id)->count);
    }
}

static bool keep_writes(UNUSED void *context, enum table_id table, void *row)
{
    return table == TABLE_FAULTS && ((struct fault_row *)row)->kind == KIND_WRITE;
}

TEST(a_selection_brings_what_it_refers_to_and_what_is_attached_and_no_more)
{
    AUTO(profile_free) struct profile *from = empty_profile(), *to = empty_profile();

    for (int kind = KIND_READ; kind <= KIND_EXEC; kind++) {
        struct process_row row = {.host_pid = kind, .comm = profile_stringf(from, "program %d", kind)};
        uint32_t process = profile_put_process(from, &row);
        uint32_t thread = profile_put_thread(from, &(struct thread_row){.process = process});

        profile_put_usage(from, &(struct usage_row){.process = process, .cpu_ns = kind});
        profile_put_fault(from, &(struct fault_row){.thread = thread, .kind = kind, .count = 1});
    }
    ck_assert_ok(profile_copy(to, from, &(struct row_selector){.keep = keep_writes}));

    ck_assert(profile_count(to, TABLE_PROCESSES) == 1 && profile_count(to, TABLE_USAGE) == 1);
    ck_assert(profile_count(to, TABLE_FAULTS) == 1 && profile_string_count(to) == 1);
    uint32_t process = profile_thread(to, profile_fault(to, 1)->thread)->process;
    ck_assert_str_eq(profile_text(to, profile_process(to, process)->comm), "program 2");
    ck_assert(profile_usage(to, 1)->process == process && profile_usage(to, 1)->cpu_ns == KIND_WRITE);
}

TEST(the_loader_refuses_an_endless_stack)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    AUTO(loader_free) struct loader *loader = NULL;
    struct stored_value values[SCHEMA_MAX_COLUMNS] = {0}, *caller = &values[1];

    ck_assert_ok(loader_new(profile, &loader));
    for (; caller->number < PROFILE_MAX_STACK_DEPTH; caller->number++)
        ck_assert_ok(loader_add(loader, TABLE_STACKS, values));
    ck_assert_int_eq(loader_add(loader, TABLE_STACKS, values), -EBADMSG);
}
