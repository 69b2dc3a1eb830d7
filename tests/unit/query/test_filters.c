#include "base/clock.h"
#include "query/filter.h"
#include "sample.h"

static const struct {
    const char *options;
    uint64_t faults;
} filters[] = {
    {"", 31},
    {"pid=10", 1 + 2 + 4},
    {"pid=10,20", 31},
    {"pid=11", 0},
    {"tid=11 tid=20", 4 + 8 + 16},
    {"comm=web", 1 + 2 + 4},
    {"comm=work*", 4},
    {"comm=web comm=!worker", 1 + 2},
    {"comm=!web", 8 + 16},
    {"host=s*", 8 + 16},
    {"cgroup=/", 31},
    {"cgroup=/system.slice", 1 + 2 + 4},
    {"cgroup=/system.slice/", 1 + 2 + 4},
    {"cgroup=/system", 0},
    {"cgroup=/sys/fs/cgroup", 31},
    {"cgroup=/sys/fs/cgroup/system.slice/web.service/pool", 4},
    {"cgroup=/sys/fs/cgroup/unified/user.slice", 8 + 16},
    {"unit=web.service", 1 + 2 + 4},
    {"unit=my\\x2ddb.scope", 8 + 16},
    {"unit=my\\x2d*", 8 + 16},
    {"kind=read", 1 + 8},
    {"kind=wr*,exec", 2 + 4 + 16},
    {"kind=!read", 2 + 4 + 16},
    {"mode=kernel", 4},
    {"cause=file-*", 8 + 16},
    {"major", 8},
    {"function=fill", 1},
    {"function=serve", 0},
    {"function=*memset*", 2 + 16},
    {"function=db+0x50", 8},
    {"object=libc.so.6", 2 + 16},
    {"object=/bin/*", 1 + 8},
    {"object=[kernel]", 4},
    {"mapping=[heap]", 1 + 2 + 4},
    {"mapping=table", 8 + 16},
    {"under=serve", 1 + 2},
    {"under=main under=!fill", 4},
    {"pid=10 kind=read", 1},
    {"since=102", 4 + 8 + 16},
    {"since=101.5 until=103", 2 + 4 + 8},
    {"since=101.500000001 until=102.999999999", 4},
    {"since=101.4 until=101.1", 0},
    {"until=1970-01-01T00:01:41Z", 1 + 2},
    {"since=+1s", 2 + 4 + 16},
    {"until=+0.9s", 1 + 8},
    {"since=10m", 0},
    {"until=now", 31},
};

TEST(each_filter_passes_the_right_faults)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        AUTO(json_decref) json_t *report = ask(profile, filters[i].options);

        ck_assert_msg(total_of(report, "faults") == filters[i].faults, "%s gave %lu", filters[i].options,
                      total_of(report, "faults"));
    }
}

/* What lets a snapshot taken with filters answer as the daemon did. */
TEST(a_selection_gives_the_rows_that_its_filters_gave)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        AUTO(query_free) struct query *query = query_of(filters[i].options);
        AUTO(profile_free) struct profile *selected = NULL;

        ck_assert_ok(profile_select(profile, query, &selected));
        AUTO(json_decref) json_t *direct = ask(profile, filters[i].options), *later = ask(selected, "");
        ck_assert_msg(json_equal(json_object_get(direct, "rows"), json_object_get(later, "rows")), "%s",
                      filters[i].options);
    }
}

