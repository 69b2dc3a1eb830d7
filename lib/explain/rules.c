/* Every finding but allocator-churn in words: what happened, the fix, and its price. */
#include "finding.h"
#include "model/words.h"

static const char *mapping_name(const struct diagnosis *d)
{
    return profile_text(d->profile, d->finding->site.mapping) ?: "an unknown mapping";
}

static bool is_sequential(const struct finding *finding)
{
    return finding->sequential >= finding->faults / 2;
}

static void diagnose_fork_cow(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It writes to pages that fork() left write-protected, above all in %s: %s copied.",
                  mapping_name(d), human_bytes(d->finding->bytes).text);
    buffer_printf(
        &d->advice,
        "If the child only runs another program, use posix_spawn() or vfork(), which share no pages. "
        "Otherwise mark memory that it does not need with madvise(MADV_DONTFORK), fork less often "
        "or when writes are few, and keep counters and other written data apart from what is only read.");
    buffer_printf(&d->tradeoff, "posix_spawn() runs none of your code before exec. A child that touches "
                                "MADV_DONTFORK memory crashes, and rarer snapshots are staler.");
}

static void diagnose_first_touch(struct diagnosis *d)
{
    const struct finding *finding = d->finding;

    buffer_printf(&d->summary,
                  "It touches %s of new memory one page at a time, above all in %s; %.0f%% of the "
                  "faults are next to the one before.",
                  human_bytes(finding->bytes).text, mapping_name(d),
                  100 * finding->sequential / finding->faults);
    buffer_printf(&d->advice,
                  "%s with MAP_POPULATE or madvise(MADV_POPULATE_WRITE), or take huge pages with "
                  "madvise(MADV_HUGEPAGE).",
                  is_sequential(finding) ? "Populate the memory in one call"
                                         : "If most of the region ends up used, populate it in one call");
    if (finding->from_malloc > finding->faults / 2) {
        buffer_printf(&d->advice,
                      " For large blocks from malloc, glibc 2.35 and later can ask for huge pages "
                      "itself, where transparent_hugepage/enabled is madvise.");
        buffer_printf(&d->settings, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
    }
    buffer_printf(&d->tradeoff, "The pages still have to be zeroed, and become resident even if never used. "
                                "Populating stalls one call; a huge page can stall on compaction.");
}

static void diagnose_cold_file(struct diagnosis *d)
{
    bool sequential = is_sequential(d->finding);

    buffer_printf(&d->summary,
                  "It waits for file pages that are not in the page cache, above all of %s: %s read.",
                  mapping_name(d), human_bytes(d->finding->bytes).text);
    buffer_printf(
        &d->advice,
        "Read ahead of need with madvise(MADV_WILLNEED), MAP_POPULATE or readahead(), or read the file "
        "once before the program starts. %s",
        sequential ? "It reads in order, so use MADV_SEQUENTIAL and not MADV_RANDOM."
                   : "`faultctl pages` lists the pages that it needs, in order.");
    buffer_printf(&d->tradeoff, "I/O up front, and page cache for pages that may never be used.");
}

/* Returns whether the process has a memory limit. */
static bool describe_pressure(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const struct profile *profile = d->profile;
    uint64_t limit =
        profile_usage(profile, profile_find(profile, TABLE_USAGE, &finding->process))->memory_limit;

    if (finding->refaults > finding->faults / 2)
        buffer_printf(&d->summary, " It had released most of them itself, with %s, %s earlier on average.",
                      release_word(profile_release(profile, finding->site.release)->call) ?: "a system call",
                      human_duration(finding->release_gap_ns / finding->refaults).text);
    if (limit)
        buffer_printf(&d->summary, " Its cgroup, %s, is limited to %s.",
                      profile_text(profile, finding->cgroup) ?: "whose name is not known",
                      human_bytes((double)limit).text);
    else
        buffer_printf(&d->summary, " No cgroup memory limit was seen.");
    return limit != 0;
}

static void advise_more_memory(struct diagnosis *d)
{
    if (describe_pressure(d))
        buffer_printf(&d->advice, "Raise the cgroup's memory.max and memory.high (systemd: MemoryMax, "
                                  "MemoryHigh) until the working set fits");
    else
        buffer_printf(&d->advice, "Add memory, or protect the process's with its cgroup's memory.low "
                                  "(systemd: MemoryLow)");
    buffer_printf(&d->advice, ", or shrink the working set. mlock() keeps the hottest pages in memory.");
    if (d->finding->refaults > d->finding->faults / 2)
        buffer_printf(&d->advice, " First, stop releasing pages that are needed again.");
    buffer_printf(&d->tradeoff, "That memory is taken from the rest of the host.");
}

static void diagnose_thrashing(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It reads file pages that it had in memory before, above all of %s: %s read again.",
                  mapping_name(d), human_bytes(d->finding->bytes).text);
    advise_more_memory(d);
}

static void diagnose_swap(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It needs pages that were swapped out, above all in %s; %s of the faults had to "
                  "read from swap.",
                  mapping_name(d), human_count(whole(d->finding->major)).text);
    advise_more_memory(d);
    buffer_printf(&d->advice,
                  " Writing 0 to the cgroup's memory.swap.max (systemd: MemorySwapMax) forbids swap.");
    buffer_printf(&d->tradeoff, " Without swap, a shortage evicts file pages and then ends in an OOM kill.");
}

