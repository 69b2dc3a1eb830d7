/* What is marked when faults' detail comes from samples. */
#include "query/filter.h"
#include "query/report.h"
#include "sample.h"
#include "unit.h"
#include "views/diff.h"
#include "views/flame.h"
#include "views/memory.h"

static void add(struct sample *sample, const char *caller, const char *site, uint64_t count, unsigned flags)
{
    struct profile *profile = sample->profile;
    uint32_t leaf = sample_stack(sample, streq(site, "own") ? "/bin/app" : "/lib/libc.so.6", site, true);
    struct stack_row stack = {profile_stack(profile, leaf)->frame,
                              sample_stack(sample, "/bin/app", caller, true), true};
    struct fault_row fault = sample_fault(sample, profile_put_stack(profile, &stack), count);

    fault.flags = flags;
    profile_put_fault(profile, &fault);
}

/* Each count is a sum of different powers of two. No sample of memset was taken under rare(). */
static struct sample stormy(void)
{
    struct sample sample = sample_new(CAPTURE_STACKS, 0x1000);

    add(&sample, "storm", "memset", 64, FAULT_ESTIMATED);
    add(&sample, "storm", "own", 32, FAULT_ESTIMATED);
    add(&sample, "storm", "memset", 16, 0);
    add(&sample, "rare", "memset", 8, 0);
    add(&sample, "copy", "memcpy", 4, 0);

    struct process_row quiet = {.host_pid = 8, .pid = 8, .comm = profile_string(sample.profile, "quiet")};
    sample.thread = profile_put_thread(
        sample.profile, &(struct thread_row){.process = profile_put_process(sample.profile, &quiet)});
    add(&sample, "calm", "memset", 2, 0);
    return sample;
}

static json_t *ask(struct sample *sample, const char *by)
{
    json_t *answer = NULL;

    ck_assert_ok(query_set(sample->query, "by", by, NULL));
    answer = AS_JSON(report_answer, sample->profile, sample->query);
    return answer;
}

/* `expected` has the field of each row, with ~ before an estimate. */
static void assert_marks(json_t *answer, const char *field, const char *expected)
{
    json_t *rows = json_object_get(answer, "rows");
    char text[128] = "";

    for (size_t i = 0, used = 0; i < json_array_size(rows); i++)
        used += snprintf(text + used, sizeof(text) - used, "%s%s%g", i ? " " : "",
                         json_is_estimate(json_array_get(rows, i), field) ? "~" : "",
                         json_number_value(json_object_get(json_array_get(rows, i), field)));
    json_decref(answer);
    ck_assert_str_eq(text, expected);
}

TEST(counts_are_exact_unless_a_sample_chose_their_row)
{
    AUTO_SAMPLE struct sample sample = stormy();

    assert_marks(ask(&sample, "comm,function,kind,mapping"), "count", "88 32 4 2");
    assert_marks(ask(&sample, "comm,function"), "time_ns", "~88000 ~32000 4000 2000");
    assert_marks(ask(&sample, "comm,function"), "p99_ns", "~1000 ~1000 1000 1000");
    assert_marks(ask(&sample, "comm,function"), "major", "0 0 0 0");
    assert_marks(ask(&sample, "stack"), "count", "~80 ~32 ~8 4 2");
    assert_marks(ask(&sample, "function,caller"), "count", "~80 32 ~8 4 2");
    assert_marks(ask(&sample, "caller"), "count", "~80 32 ~8 ~4 2");
    assert_marks(ask(&sample, "comm,cause"), "count", "~124 2");
}

TEST(a_filter_on_sampled_detail_makes_estimates_even_of_what_it_keeps_unsampled)
{
    AUTO_SAMPLE struct sample sample = stormy();
    AUTO(profile_free) struct profile *selected = NULL;
    AUTO(json_decref) json_t *all = ask(&sample, "comm");
    json_t *maps = NULL;

    ck_assert(!json_is_estimate(json_object_get(all, "totals"), "faults"));
    ck_assert_int_eq(json_integer_value(json_object_get(json_object_get(all, "totals"), "sampled")), 96);
    ck_assert_ok(query_set(sample.query, "under", "rare", NULL)
                     ?: query_set(sample.query, "under", "calm", NULL));
    assert_marks(ask(&sample, "comm"), "count", "~8 2");
    assert_marks(ask(&sample, "comm"), "percent", "~80 ~20");
    maps = AS_JSON(maps_answer, sample.profile, sample.query);
    ck_assert(json_is_estimate(json_object_get(maps, "totals"), "faults"));
    assert_marks(maps, "writes", "~8 ~2");
    ck_assert_ok(profile_select(sample.profile, sample.query, &selected));
    ck_assert_ptr_nonnull(
        strstr(profile_text(selected, profile_note(selected, 1)->text), "96 faults were left out"));
    ck_assert_ok(query_set(sample.query, "comm", "quiet", NULL));
    assert_marks(ask(&sample, "comm"), "percent", "100");
}

TEST(a_diff_marks_the_side_that_was_sampled)
{
    AUTO_SAMPLE struct sample before = sample_new(CAPTURE_STACKS, 0x2000), after = stormy();
    json_t *answer = NULL;

    add(&before, "storm", "memset", 10, 0);
    ck_assert_ok(query_set(after.query, "by", "function,caller", NULL)
                     ?: query_set(after.query, "limit", "2", NULL));
    answer = AS_JSON(diff_answer, before.profile, after.profile, after.query);
    assert_marks(json_incref(answer), "before", "10 0");
    assert_marks(json_incref(answer), "after", "~80 32");
    assert_marks(answer, "delta", "~70 32");
}

TEST(a_flame_graph_has_exact_counts_for_whole_processes)
{
    AUTO_SAMPLE struct sample sample = stormy();
    AUTO(flame_free) struct flame *flame = NULL;
    char marks[2][16] = {""};

    ck_assert_ok(flame_new(false, &flame));
    ck_assert_ok(
        flame_add(flame, sample.profile, sample.query, 0, (enum query_sort[]){SORT_COUNT, SORT_TIME}, 2));
    ck_assert_ok(flame_finish(flame));
    for (size_t i = 0; i < 2 * flame_count(flame); i++)
        marks[i % 2][i / 2] = flame_node(flame, i / 2)->is_estimate[i % 2] ? '~' : '=';
    /* all app copy memcpy rare memset storm memset own quiet calm memset */
    ck_assert_str_eq(marks[0], "====~~~~~===");
    ck_assert_str_eq(marks[1], "~~==~~~~~===");
}
