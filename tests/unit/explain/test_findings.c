/* Which finding a fault belongs to, when it matters, and its phase. */
#include "../model/random_profile.h"
#include "scene.h"

#include <errno.h>

static void add_faults(struct sample *sample, uint64_t count, int first_second, int last_second)
{
    struct fault_row fault = scene_fault(sample, count);

    fault.bucket_ns += first_second * SECOND;
    fault.span = (struct span){fault.bucket_ns, BEGAN_NS + last_second * SECOND};
    profile_put_fault(sample->profile, &fault);
}

TEST(each_fault_goes_to_at_most_one_finding)
{
    static const struct {
        uint8_t cause, wait, flags;
        const char *expected;
    } cases[] = {
        {CAUSE_ZERO_FILL, 0, FAULT_SEQUENTIAL, "[['first-touch']]"},
        {CAUSE_ZERO_FILL, 0, FAULT_HUGE, "[]"},
        {CAUSE_ZERO_FILL, 0, FAULT_OTHER, "[]"},
        {CAUSE_ZERO_FILL, 0, FAULT_UNTRACED, "[]"},
        {CAUSE_ZERO_FILL, WAIT_CPU, 0, "[]"},
        {CAUSE_ZERO_FILL, WAIT_RECLAIM, 0, "[]"},
        {CAUSE_ZERO_FILL, WAIT_RECLAIM, FAULT_HUGE, "[['hugepage-stall']]"},
        {CAUSE_ZERO_FILL, WAIT_COMPACTION, 0, "[['hugepage-stall']]"},
        {CAUSE_ZERO_FILL, WAIT_MAPPING_LOCK, 0, "[['lock-wait']]"},
        {CAUSE_COW, 0, FAULT_AFTER_FORK, "[['fork-cow']]"},
        {CAUSE_COW, 0, 0, "[]"},
        {CAUSE_FILE_READ, WAIT_IO, 0, "[['cold-file']]"},
        {CAUSE_FILE_READ, WAIT_IO, FAULT_REREAD, "[['thrashing']]"},
        {CAUSE_FILE_CACHED, WAIT_IO, 0, "[['cold-file']]"},
        {CAUSE_FILE_CACHED, 0, 0, "[]"},
        {CAUSE_FILE_CACHED, 0, FAULT_REREAD, "[['thrashing']]"},
        {CAUSE_SHARED_WRITE, 0, 0, "[['dirty-writeback']]"},
        {CAUSE_FILE_READ, WAIT_WRITEBACK, 0, "[['dirty-writeback']]"},
        {CAUSE_SWAP_IN, WAIT_IO, 0, "[['swap']]"},
        {CAUSE_USERFAULTFD, WAIT_USERFAULTFD, 0, "[['userfaultfd']]"},
        {CAUSE_NUMA, 0, 0, "[['numa-balancing']]"},
        {CAUSE_SIGNAL, 0, 0, "[]"},
        {CAUSE_UNKNOWN, 0, 0, "[]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();
        struct fault_row fault = scene_fault(&sample, 100000);

        fault.cause = cases[i].cause;
        fault.wait = cases[i].wait;
        fault.flags = cases[i].flags;
        fault.bytes *= fault.cause != CAUSE_FILE_CACHED;
        profile_put_fault(sample.profile, &fault);
        assert_findings(&sample, "id", cases[i].expected);
    }
}

TEST(a_fault_that_starts_readahead_reads_its_file)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row fault = scene_fault(&sample, 100000);

    fault.cause = CAUSE_FILE_CACHED;
    profile_put_fault(sample.profile, &fault);
    assert_findings(&sample, "id", "[['cold-file']]");
}

TEST(under_two_percent_is_negligible)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    add_faults(&sample, 19000, 0, 0);
    assert_findings(&sample, "id", "[]");
    assert_says(&sample, "negligible: 19.0ms, or 1.90% of 1.00s");
    add_faults(&sample, 2000, 0, 0);
    assert_findings(&sample, "id,faults,time_ns,estimated", "[['first-touch',21000,21000000,['saving_ns']]]");
}

