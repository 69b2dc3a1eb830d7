/* Which allocator a releasing stack shows, and the settings that follow from the releases. */
#include "scene.h"

#define LIBC "/lib/libc.so.6"

/* 100 calls of `size` each, and re-faults in a mapping of `extent`. */
static void add_churn(struct sample *sample, uint32_t stack, enum release_call call, uint64_t size,
                      uint64_t extent)
{
    struct fault_row fault = scene_fault(sample, 100000);

    fault.release =
        profile_put_release(sample->profile, &(struct release_row){sample->process, stack, call, fault.span,
                                                                   100, 100 * size, size, MILLISECOND});
    fault.mapping = profile_put_mapping(sample->profile, &(struct mapping_row){.anchor = extent,
                                                                               .process = sample->process,
                                                                               .start = MIB,
                                                                               .end = MIB + extent});
    fault.release_gap_ns = fault.count * 7 * SECOND;
    profile_put_fault(sample->profile, &fault);
}

TEST(allocators_are_known_by_their_stacks)
{
    static const char *const cases[][3] = {
        {"/bin/go", "runtime.bgscavenge runtime.sysUnusedOS runtime.madvise.abi0",
         "[['go','GODEBUG=madvdontneed=0']]"},
        {"/bin/go", "runtime.main main.drop syscall.Munmap runtime/internal/syscall.Syscall6",
         "[[null,null]]"},
        {"/bin/redis", "zfree je_free je_pages_purge_forced madvise",
         "[['jemalloc','JE_MALLOC_CONF=dirty_decay_ms:70000']]"},
        {"/bin/rust", "main _rjem_je_pages_purge_forced madvise",
         "[['jemalloc','_RJEM_MALLOC_CONF=dirty_decay_ms:70000']]"},
        {"/bin/app", "main free je_free_default je_pages_purge_forced madvise",
         "[['jemalloc','MALLOC_CONF=dirty_decay_ms:70000']]"},
        {"/bin/app", "main tcmalloc::PageHeap::DecommitSpan TCMalloc_SystemRelease madvise",
         "[['tcmalloc','TCMALLOC_RELEASE_RATE=0 TCMALLOC_AGGRESSIVE_DECOMMIT=false']]"},
        {"/bin/app", "main tcmalloc::tcmalloc_internal::SystemRelease madvise", "[['tcmalloc',null]]"},
        {"/bin/musl", "main free munmap", "[[null,null]]"},
        {LIBC, "start_thread madvise", "[[null,null]]"},
        {LIBC, "malloc_trim systrim brk", "[['glibc',null]]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();

        add_churn(&sample, sample_stack(&sample, cases[i][0], cases[i][1], true), RELEASE_MADVISE, MIB, MIB);
        assert_findings(&sample, "allocator,settings", cases[i][2]);
    }
}

TEST(nameless_frames_in_glibc_are_its_allocator)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    uint32_t stack = sample_stack(&sample, "/bin/app", "main drop", true);

    for (int i = 0; i < 2; i++) {
        uint32_t alone = sample_stack(&sample, LIBC, i ? "munmap" : "libc.so.6+0x98fa8", true);

        stack = profile_put_stack(
            sample.profile, &(struct stack_row){profile_stack(sample.profile, alone)->frame, stack, true});
    }
    add_churn(&sample, stack, RELEASE_MUNMAP, MIB, MIB);
    assert_findings(&sample, "allocator", "[['glibc']]");
}