static void diagnose_hugepage_stall(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Its faults, above all in %s, stop to compact or reclaim memory for a huge page.",
                  mapping_name(d));
    buffer_printf(&d->advice,
                  "Opt this memory out with madvise(MADV_NOHUGEPAGE), or have the kernel fall back "
                  "to small pages and compact in the background.");
    buffer_printf(&d->settings, "echo defer > /sys/kernel/mm/transparent_hugepage/defrag");
    buffer_printf(&d->tradeoff,
                  "Fewer huge pages, so more faults and TLB misses until khugepaged catches up. "
                  "The setting holds for the whole host.");
}

static void diagnose_lock_wait(struct diagnosis *d)
{
    const char *holder = profile_text(d->profile, d->finding->lock_holder);

    buffer_printf(&d->summary, "Its faults wait for the process's mapping lock.");
    if (holder)
        buffer_printf(&d->summary, " In the longest wait with a known holder, a thread held it in %s.",
                      holder);
    buffer_printf(
        &d->advice,
        "Make fewer or smaller %s calls while other threads fault: reuse mappings, and touch memory "
        "before it is needed. `faultctl slow` shows each wait's holder. From Linux 6.4, per-mapping "
        "locks spare most faults on other mappings.",
        holder ?: "mmap, munmap, mprotect and fork");
    buffer_printf(&d->tradeoff, "Mappings that are kept or touched early stay resident.");
}

static void diagnose_dirty_writeback(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "It writes through a shared mapping of %s, where each clean page faults, and again after "
                  "every writeback; %s of the faults were held up by writeback.",
                  mapping_name(d), human_count(whole(d->finding->throttled)).text);
    buffer_printf(&d->advice, "%s Write with pwrite() instead, or keep data that need not last on tmpfs.",
                  d->finding->throttled
                      ? "Pages are dirtied faster than the device takes them: raise vm.dirty_bytes or "
                        "vm.dirty_ratio to absorb bursts, or use a faster device."
                      : "Call msync() and fsync() less often, and raise vm.dirty_expire_centisecs.");
    buffer_printf(&d->tradeoff,
                  "More unwritten data is lost in a crash, and a sync takes longer. The settings "
                  "hold for the whole host; pwrite() costs a copy.");
}

static void diagnose_userfaultfd(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Its faults, above all in %s, wait for a userfaultfd handler: %s each on average.",
                  mapping_name(d), human_duration(d->finding->time_ns / d->finding->faults).text);
    buffer_printf(
        &d->advice, "%s, and keep the handler off slow I/O and on a free CPU.",
        is_sequential(d->finding)
            ? "The faults come in order, so have the handler resolve many pages with each UFFDIO_COPY"
            : "Have the handler supply the working set ahead of need (`faultctl pages` lists it)");
    buffer_printf(&d->tradeoff, "Pages that are never used are fetched and stay resident.");
}

static void diagnose_numa(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Automatic NUMA balancing keeps making its pages fault, above all in %s, to learn "
                  "which node uses them.",
                  mapping_name(d));
    buffer_printf(&d->advice, "Bind the process and its memory to a node with numactl --cpunodebind and "
                              "--membind, which exempts it, or turn balancing off.");
    buffer_printf(&d->settings, "sysctl kernel.numa_balancing=0");
    buffer_printf(&d->tradeoff,
                  "Pages no longer follow the threads that use them, so remote accesses can grow. "
                  "The setting holds for the whole host.");
}

void describe_runs(struct diagnosis *d, const struct subject *subject)
{
    if (subject->has_more_runs)
        buffer_printf(&d->summary, " This adds up many runs of the program.");
    else if (subject->runs)
        buffer_printf(&d->summary, " This adds up %s short runs of the program.",
                      human_count(subject->runs).text);
}

const struct rule *rule_of(enum finding_id id)
{
    static const struct rule rules[FINDING_COUNT] = {
        [FINDING_CHURN] = {"allocator-churn", 100, false, diagnose_churn},
        [FINDING_FORK_COW] = {"fork-cow", 500, false, diagnose_fork_cow},
        [FINDING_FIRST_TOUCH] = {"first-touch", 4000, true, diagnose_first_touch},
        [FINDING_COLD_FILE] = {"cold-file", 8, true, diagnose_cold_file},
        [FINDING_THRASHING] = {"thrashing", 8, false, diagnose_thrashing},
        [FINDING_SWAP] = {"swap", 8, false, diagnose_swap},
        [FINDING_HUGEPAGE_STALL] = {"hugepage-stall", 1, true, diagnose_hugepage_stall},
        [FINDING_LOCK_WAIT] = {"lock-wait", 1, false, diagnose_lock_wait},
        [FINDING_DIRTY_WRITEBACK] = {"dirty-writeback", 500, false, diagnose_dirty_writeback},
        [FINDING_USERFAULTFD] = {"userfaultfd", 1, true, diagnose_userfaultfd},
        [FINDING_NUMA] = {"numa-balancing", 100, false, diagnose_numa},
    };

    return &rules[id];
}
