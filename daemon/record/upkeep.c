/* What the recorder does between records: losses, the clock, the memory cap and forgetting. */
#include "record/samples.h"
#include "record/stacks.h"

#include "live/fold.h"

#include <inttypes.h>
#include <malloc.h>

#define RECENT_FOLD_NS (30 * SECOND)
#define LINGER_NS (200 * MILLISECOND)
#define SWEEPS_BETWEEN_CHECKS 10

/* Within one tick the coarse clocks differ by exactly the kernel's offset, so every run of faultd agrees. */
void recorder_set_clock(struct recorder *recorder)
{
    int64_t tick = 0;

    do {
        tick = clock_ns(CLOCK_MONOTONIC_COARSE);
        recorder->clock_offset_ns = clock_ns(CLOCK_REALTIME_COARSE) - tick;
    } while (clock_ns(CLOCK_MONOTONIC_COARSE) != tick);
}

void recorder_count_losses(struct recorder *recorder, int64_t now_ns)
{
    struct span span = {recorder_unix_ns(recorder, recorder->losses_checked_ns),
                        recorder_unix_ns(recorder, now_ns)};

    for (int kind = 0; kind < RECORD_LOSS_COUNT; kind++) {
        uint64_t lost = capture_lost(recorder->capture, kind) - recorder->losses_seen[kind];

        if (lost)
            profile_put_loss(recorder->profile,
                             &(struct loss_row){recorder_bucket_ns(span.last_ns), kind, span, lost});
        recorder->losses_seen[kind] += lost;
    }
    recorder->losses_checked_ns = now_ns;
}

static void visit_process(struct process *process, root_visitor *visitor, void *state)
{
    visitor(state, TABLE_PROCESSES, &process->row);
    RANGES_FOREACH (&process->pieces, struct piece, piece) {
        piece->row = 0;
        visitor(state, TABLE_STACKS, &piece->origin);
    }
    RANGES_FOREACH (&process->released, struct released, released)
        visitor(state, TABLE_RELEASES, &released->row);
    slowest_visit(&process->slowest, visitor, state);
}

/* Caches are emptied on the way. */
static void visit_roots(void *context, root_visitor *visitor, void *state)
{
    struct recorder *recorder = context;
    struct process *process = NULL;

    LIST_FOREACH (process, &recorder->all_processes, link)
        visit_process(process, visitor, state);
    TABLE_FOREACH (recorder->threads, row) {
        struct thread *thread = thread_in_row(recorder, row);

        thread->row = thread->last_fault_row = thread->last_code_version = 0;
        visitor(state, TABLE_STACKS, &thread->call_stack);
        if (thread->open.single.fault.count)
            visit_fault_row(&thread->open.single.fault, visitor, state);
    }
    samples_visit(recorder->samples, visitor, state);
    slowest_visit(&recorder->slowest, visitor, state);
    slowest_visit(&recorder->recent_slowest, visitor, state);
    recorder->listener.roots.visit(recorder->listener.roots.context, visitor, state);
}

static void fold(struct recorder *recorder)
{
    struct fold fold = {
        .target_bytes = recorder->profile_limit / 2,
        .target_pages = recorder->max_pages / 4,
        .now_ns = clock_ns(CLOCK_REALTIME),
        .roots = {visit_roots, recorder},
        .is_urgent = recorder->read_ns - recorder->folded_ns < RECENT_FOLD_NS,
    };

    processes_sweep(recorder, recorder->read_ns - LINGER_NS);
    close_skipped_faults(recorder, recorder->read_ns - LINGER_NS);
    recorder->listener.before_folding(recorder->listener.context);
    profile_fold(&recorder->profile, &fold);
    files_forget_rows(recorder->files);
    stacks_forget_rows(recorder->stacks);
    if (recorder->listener.after_folding)
        recorder->listener.after_folding(recorder->listener.context);
    malloc_trim(0);

    /* What live processes hold cannot be folded; do not try again at once. */
    recorder->fold_at_bytes = MAX(recorder->profile_limit, profile_bytes(recorder->profile) / 4 * 5);
    recorder->folded_ns = recorder->read_ns;
    recorder->counts.folds++;
    recorder->counts.folded_faults = 0;
    PROFILE_FOREACH (recorder->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(recorder->profile, id);

        if ((fault->flags & (FAULT_OTHER | FAULT_UNTRACED)) == FAULT_OTHER)
            recorder->counts.folded_faults += fault->count;
    }
}