TEST(a_brief_or_idle_process_is_negligible)
{
    AUTO_SAMPLE struct sample brief = scene_new(), idle = scene_new();

    profile_usage(brief.profile, 1)->cpu_ns = 2 * MILLISECOND;
    add_faults(&brief, 1000, 0, 0);
    assert_says(&brief, "negligible: only 1.00ms");
    profile_source(idle.profile, 1)->ended_ns = BEGAN_NS + 86400 * SECOND;
    add_faults(&idle, 100000, 0, 0);
    assert_findings(&idle, "id", "[]");
}

TEST(costly_faults_without_a_finding_are_not_called_negligible)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row fault = scene_fault(&sample, 100000);

    fault.flags = FAULT_OTHER;
    profile_put_fault(sample.profile, &fault);
    assert_says(&sample, "100ms in faults (10.0% of the processes' time) is in no finding");
    assert_says(&sample, "100,000 faults lost their detail");
}

TEST(a_few_slow_faults_outrank_many_cheap_ones)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row slow = scene_fault(&sample, 10);

    add_faults(&sample, 500000, 0, 0);
    slow.cause = CAUSE_SWAP_IN;
    slow.wait = WAIT_IO;
    slow.time_ns = SECOND;
    profile_put_fault(sample.profile, &slow);
    profile_usage(sample.profile, 1)->memory_limit = 64 * MIB;
    assert_findings(&sample, "id,percent", "[['swap',50.0],['first-touch',25.0]]");
    assert_says(&sample, "limited to 64.0MiB");
}

TEST(phases)
{
    static const struct {
        int first_second, last_second;
        const char *expected;
    } cases[] = {{0, 2, "[['warm-up']]"}, {0, 11, "[['steady']]"}, {6, 8, "[['burst']]"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();

        add_faults(&sample, 100000, cases[i].first_second, cases[i].last_second);
        assert_findings(&sample, "phase", cases[i].expected);
    }
}

TEST(a_window_is_judged_by_its_own_share_and_is_no_warm_up)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    add_faults(&sample, 15000, 6, 6);
    assert_findings(&sample, "id", "[]");
    ck_assert_ok(query_set(sample.query, "since", "+6s", NULL));
    assert_findings(&sample, "phase,percent,estimated", "[['burst',3.0,['percent','saving_ns']]]");
}

TEST(samples_are_scaled_up_and_marked)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row unmeasured = scene_fault(&sample, 99000);

    add_faults(&sample, 1000, 0, 0);
    unmeasured.cause = unmeasured.latency = unmeasured.stack = unmeasured.time_ns = unmeasured.bytes = 0;
    profile_put_fault(sample.profile, &unmeasured);
    assert_findings(&sample, "faults,time_ns,caller,estimated",
                    "[[100000,100000000,'fill',['faults','time_ns','percent','bytes','saving_ns']]]");
    assert_says(&sample, "touches ~391MiB of new memory");
}

TEST(first_reads_are_left_out_while_it_thrashes)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row first = scene_fault(&sample, 50000), again = scene_fault(&sample, 200000);

    first.cause = again.cause = CAUSE_FILE_READ;
    again.flags = FAULT_REREAD;
    profile_put_fault(sample.profile, &first);
    profile_put_fault(sample.profile, &again);
    assert_findings(&sample, "id", "[['thrashing']]");
}

TEST(it_needs_timing)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_SITES, 0);
    struct answer *answer = NULL;

    ck_assert_int_eq(explain_answer(sample.profile, sample.query, &answer), -ENODATA);
}

/* A snapshot is untrusted; the sanitizers judge. */
TEST(it_answers_whatever_the_numbers)
{
    size_t findings = 0;

    for (unsigned seed = 1; seed <= 100; seed++) {
        AUTO_SAMPLE struct sample sample = {.profile = random_profile(seed, 20)};

        ck_assert_ok(query_new(&sample.query));
        profile_put_source(sample.profile, &(struct source_row){.capture = CAPTURE_STACKS});
        PROFILE_FOREACH (sample.profile, TABLE_FAULTS, id) {
            struct fault_row *fault = profile_fault(sample.profile, id);

            fault->cause %= CAUSE_FAILED + 2;
            fault->wait %= WAIT_OTHER + 2;
        }

        AUTO(json_decref) json_t *answer = scene_answer(&sample);
        findings += json_array_size(json_object_get(answer, "rows"));
    }
    ck_assert_uint_gt(findings, 0);
}
