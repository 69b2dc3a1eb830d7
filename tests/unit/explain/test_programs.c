/* Findings about a program's short runs, and the evidence that settings need. */
#include "scene.h"

#define LIBC "/lib/libc.so.6"

/* Makes a new process the scene's own: a run of 10 ms that has loaded glibc. */
static void start_run(struct sample *sample, uint32_t pid, uint64_t binary)
{
    struct profile *profile = sample->profile;
    int64_t started_ns = BEGAN_NS + pid * (100 * MILLISECOND);

    sample->process =
        profile_put_process(profile, &(struct process_row){.started_ns = started_ns,
                                                           .host_pid = pid,
                                                           .exited_ns = started_ns + 10 * MILLISECOND,
                                                           .pid = pid,
                                                           .comm = profile_string(profile, "job"),
                                                           .allocator = profile_string(profile, "glibc"),
                                                           .binary = binary});
    sample->thread =
        profile_put_thread(profile, &(struct thread_row){.process = sample->process, .host_tid = pid});
    profile_put_usage(profile, &(struct usage_row){sample->process, .cpu_ns = 10 * MILLISECOND});
}

static struct fault_row refaults(struct sample *sample, uint32_t stack, enum release_call call,
                                 uint64_t count)
{
    struct fault_row fault = scene_fault(sample, count);
    uint64_t start = (uint64_t)sample->process << 32;

    fault.release =
        profile_put_release(sample->profile, &(struct release_row){sample->process, stack, call, fault.span,
                                                                   10, 10 * MIB, MIB, 0});
    fault.mapping = profile_put_mapping(
        sample->profile,
        &(struct mapping_row){.process = sample->process, .start = start, .end = start + MIB});
    return fault;
}

static void add_refaults(struct sample *sample, uint32_t stack, enum release_call call, uint64_t count)
{
    struct fault_row fault = refaults(sample, stack, call, count);

    profile_put_fault(sample->profile, &fault);
}

TEST(short_runs_add_up_to_one_finding_with_the_settings_of_one_run)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    for (uint32_t pid = 10; pid < 90; pid++) {
        start_run(&sample, pid, pid < 70 ? 1 : 2);
        add_refaults(&sample, sample_stack(&sample, LIBC, pid < 70 ? "free munmap" : "drop munmap", true),
                     RELEASE_MUNMAP, 1000);
    }
    /* Asking adds stand-ins to the profile, which must not change the next answer. */
    for (int round = 0; round < 2; round++)
        assert_findings(
            &sample, "pid,comm,faults,percent,release_calls,settings",
            "[[null,'job',60000,10.0,600,'MALLOC_TRIM_THRESHOLD_=4194304 MALLOC_MMAP_THRESHOLD_=2097152'],"
            "[null,'job',20000,10.0,200,null]]");
    assert_says(&sample, "adds up 60 short runs");
}

TEST(a_program_rests_on_the_samples_of_all_its_runs_and_a_pid_on_its_own)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    for (uint32_t pid = 10; pid < 20; pid++) {
        start_run(&sample, pid, 1);

        struct fault_row fault =
            refaults(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, 1);
        if (pid == 10)
            profile_put_fault(sample.profile, &fault);
        fault.stack = fault.release = fault.cause = fault.latency = fault.time_ns = fault.bytes = 0;
        fault.flags = FAULT_SKIPPED;
        fault.count = 5000;
        profile_put_fault(sample.profile, &fault);
    }
    assert_findings(&sample, "pid,faults,time_ns,allocator", "[[null,50001,50001000,'glibc']]");
    ck_assert_ok(query_set(sample.query, "pid", "11", NULL));
    assert_findings(&sample, "pid", "[]");
}

TEST(samples_that_were_not_timed_still_give_a_finding)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    start_run(&sample, 10, 1);
    struct fault_row fault =
        refaults(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, 50000);
    fault.latency = fault.time_ns = 0;
    fault.flags |= FAULT_SKIPPED;
    profile_put_fault(sample.profile, &fault);
    assert_findings(&sample, "id,faults,time_ns", "[['allocator-churn',50000,50000000]]");
}

TEST(a_stack_s_share_covers_releases_that_lack_their_stack)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    start_run(&sample, 10, 1);
    add_refaults(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, 1000);
    add_refaults(&sample, 0, RELEASE_MUNMAP, 9000);
    assert_findings(&sample, "faults,stack_percent", "[[10000,100.0]]");
}

TEST(having_loaded_glibc_is_no_evidence_of_malloc)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    start_run(&sample, 10, 1);
    add_refaults(&sample, 0, RELEASE_MUNMAP, 9000);
    add_refaults(&sample, sample_stack(&sample, "/bin/app", "main shrink sbrk brk", true), RELEASE_BRK, 8000);
    assert_findings(&sample, "allocator,settings", "[[null,null],[null,null]]");
}

TEST(a_release_without_a_stack_goes_with_its_process_s_others)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    start_run(&sample, 10, 1);
    add_refaults(&sample, 0, RELEASE_MUNMAP, 9000);
    add_refaults(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, 10);
    assert_findings(&sample, "allocator,faults", "[['glibc',9010]]");
}

TEST(the_huge_page_tunable_is_only_for_memory_from_malloc)
{
    static const char *const cases[][2] = {
        {"malloc sysmalloc mmap", "[['GLIBC_TUNABLES=glibc.malloc.hugetlb=1']]"},
        {"mmap", "[[null]]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();

        start_run(&sample, 10, 1);

        struct fault_row fault = scene_fault(&sample, 9000);
        fault.mapping = profile_put_mapping(
            sample.profile, &(struct mapping_row){.process = sample.process,
                                                  .start = MIB,
                                                  .end = 65 * MIB,
                                                  .origin = sample_stack(&sample, LIBC, cases[i][0], true)});
        profile_put_fault(sample.profile, &fault);
        assert_findings(&sample, "settings", cases[i][1]);
    }
}
