/* Drains the rings, hands each record to the part that reads it, and does what is due between records. */
#include "record/recorder.h"

#include "base/clock.h"
#include "model/loss_notes.h"
#include "record/backlog.h"
#include "record/calls.h"
#include "record/faults.h"
#include "record/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>

#define DRAIN_INTERVAL_US 100000
#define IDLE_INTERVAL_US 500000
#define TICKS_UNTIL_IDLE 3
#define TIMER_ACCURACY_US 10000
#define SLOWEST_OVERALL 1024
#define BYTES_BETWEEN_CHECKS 16384   /* of records */
#define LINGER_NS (50 * MILLISECOND) /* an exiting thread can still fault */
#define RUN_HOLD_NS (200 * MILLISECOND)
#define LEDGERS_SHARE 10 /* of --max-memory */
#define SWEEPS_BETWEEN_CHECKS 10

struct recorder {
    struct capture *capture;
    struct recorder_listener listener;
    struct live_profile *live;
    struct files *files;
    struct deferral *deferral;
    struct tasks *tasks;
    struct mappings *mappings;
    struct stacks *stacks;
    struct jvms *jvms;
    struct file_reads *file_reads;
    struct place_finder finder;
    struct residency residency;
    struct fault_reader faults;
    struct call_reader calls;
    struct backlog backlog;

    sd_event_source *ring_source, *timer;
    int64_t drained_ns; /* every record up to here has left the rings */
    int64_t read_ns;    /* and up to about here, the backlog too */
    size_t bytes_since_check;
    unsigned quiet_ticks; /* of the timer, with no record and no question */
    int64_t last_sweep_ns;
    uint64_t sweeps;
    uint64_t losses_seen[RECORD_LOSS_COUNT];
    int64_t losses_checked_ns;
    struct skipped_programs skipped; /* as of the last barrier */
    uint64_t folds, folded_faults;
};

static void visit_roots(void *context, root_visitor *visitor, void *state)
{
    struct recorder *recorder = context;

    tasks_visit_roots(recorder->tasks, visitor, state);
    file_reads_visit_roots(recorder->file_reads, visitor, state);
    recorder->listener.roots.visit(recorder->listener.roots.context, visitor, state);
}

static void fold(struct recorder *recorder)
{
    deferral_flush(recorder->deferral, DEFERRAL_FOR_FOLD, recorder->read_ns);
    recorder->listener.before_folding(recorder->listener.context);
    recorder->folded_faults = live_fold(recorder->live, (struct row_roots){visit_roots, recorder});
    recorder->folds++;
    files_forget_rows(recorder->files);
    stacks_forget_rows(recorder->stacks);
    recorder->listener.after_folding(recorder->listener.context);
    malloc_trim(0);
}

/* Returns true if it has made enough room. */
static bool fold_seconds(struct recorder *recorder)
{
    if (!live_has_seconds_to_fold(recorder->live))
        return false;
    recorder->listener.before_folding(recorder->listener.context);

    bool has_room = live_fold_seconds(recorder->live);
    recorder->listener.after_folding(recorder->listener.context);
    return has_room;
}

static void keep_within_memory(struct recorder *recorder)
{
    tasks_forget_ended(recorder->tasks, recorder->read_ns - LINGER_NS);
    if (deferral_needs_check(recorder->deferral, recorder->bytes_since_check))
        deferral_flush(recorder->deferral, DEFERRAL_FOR_MEMORY, recorder->read_ns);
    recorder->bytes_since_check = 0;
    if (live_is_full(recorder->live) && !fold_seconds(recorder))
        fold(recorder);
}

static void take_mapping(struct recorder *recorder, const struct mapping_record *record, uint32_t cpu)
{
    struct thread *thread = tasks_find(recorder->tasks, record->head.tid);

    mappings_take(recorder->mappings, thread, record, cpu);
    if (thread)
        residency_take_mapping(&recorder->residency, thread, record);
    if (thread && record->head.flags & MAPPING_EXEC)
        jvms_take_mapping(recorder->jvms, thread->process, record->start);
}