void recorder_fold_if_full(struct recorder *recorder)
{
    if (profile_bytes(recorder->profile) > recorder->fold_at_bytes)
        fold(recorder);
}

static void sweep_files(struct recorder *recorder)
{
    struct process *process = NULL;

    LIST_FOREACH (process, &recorder->all_processes, link)
        RANGES_FOREACH (&process->pieces, struct piece, piece)
            file_mark(recorder->files, piece->file);
    TABLE_FOREACH (recorder->threads, row)
        if (thread_in_row(recorder, row)->open.single.fault.count)
            file_mark(recorder->files, thread_in_row(recorder, row)->open.file);
    files_sweep(recorder->files);
}

static struct sampling_mark sampling_mark(const struct recorder *recorder)
{
    return (struct sampling_mark){clock_ns(CLOCK_MONOTONIC), recorder->counts.faults,
                                  recorder->counts.skipped_faults, capture_detail_ns(recorder->capture)};
}

struct recent_sampling recorder_recent_sampling(const struct recorder *recorder)
{
    const struct sampling_mark *then = recorder->marks, now = sampling_mark(recorder);

    while (!then->time_ns && then < &recorder->marks[SAMPLING_SWEEPS - 1])
        then++;
    double faults = (double)(now.faults - then->faults);
    return (struct recent_sampling){
        faults > 0 ? 1 - MIN((double)(now.skipped_faults - then->skipped_faults) / faults, 1) : -1,
        100 * (double)(now.detail_ns - then->detail_ns) / (double)(now.time_ns - then->time_ns + 1)};
}

void recorder_sweep(struct recorder *recorder, int64_t now_ns)
{
    memmove(recorder->marks, recorder->marks + 1, sizeof(recorder->marks) - sizeof(*recorder->marks));
    recorder->marks[SAMPLING_SWEEPS - 1] = sampling_mark(recorder);
    close_skipped_faults(recorder, recorder->read_ns - LINGER_NS);
    recorder_set_clock(recorder);
    flush_unlisted_pages(recorder);
    files_watch_workers(recorder->files);
    capture_repair_skips(recorder->capture);
    if (++recorder->sweeps % SWEEPS_BETWEEN_CHECKS == 0)
        processes_find_missed_exits(recorder, now_ns);
    processes_sweep(recorder, recorder->read_ns - LINGER_NS);
    if (now_ns - recorder->read_ns > SECOND / 2) /* The backlog's records may map files that look unused. */
        return;
    bool changed = recorder->mappings_changed;
    recorder->mappings_changed = false;
    if (changed || files_need_sweep(recorder->files))
        sweep_files(recorder);
}

static void put_source(struct recorder *recorder)
{
    struct source_row source = {
        .name = profile_string(recorder->profile, "faultd"),
        .host = profile_string(recorder->profile, recorder->host_name),
        .began_ns = recorder->began_ns,
        .ended_ns = clock_ns(CLOCK_REALTIME),
        .page_size = page_size(),
        .clock = SOURCE_CLOCK_UNIX,
        .capture = capture_level(recorder->capture),
    };

    profile_put_source(recorder->profile, &source);
}

void recorder_restart_recent_slowest(struct recorder *recorder, size_t capacity)
{
    buffer_clear(&recorder->recent_slowest.faults);
    recorder->recent_slowest =
        (struct slowest){.faults = recorder->recent_slowest.faults, .capacity = capacity};
}

void recorder_finish_profile(struct recorder *recorder)
{
    struct process *process = NULL;

    recorder->following = false;
    TABLE_FOREACH (recorder->threads, row)
        thread_close_fault(recorder, thread_in_row(recorder, row));
    LIST_FOREACH (process, &recorder->all_processes, link) {
        slowest_export(&process->slowest, recorder->profile);
        if (!process->ended_ns)
            process_note_cpu(recorder, process, process_cpu_ns(process));
    }
    slowest_export(&recorder->slowest, recorder->profile);
    slowest_export(&recorder->recent_slowest, recorder->profile);
    flush_unlisted_pages(recorder);
    put_source(recorder);

    uint64_t lost_threads = capture_lost_threads(recorder->capture);
    if (lost_threads)
        profile_add_note(recorder->profile,
                         "%" PRIu64
                         " threads may be missing: the kernel had no memory to mark them as watched",
                         lost_threads);
    if (profile_error(recorder->profile))
        profile_add_note(recorder->profile, "faults may be missing: faultd ran out of memory");
}
