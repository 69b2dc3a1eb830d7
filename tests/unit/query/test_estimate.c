/* Estimates for skipped faults, on profiles small enough to work out by hand. */
#include "base/clock.h"
#include "query/filter.h"
#include "sample.h"

#define MINOR_NS 1000
#define PAGE 4096

struct run {
    struct profile *profile;
    uint32_t thread, site;
};

static struct profile *sampled_profile(void)
{
    struct profile *profile = NULL;

    ck_assert_ok(profile_new(&profile));
    profile_put_source(profile, &(struct source_row){.clock = SOURCE_CLOCK_UNIX, .capture = CAPTURE_STACKS});
    return profile;
}

/* Each run has the one site, memset, at an address of its own. */
static struct run start_run(struct profile *profile, uint32_t pid, uint64_t binary, uint32_t uid)
{
    struct process_row process = {.host_pid = pid,
                                  .pid = pid,
                                  .comm = profile_string(profile, "job"),
                                  .binary = binary,
                                  .uid_plus_one = uid + 1};
    struct thread_row thread = {profile_put_process(profile, &process), pid, .tid = pid};
    uint32_t place = profile_frame(profile, add_frame(profile, "/lib/libc.so.6", 0x30, "memset"))->place;

    return (struct run){profile, profile_put_thread(profile, &thread),
                        profile_put_frame(profile, &(struct frame_row){pid, place})};
}

/* `caller` is a single letter, or NULL for no stack. */
static void add(struct run run, const char *caller, struct fault_row fault)
{
    if (caller)
        fault.stack = profile_stack_of(
            run.profile, (uint32_t[]){run.site, add_frame(run.profile, "/bin/job", *caller, caller)}, 2,
            true);
    fault.thread = run.thread;
    fault.frame = run.site;
    fault.kind = fault.kind ?: KIND_WRITE;
    fault.mode = MODE_USER;
    fault.severity = fault.severity ?: SEVERITY_MINOR;
    fault.span = (struct span){fault.bucket_ns, fault.bucket_ns};
    fault.latency = fault.time_ns ? latency_class(fault.time_ns / fault.count) : 0;
    fault.bytes = fault.cause ? fault.count * PAGE : 0;
    profile_put_fault(run.profile, &fault);
}

#define ADD(run, caller, ...) add(run, caller, (struct fault_row){__VA_ARGS__})
#define COUNTED(run, n, ...) ADD(run, NULL, .count = (n), .flags = FAULT_SKIPPED, __VA_ARGS__)
/* One timed sample that stands for `others` more. */
#define SAMPLE(run, caller, others, ...) \
    ADD(run, caller, .count = 1, .time_ns = MINOR_NS, .cause = CAUSE_ZERO_FILL, \
        .weight = (uint64_t)(others)*WEIGHT_ONE, __VA_ARGS__)

TEST(counted_faults_are_split_by_weight)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run run = start_run(profile, 1, 1, 0);

    SAMPLE(run, "a", 30);
    SAMPLE(run, "b", 10);
    SAMPLE(run, "c", 0);
    COUNTED(run, 100);
    assert_rows(profile, "by=caller", "caller,count,time_ns,bytes",
                "a 76 76000 311296; b 26 26000 106496; c 1 1000 4096");
    assert_rows(profile, "by=pid under=b", "count", "26");

    AUTO(json_decref) json_t *report = ask(profile, "by=pid");
    ck_assert(total_of(report, "faults") == 103 && total_of(report, "sampled") == 100);
    assert_rows(profile, "by=pid", "estimated",
                "[\"time_ns\",\"bytes\",\"huge_pages\",\"p50_ns\",\"p90_ns\",\"p99_ns\"]");
}

TEST(a_pid_rests_on_its_own_samples_and_a_program_on_all_of_its_runs)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run sampled = start_run(profile, 1, 1, 0), unsampled = start_run(profile, 2, 1, 0);

    SAMPLE(sampled, "a", 9);
    COUNTED(sampled, 9);
    COUNTED(unsampled, 5);
    assert_rows(profile, "by=pid,caller", "pid,caller,count,time_ns", "1 a 10 10000; 2 null 5 null");
    assert_rows(profile, "by=caller pid=2", "caller,count", "null 5");
    assert_rows(profile, "by=comm,caller", "caller,count", "a 15");
}