TEST(a_function_matches_without_its_parameters)
{
    static const char *const cases[][3] = {
        {"run(int) const", "function=run", "1"},
        {"run(void (*)(int))", "function=run", "1"},
        {"run(std::function<void ()>)", "function=run", "1"},
        {"Task::operator()(int)", "function=Task::operator()", "1"},
        {"run(int)::{lambda()#1}::operator()() const", "function=run", ""},
        {"main.(*Task).run", "function=main.", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(profile_free) struct profile *profile = sample_profile();

        profile_put_fault(profile,
                          &(struct fault_row){.frame = add_frame(profile, "/x", 0, cases[i][0]), .count = 1});
        assert_rows(profile, cases[i][1], "count", cases[i][2]);
    }
}

static const char *first_note(json_t *report)
{
    return json_string_value(json_array_get(json_object_get(report, "notes"), 0)) ?: "";
}

TEST(faults_that_a_filter_cannot_judge_are_noted_unless_another_rules_them_out)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    uint32_t frame = add_frame(profile, "/bin/web", 0x60, "stackless");

    profile_put_fault(profile,
                      &(struct fault_row){.thread = 1, .frame = frame, .kind = KIND_READ, .count = 32});
    profile_put_fault(profile, &(struct fault_row){.kind = KIND_READ, .flags = FAULT_OTHER, .count = 64});
    static const char *const cases[][2] = {
        {"under=main", "96 faults"},   {"pid=20", "64 faults"}, {"under=main function=fill", "64 faults"},
        {"under=main kind=write", ""}, {"pid=20 since=50", ""}, {"cause=cow pid=10", "96 faults"},
        {"major tid=20", "64 faults"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(json_decref) json_t *report = ask(profile, cases[i][0]);

        ck_assert_msg(strncmp(first_note(report), cases[i][1], strlen("64 faults")) == 0, "%s gave '%s'",
                      cases[i][0], first_note(report));
    }
}

TEST(a_site_that_kept_only_its_function_is_noted_by_a_filter_on_objects)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    struct symbol_row symbol = {.function = profile_string(profile, "folded")};
    uint32_t place =
        profile_put_place(profile, &(struct place_row){.symbol = profile_put_symbol(profile, &symbol)});

    profile_put_fault(
        profile, &(struct fault_row){.frame = profile_put_frame(profile, &(struct frame_row){.place = place}),
                                     .flags = FAULT_OTHER,
                                     .count = 64});
    AUTO(json_decref) json_t *maybe = ask(profile, "object=web");
    AUTO(json_decref) json_t *surely_not = ask(profile, "object=web function=fill");

    ck_assert_ptr_nonnull(strstr(first_note(maybe), "64 faults were left out"));
    ck_assert_str_eq(first_note(surely_not), "");
}

TEST(the_window_says_what_was_covered_and_whether_it_cut_a_bucket)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    AUTO(json_decref)
    json_t *whole = ask(profile, "since=101 until=102.9"), *cut = ask(profile, "since=101.2");
    AUTO(json_decref)
    json_t *expected = json_pack("{sf sf sb s[]}", "since", 101.0, "until", 102.5, "exact", true, "gaps");

    ck_assert(json_equal(json_object_get(whole, "window"), expected));
    ck_assert(json_is_false(json_object_get(json_object_get(cut, "window"), "exact")));
    ck_assert_ptr_nonnull(strstr(first_note(cut), "approximate"));
}

TEST(a_report_by_time_gives_the_width_of_buckets_that_reach_across_its_intervals)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    profile_put_fault(
        profile, &(struct fault_row){
                     .bucket_ns = MINUTE, .span = {61 * SECOND, 119 * SECOND}, .latency = 1, .count = 1});
    AUTO(json_decref) json_t *fine = ask(profile, "by=time"), *coarse = ask(profile, "by=time interval=2m");

    ck_assert_int_eq(json_integer_value(json_object_get(json_object_get(fine, "window"), "bucket_seconds")),
                     60);
    ck_assert_ptr_nonnull(strstr(first_note(fine), "buckets of 60 s"));
    ck_assert(json_is_true(json_object_get(json_object_get(coarse, "window"), "exact")));
    ck_assert_ptr_null(json_object_get(json_object_get(coarse, "window"), "bucket_seconds"));
}

TEST(losses_follow_the_window_and_no_other_filter)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    profile_put_loss(profile, &(struct loss_row){0, LOSS_FAULTS, {101 * SECOND, 102 * SECOND}, 7});
    profile_put_loss(profile, &(struct loss_row){0, LOSS_HYPERCALLS, {101 * SECOND, 102 * SECOND}, 100});
    AUTO(json_decref) json_t *other = ask(profile, "pid=99"), *later = ask(profile, "since=103");
    ck_assert_uint_eq(total_of(other, "lost"), 7);
    ck_assert_uint_eq(total_of(later, "lost"), 0);
}