/* No cached frame outlasts the copy of code that it came from. */
static void take_runtime_code(struct recorder *recorder, const struct runtime_code_record *record,
                              size_t size)
{
    struct thread *thread = tasks_find(recorder->tasks, record->head.tid);
    size_t old_size = 0;
    const void *old = files_runtime_code(recorder->files, record->id, &old_size);

    if (thread && old && (old_size != size - sizeof(*record) || memcmp(old, record + 1, old_size) != 0))
        space_code_has_changed(&thread->process->space);
    if (files_take_runtime_code(recorder->files, record, size)) {
        capture_forget_sent_code(recorder->capture);
        stacks_forget_rows(recorder->stacks);
    }
}

static int read_record(void *context, const struct record *record, size_t size, uint32_t cpu, bool may_wait)
{
    struct recorder *recorder = context;
    struct tasks *tasks = recorder->tasks;

    if (recorder->bytes_since_check > BYTES_BETWEEN_CHECKS) {
        recorder->read_ns = (int64_t)record->time;
        keep_within_memory(recorder);
    }
    recorder->bytes_since_check += size;
    recorder->finder.may_wait = may_wait;
    switch (record->type) {
    case RECORD_RUN:
        return faults_take_run(&recorder->faults, tasks_find(tasks, record->tid), (const void *)record, cpu);
    case RECORD_FAULT:
    case RECORD_FAULT_WITH_STACK:
        return faults_take_start(&recorder->faults, tasks_find(tasks, record->tid), (const void *)record,
                                 cpu);
    case RECORD_FAULT_END:
        faults_take_end(&recorder->faults, tasks_find(tasks, record->tid), (const void *)record);
        break;
    case RECORD_CALL:
        return calls_take(&recorder->calls, tasks_find(tasks, record->tid), (const void *)record, size, cpu);
    case RECORD_MAPPING:
        take_mapping(recorder, (const void *)record, cpu);
        break;
    case RECORD_STACK_BYTES:
        stacks_take_bytes(recorder->stacks, record, size, cpu);
        break;
    case RECORD_KERNEL_STACK:
        stacks_take_kernel_frames(recorder->stacks, (const void *)record, cpu);
        break;
    case RECORD_RUNTIME_FRAMES:
        stacks_take_runtime_frames(recorder->stacks, (const void *)record, size, cpu);
        break;
    case RECORD_RUNTIME_CODE:
        take_runtime_code(recorder, (const void *)record, size);
        break;
    case RECORD_FILE:
    case RECORD_FILE_PAGES:
    case RECORD_SWAP_IN:
        file_reads_take(recorder->file_reads, tasks_find(tasks, record->tid), record);
        break;
    case RECORD_THREAD:
        residency_take_thread(&recorder->residency, (const void *)record);
        tasks_take_thread(tasks, (const void *)record);
        break;
    case RECORD_RENAME:
        tasks_take_rename(tasks, (const void *)record);
        break;
    case RECORD_SETTING:
        settings_take(recorder->live, tasks_find(tasks, record->tid), (const void *)record, size);
        break;
    case RECORD_EXIT:
        residency_take_exit(&recorder->residency, tasks_find(tasks, record->tid), (const void *)record);
        tasks_take_exit(tasks, (const void *)record);
        break;
    default:
        recorder->listener.foreign_record(recorder->listener.context, record, size, cpu);
    }
    return 0;
}

static void leave_idleness(struct recorder *recorder)
{
    if (recorder->quiet_ticks >= TICKS_UNTIL_IDLE)
        sd_event_source_set_time_relative(recorder->timer, DRAIN_INTERVAL_US);
    recorder->quiet_ticks = 0;
}

static void on_record(void *context, const struct record *record, size_t size, uint32_t cpu)
{
    struct recorder *recorder = context;

    if (recorder->quiet_ticks)
        leave_idleness(recorder);
    if (record->type == RECORD_FILE_BYTES) { /* It depends on no other record, so it never waits. */
        files_take_bytes(recorder->files, (const void *)record);
        return;
    }
    if (backlog_is_empty(&recorder->backlog) && read_record(recorder, record, size, cpu, true) != -EAGAIN)
        return;
    /* A program's file must be found while its process lives. */
    if (record->type == RECORD_MAPPING &&
        (record->flags & (MAPPING_FILE | MAPPING_EXEC | MAPPING_KNOWN_PATH)) == (MAPPING_FILE | MAPPING_EXEC))
        jvms_expect(recorder->jvms, recorder->tasks, files_mapped(recorder->files, (const void *)record),
                    (const void *)record);
    backlog_add(&recorder->backlog, record, size, cpu);
}