TEST(another_binary_or_user_is_another_program)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();

    SAMPLE(start_run(profile, 1, 1, 0), "a", 9);
    COUNTED(start_run(profile, 2, 2, 0), 4);
    COUNTED(start_run(profile, 3, 1, 1000), 8);
    assert_rows(profile, "by=comm,caller,cause", "caller,cause,count", "null null 12; a zero-fill 1");
}

TEST(majors_waits_signals_and_other_kinds_describe_nothing_else)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run run = start_run(profile, 1, 1, 0);

    ADD(run, "m", .count = 1, .time_ns = MILLISECOND, .cause = CAUSE_SWAP_IN, .severity = SEVERITY_MAJOR);
    ADD(run, "w", .count = 2, .time_ns = MILLISECOND, .cause = CAUSE_ZERO_FILL, .wait = WAIT_RECLAIM);
    ADD(run, "s", .count = 3, .cause = CAUSE_SIGNAL, .severity = SEVERITY_NEITHER);
    COUNTED(run, 100);
    assert_rows(profile, "by=pid", "count,major,time_ns", "106 1 2000000");
    assert_rows(profile, "by=caller major", "caller,estimated", "m []");
    SAMPLE(run, "r", 50, .kind = KIND_READ);
    assert_rows(profile, "by=caller", "caller,count", "null 100; s 3; w 2; m 1; r 1");
}

TEST(a_window_rests_on_its_own_samples)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run run = start_run(profile, 1, 1, 0);

    SAMPLE(run, "a", 9, .bucket_ns = 1800000000 * SECOND);
    COUNTED(run, 20, .bucket_ns = 1800000000 * SECOND);
    SAMPLE(run, "b", 9, .bucket_ns = 1800000001 * SECOND);
    COUNTED(run, 4, .bucket_ns = 1800000001 * SECOND);
    assert_rows(profile, "by=time,caller interval=1s", "caller,count", "a 21; b 5");
    assert_rows(profile, "by=caller since=1800000001", "caller,count", "b 5");
}

TEST(causes_and_durations_come_from_the_same_stack_first)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run run = start_run(profile, 1, 1, 0);

    ADD(run, "a", .count = 1, .time_ns = 100, .cause = CAUSE_ZERO_FILL);
    ADD(run, "b", .count = 1, .time_ns = 900, .cause = CAUSE_COW);
    ADD(run, "a", .count = 19, .flags = FAULT_SKIPPED);
    ADD(run, "b", .count = 9, .flags = FAULT_SKIPPED);
    ADD(run, "c", .count = 4, .flags = FAULT_SKIPPED, .cause = CAUSE_COW);
    assert_rows(profile, "by=caller,cause", "caller,cause,count,time_ns",
                "a zero-fill 20 2000; b cow 10 9000; c cow 4 3600");
    /* Every fault has its own stack, so these counts are exact. */
    assert_rows(profile, "by=caller limit=1", "estimated",
                "[\"time_ns\",\"bytes\",\"huge_pages\",\"p50_ns\",\"p90_ns\",\"p99_ns\"]");
}

TEST(without_stacks_a_sample_is_a_row_with_a_cause)
{
    AUTO(profile_free) struct profile *profile = sampled_profile();
    struct run run = start_run(profile, 1, 1, 0);

    SAMPLE(run, NULL, 10);
    ADD(run, NULL, .count = 1, .time_ns = 5000, .cause = CAUSE_COW, .weight = 30UL * WEIGHT_ONE);
    COUNTED(run, 40);
    assert_rows(profile, "by=cause", "cause,count,time_ns", "cow 31 155000; zero-fill 11 11000");
}

TEST(a_selection_answers_as_its_profile_does)
{
    AUTO(profile_free) struct profile *profile = sampled_profile(), *selected = NULL, *only = NULL;
    AUTO(query_free) struct query *query = query_of("under=b");
    struct run run = start_run(profile, 1, 1, 0);

    SAMPLE(run, "a", 30);
    SAMPLE(run, "b", 10);
    COUNTED(run, 100);
    ck_assert_ok(profile_select(profile, query, &selected));
    assert_rows(selected, "by=caller under=b", "caller,count,time_ns", "b 26 26000");
    ck_assert_ok(profile_select_only(profile, query, &only));
    assert_rows(only, "by=caller", "caller,count,time_ns", "b 26 26000");
}