TEST(glibc_thresholds_are_sized_from_the_releases)
{
    static const struct {
        enum release_call call;
        uint64_t size, extent;
        const char *expected;
    } cases[] = {
        {RELEASE_MUNMAP, MIB + 4096, MIB,
         "[['MALLOC_TRIM_THRESHOLD_=4194304 MALLOC_MMAP_THRESHOLD_=2097152']]"},
        {RELEASE_BRK, 2 * MIB, 100 * MIB,
         "[['MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=4194304']]"},
        {RELEASE_BRK, 80 * MIB, 80 * MIB,
         "[['MALLOC_TRIM_THRESHOLD_=134217728 MALLOC_MMAP_THRESHOLD_=33554432']]"},
        {RELEASE_MUNMAP, 31 * MIB, 31 * MIB,
         "[['MALLOC_TRIM_THRESHOLD_=67108864 MALLOC_MMAP_THRESHOLD_=33554432']]"},
        {RELEASE_MUNMAP, 32 * MIB, 32 * MIB, "[['MALLOC_TRIM_THRESHOLD_=67108864 MALLOC_MMAP_MAX_=0']]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();

        add_churn(&sample, sample_stack(&sample, LIBC, "free call", true), cases[i].call, cases[i].size,
                  cases[i].extent);
        assert_findings(&sample, "settings", cases[i].expected);
    }
}

TEST(a_release_counts_once_and_the_first_round_is_no_finding)
{
    AUTO_SAMPLE struct sample sample = scene_new();
    struct fault_row first_round = scene_fault(&sample, 50000);

    add_churn(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, MIB, MIB);

    struct fault_row later = *profile_fault(sample.profile, 1);
    later.bucket_ns += SECOND;
    profile_put_fault(sample.profile, &later);
    profile_put_fault(sample.profile, &first_round);
    assert_findings(&sample, "id,faults,release_calls,release_time_ns,release_gap_ns",
                    "[['allocator-churn',200000,100,1000000,7000000000]]");
}

TEST(advice_builds_on_what_the_process_has_set)
{
    static const struct {
        const char *object, *stack;
        enum release_call call;
        const char *has, *expected;
    } cases[] = {
        {LIBC, "free munmap", RELEASE_MUNMAP,
         "GLIBC_TUNABLES=glibc.malloc.perturb=1:glibc.malloc.trim_threshold=1",
         "GLIBC_TUNABLES=glibc.malloc.perturb=1:glibc.malloc.trim_threshold=4194304:"
         "glibc.malloc.mmap_threshold=2097152"},
        {"/bin/go", "runtime.sysUnusedOS madvise", RELEASE_MADVISE, "GODEBUG=gctrace=1,madvdontneed=1",
         "GODEBUG=gctrace=1,madvdontneed=0"},
        {"/bin/go", "runtime.sysUnusedOS madvise", RELEASE_MADVISE, "GODEBUG=madvdontneed=0", NULL},
        {"/bin/go", "runtime.sysUnusedOS madvise", RELEASE_MADVISE, "GODEBUG=$(reboot)",
         "GODEBUG=\"$GODEBUG,madvdontneed=0\""},
        {"/lib/libjvm.so", "os::uncommit_memory mmap", RELEASE_MMAP, "-XX:MaxHeapFreeRatio=30", NULL},
        {"/lib/libjvm.so", "os::uncommit_memory mmap", RELEASE_MMAP, "-XX:MaxHeapFreeRatio=100", NULL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SAMPLE struct sample sample = scene_new();

        profile_process(sample.profile, sample.process)->settings =
            profile_string(sample.profile, cases[i].has);
        add_churn(&sample, sample_stack(&sample, cases[i].object, cases[i].stack, true), cases[i].call, MIB,
                  MIB);

        AUTO(json_decref) json_t *answer = scene_answer(&sample);
        json_t *row = json_array_get(json_object_get(answer, "rows"), 0);
        ck_assert_pstr_eq(json_string_value(json_object_get(row, "settings")), cases[i].expected);
    }
}

TEST(the_saving_has_the_faults_and_the_releasing_calls)
{
    AUTO_SAMPLE struct sample sample = scene_new();

    add_churn(&sample, sample_stack(&sample, LIBC, "free munmap", true), RELEASE_MUNMAP, MIB, MIB);
    assert_findings(&sample, "time_ns,release_time_ns,saving_ns", "[[100000000,1000000,101000000]]");
}