static void count_losses(struct recorder *recorder, int64_t now_ns)
{
    struct span span = {recorder_unix_ns(recorder, recorder->losses_checked_ns),
                        recorder_unix_ns(recorder, now_ns)};

    for (int kind = 0; kind < RECORD_LOSS_COUNT; kind++) {
        uint64_t lost = capture_lost(recorder->capture, kind) - recorder->losses_seen[kind];

        if (lost)
            profile_put_loss(live_rows(recorder->live),
                             &(struct loss_row){live_bucket_ns(span.last_ns), kind, span, lost});
        recorder->losses_seen[kind] += lost;
    }
    recorder->losses_checked_ns = now_ns;
}

static void drain(struct recorder *recorder)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (rings_drain(capture_rings(recorder->capture), now, on_record, recorder))
        recorder->drained_ns = now;
    if (backlog_is_empty(&recorder->backlog))
        recorder->read_ns = recorder->drained_ns;
    count_losses(recorder, clock_ns(CLOCK_MONOTONIC));
}

static void replay_backlog(struct recorder *recorder, size_t most)
{
    backlog_replay(&recorder->backlog, most);
    if (backlog_is_empty(&recorder->backlog))
        recorder->read_ns = recorder->drained_ns;
}

static void on_answers(void *context)
{
    struct recorder *recorder = context;

    jvms_take_answers(recorder->jvms);
    replay_backlog(recorder, SIZE_MAX);
    keep_within_memory(recorder); /* Names take room too. */
    recorder->listener.progressed(recorder->listener.context);
}

static int on_wakeup(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    struct recorder *recorder = context;

    drain(recorder);
    recorder->listener.drained(recorder->listener.context);
    return 0;
}

/* Once a second. */
static void sweep(struct recorder *recorder)
{
    int64_t old_offset_ns = live_unix_ns(recorder->live, 0), offset_ns = live_set_clock(recorder->live);

    capture_set_wall_clock(recorder->capture, offset_ns);
    /* After the wall clock has stepped back, a held run would look newer than all that follow. */
    tasks_close_runs(recorder->tasks,
                     recorder->read_ns +
                         (offset_ns < old_offset_ns ? old_offset_ns - offset_ns : -RUN_HOLD_NS));
    if (++recorder->sweeps % SWEEPS_BETWEEN_CHECKS == 0)
        tasks_find_missed_exits(recorder->tasks, recorder->read_ns);
    censuses_sweep(&recorder->residency.taker, recorder->read_ns, backlog_is_empty(&recorder->backlog));
    deferral_flush(recorder->deferral, DEFERRAL_FOR_MEMORY, recorder->read_ns);
    keep_within_memory(recorder);
    live_flush(recorder->live);
    jvms_forget_ended(recorder->jvms, recorder->tasks, recorder->read_ns);
    files_watch_workers(recorder->files);
    /* The backlog's records may map files that look unused. */
    if (recorder->drained_ns - recorder->read_ns <= SECOND / 2 &&
        (tasks_mappings_have_changed(recorder->tasks) || files_need_sweep(recorder->files))) {
        tasks_mark_files(recorder->tasks, recorder->files);
        files_sweep(recorder->files);
    }
}

static int on_timer(sd_event_source *source, UNUSED uint64_t due, void *context)
{
    struct recorder *recorder = context;
    bool is_busy = live_is_followed(recorder->live);

    on_wakeup(NULL, -1, 0, recorder);
    on_answers(recorder);
    if (recorder->drained_ns - recorder->last_sweep_ns >= SECOND) {
        recorder->last_sweep_ns = recorder->drained_ns;
        sweep(recorder);
    }
    if (is_busy)
        tasks_close_runs(recorder->tasks, recorder->read_ns - RUN_HOLD_NS);
    is_busy |= !backlog_is_empty(&recorder->backlog);
    recorder->quiet_ticks = is_busy ? 0 : MIN(recorder->quiet_ticks + 1, TICKS_UNTIL_IDLE);
    sd_event_source_set_time_relative(source, recorder->quiet_ticks < TICKS_UNTIL_IDLE ? DRAIN_INTERVAL_US
                                                                                       : IDLE_INTERVAL_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* Folding holds two profiles and their weights for a moment, maybe beside a full backlog. Nothing is deferred
 * then. */
static int make_parts(struct recorder *recorder, sd_event *event, struct helper *helper, size_t max_memory)
{
    const struct capture_settings *settings = capture_settings(recorder->capture);
    uint32_t cpu_count = capture_cpu_count(recorder->capture);

    struct ledgers *ledgers = recorder->residency.ledgers =
        ledgers_new(max_memory / LEDGERS_SHARE, cpu_count);
    max_memory -= max_memory / LEDGERS_SHARE;
    if (!ledgers ||
        live_profile_new(max_memory / 7 * 2, MIN(SLOWEST_OVERALL, max_memory >> 15), &recorder->live) < 0 ||
        deferral_new(max_memory / 7, &recorder->deferral) < 0 ||
        tasks_new(settings, recorder->live, recorder->deferral, &recorder->tasks) < 0)
        return -ENOMEM;
    int r =
        files_new(event, helper, (struct files_host){live_profile_slot(recorder->live), on_answers, recorder},
                  &recorder->files);
    if (r < 0)
        return r;
    if (jvms_new(recorder->capture, recorder->files, recorder->live, &recorder->jvms) < 0)
        return -ENOMEM;
    recorder->finder =
        (struct place_finder){recorder->live, recorder->files, recorder->capture, recorder->jvms, true};
    if (mappings_new(recorder->live, recorder->files, cpu_count, &recorder->mappings) < 0 ||
        stacks_new(&recorder->finder, cpu_count, &recorder->stacks) < 0)
        return -ENOMEM;
    recorder->residency = (struct residency){
        settings, recorder->files, ledgers, {.live = recorder->live, .tasks = recorder->tasks}};
    if (file_reads_new(
            (struct file_reads_host){recorder->capture, recorder->live, recorder->tasks, recorder->files},
            max_memory, &recorder->file_reads) < 0)
        return -ENOMEM;
    recorder->faults = (struct fault_reader){
        settings,         &recorder->finder,    recorder->tasks,      recorder->mappings,
        recorder->stacks, &recorder->residency, recorder->file_reads, {0}};
    recorder->calls = (struct call_reader){settings,         recorder->live,       recorder->tasks,
                                           recorder->stacks, &recorder->residency, 0};
    recorder->backlog =
        (struct backlog){.read = read_record, .context = recorder, .max_bytes = MAX(max_memory / 5, 1 << 20)};
    return 0;
}

int recorder_new(sd_event *event, struct capture *capture, struct helper *helper, size_t max_memory,
                 struct recorder_listener listener, struct recorder **out)
{
    AUTO(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));

    if (!recorder)
        return -ENOMEM;
    recorder->capture = capture;
    recorder->listener = listener;
    recorder->losses_checked_ns = clock_ns(CLOCK_MONOTONIC);

    int r = make_parts(recorder, event, helper, max_memory);
    if (r >= 0)
        r = sd_event_add_io(event, &recorder->ring_source, rings_fd(capture_rings(capture)), EPOLLIN,
                            on_wakeup, recorder);
    if (r >= 0)
        r = sd_event_add_time_relative(event, &recorder->timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY_US,
                                       on_timer, recorder);
    if (r < 0)
        return r;
    *out = TAKE(recorder);
    return 0;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    sd_event_source_disable_unref(recorder->ring_source);
    sd_event_source_disable_unref(recorder->timer);
    if (recorder->live)
        live_follow(recorder->live, NULL);
    tasks_free(recorder->tasks);
    ledgers_free(recorder->residency.ledgers);
    deferral_free(recorder->deferral);
    mappings_free(recorder->mappings);
    stacks_free(recorder->stacks);
    file_reads_free(recorder->file_reads);
    jvms_free(recorder->jvms);
    files_free(recorder->files);
    live_profile_free(recorder->live);
    backlog_release(&recorder->backlog);
    free(recorder);
}

struct profile *recorder_profile(struct recorder *recorder)
{
    return live_rows(recorder->live);
}

struct files *recorder_files(struct recorder *recorder)
{
    return recorder->files;
}

uint32_t recorder_thread_row(struct recorder *recorder, uint32_t tid)
{
    struct thread *thread = tasks_find(recorder->tasks, tid);

    return thread ? thread_profile_row(recorder->tasks, thread) : 0;
}

int64_t recorder_unix_ns(const struct recorder *recorder, uint64_t record_time)
{
    return live_unix_ns(recorder->live, record_time);
}

int64_t recorder_bucket_ns(int64_t unix_ns)
{
    return live_bucket_ns(unix_ns);
}

void recorder_set_budget(struct recorder *recorder, double percent)
{
    deferral_set_budget(recorder->deferral, percent);
    recorder->residency.taker.has_budget = percent > 0;
    recorder_set_scarcity(recorder, 1);
}

void recorder_set_scarcity(struct recorder *recorder, double scarcity)
{
    deferral_set_scarcity(recorder->deferral, scarcity);
    recorder->residency.taker.scarcity = scarcity;
}

void recorder_follow(struct recorder *recorder, bool on)
{
    capture_set_followed(recorder->capture, on);
    if (on)
        deferral_flush(recorder->deferral, DEFERRAL_FOR_FOLD, recorder->read_ns);
    live_follow(recorder->live, on ? &recorder->listener.follower : NULL);
}

struct barrier recorder_barrier(struct recorder *recorder)
{
    struct barrier barrier = {.time_ns = clock_ns(CLOCK_MONOTONIC)};

    leave_idleness(recorder);
    drain(recorder);
    recorder->skipped = capture_skipped_programs(recorder->capture);
    return barrier;
}

bool recorder_reached(struct recorder *recorder, struct barrier *barrier, bool now)
{
    if (now && !barrier->counted)
        replay_backlog(recorder, 0);

    const struct record *waiting = backlog_first(&recorder->backlog);
    struct worker_counts names = files_worker_counts(recorder->files, NAME_WORKER);
    if (!barrier->counted) {
        if (!now && (recorder->drained_ns < barrier->time_ns ||
                     (waiting && (int64_t)waiting->time <= barrier->time_ns)))
            return false;
        barrier->counted = true;
        barrier->names_asked = names.asked;
        files_seek_late_names(recorder->files);
    }
    return names.answered >= barrier->names_asked && !files_are_seeking_late_names(recorder->files);
}

void recorder_restart_recent_slowest(struct recorder *recorder, size_t capacity)
{
    live_restart_recent_slowest(recorder->live, capacity);
}

void recorder_flush(struct recorder *recorder)
{
    tasks_close_runs(recorder->tasks, recorder->read_ns - RUN_HOLD_NS);
    tasks_forget_ended(recorder->tasks, recorder->read_ns - LINGER_NS);
    deferral_flush(recorder->deferral, DEFERRAL_FOR_READER, recorder->read_ns);
}

void recorder_take_censuses(struct recorder *recorder)
{
    censuses_take_all(&recorder->residency.taker, clock_ns(CLOCK_MONOTONIC));
}

void recorder_finish_profile(struct recorder *recorder)
{
    struct profile *profile = live_rows(recorder->live);
    struct capture_doubts doubts = capture_doubts(recorder->capture);
    uint64_t lost_details = doubts.lost_details + recorder->faults.counts.late_details;

    live_follow(recorder->live, NULL);
    tasks_close_all(recorder->tasks);
    deferral_flush(recorder->deferral, DEFERRAL_FOR_ANSWER, recorder->read_ns);
    tasks_export_slowest(recorder->tasks);
    live_finish(recorder->live, capture_level(recorder->capture));
    file_reads_finish(recorder->file_reads);
    if (doubts.lost_threads)
        profile_add_note(profile, "%" PRIu64 " " LOST_THREADS_NOTE, doubts.lost_threads);
    if (lost_details)
        profile_add_note(profile, "%" PRIu64 " " LOST_DETAILS_NOTE, lost_details);
    if (recorder->skipped.calls || recorder->skipped.waits)
        profile_add_note(profile,
                         "some releases, origins or waits may be missing: the kernel skipped hooks that "
                         "were preempted; 'faultctl status' counts them");
}

struct recorder_counts recorder_counts(const struct recorder *recorder)
{
    const struct fault_counts *counts = &recorder->faults.counts;

    return (struct recorder_counts){
        .faults = counts->faults,
        .skipped_faults = counts->skipped_faults,
        .untraced = recorder->calls.untraced,
        .complete_stacks = counts->complete_stacks,
        .partial_stacks = counts->partial_stacks,
        .missing_stacks = counts->missing_stacks,
        .folds = recorder->folds,
        .folded_faults = recorder->folded_faults,
        .processes = tasks_process_count(recorder->tasks),
    };
}
