/* Decides when to save, and holds what is not saved yet. */
#include "history/state.h"

#include "base/clock.h"
#include "history/directory.h"
#include "history/shrink.h"
#include "log.h"
#include "symbols/held_names.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

/*
 * A fault is with the writer within their sum, which leaves the disk 2 of the promised 10 seconds. Much of a
 * save's cost is its fork, whatever it holds, so they are as far apart as that allows.
 */
#define SAVE_INTERVAL_NS (6 * SECOND)
#define COUNTING_PATIENCE_NS (2 * SECOND)

#define NAMING_PATIENCE_NS SECOND /* later names go with the next save */
#define IDLE_SAVE_INTERVAL_NS MINUTE
#define OPENING_PATIENCE_NS (5 * SECOND)
#define LAST_NAMES_PATIENCE_NS (10 * SECOND)
#define STOPPING_PATIENCE_NS (30 * SECOND)

DEFINE_AUTO(struct history *, history_free)

size_t history_recorder_memory(const struct options *options)
{
    return options->max_memory - (options->state_dir ? options->max_memory / UNSAVED_SHARE * 2 : 0);
}

void history_refuse(struct history *history, int error)
{
    history_set_trouble(history, "save to", error);
    history->is_refused = true;
    history->opening_until_ns = 0;
    profile_free(TAKE(history->saving.profile));
    profile_free(TAKE(history->pending.profile));
    changes_release(&history->changes);
}

static void save_soon(struct history *history)
{
    history->is_urgent = true;
    history->due_ns = 0;
}

static int on_deletion(UNUSED sd_event_source *source, UNUSED const struct inotify_event *event,
                       void *history)
{
    save_soon(history); /* The writer finds out whether it was the store. */
    return 0;
}

/* If this fails, a deletion is found by the next save that is due anyway. */
static void watch_for_deletions(struct history *history)
{
    int r = sd_event_add_inotify_fd(history->event, &history->deletions, history->directory,
                                    IN_DELETE | IN_MOVE, on_deletion, history);

    if (r < 0)
        log_errno(LOG_DEBUG, r, "cannot watch %s for deletions: %m", history->options->state_dir);
}

bool history_remake_directory(struct history *history)
{
    struct error error;
    struct stat status;
    int directory = -1;

    if (fstat(history->directory, &status) < 0 || status.st_nlink > 0)
        return false;
    if (state_directory_open(history->options->state_dir, &directory, &error) < 0) {
        log_message(LOG_WARNING, "%s", error.text);
        return false;
    }
    close(history->directory);
    history->directory = directory;
    save_soon(history);
    return true;
}

void history_take_back_save(struct history *history)
{
    if (profile_copy(history->pending.profile, history->saving.profile, NULL) < 0) {
        history_refuse(history, -ENOMEM);
        return;
    }
    history->pending.cover.first_ns = history->saving.cover.first_ns;
    history->pending.began_boot_ns = history->saving.began_boot_ns;
    history->pending.details_from_ns = history->saving.details_from_ns;
    profile_free(TAKE(history->saving.profile));
    save_soon(history);
}

int history_new(sd_event *event, const struct options *options, struct recorder *recorder, struct kvm *kvm,
                struct history **out, struct error *error)
{
    if (!options->state_dir)
        return 0;
    AUTO(history_free) struct history *history = malloc(sizeof(*history));
    int64_t now_ns = clock_ns(CLOCK_REALTIME);

    if (!history)
        return error_set(error, -ENOMEM, "cannot set up history: out of memory");
    *history = (struct history){
        .event = event,
        .options = options,
        .recorder = recorder,
        .kvm = kvm,
        .directory = -1,
        .run = now_ns,
        .pending = {.cover.first_ns = now_ns, .began_boot_ns = clock_ns(CLOCK_BOOTTIME), .number = 1},
        .opening_until_ns = clock_ns(CLOCK_MONOTONIC) + OPENING_PATIENCE_NS,
    };
    history->whole_run = history->unfolded = history->pending;

    void *shared = mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    history->needs_verifying = shared == MAP_FAILED ? NULL : shared;
    if (!history->needs_verifying || profile_new(&history->pending.profile) < 0)
        return error_set(error, -ENOMEM, "cannot set up history: out of memory");
    *history->needs_verifying = true;

    int r = state_directory_open(options->state_dir, &history->directory, error);
    if (r == -ENOSPC || r == -EDQUOT || r == -EROFS)
        history_refuse(history, r);
    else if (r < 0)
        return r;
    else
        watch_for_deletions(history);
    recorder_restart_recent_slowest(recorder, SLOWEST_A_SAVE);
    *out = TAKE(history);
    return 0;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    sd_event_source_disable_unref(history->deletions);
    child_free(history->writer);
    child_free(history->compactor);
    profile_free(history->saving.profile);
    profile_free(history->pending.profile);
    changes_release(&history->changes);
    if (history->needs_verifying)
        munmap((void *)history->needs_verifying, sizeof(bool));
    close_at_exit(&history->directory);
    free(history);
}

static int take_changes(struct history *history)
{
    extend_save(&history->pending, clock_ns(CLOCK_REALTIME));

    int r = changes_take(&history->changes, recorder_profile(history->recorder), history->pending.profile,
                         history->pending.cover.last_ns);
    if (r < 0)
        history_refuse(history, r);
    return r;
}

/* Every event before `counted_ns` is in the pending save. */
static void hand_over(struct history *history, int64_t counted_ns, bool is_last)
{
    struct save next = {
        .cover.first_ns = history->pending.cover.last_ns,
        .began_boot_ns = clock_ns(CLOCK_BOOTTIME),
        .number = history->pending.number + 1,
        .details_from_ns = counted_ns,
    };

    if (profile_new(&next.profile) < 0) {
        history_refuse(history, -ENOMEM);
        return;
    }
    history->saving = history->pending;
    history->saving.is_last = is_last;
    history->pending = next;
    history->is_urgent = false;
    history_start_writer(history);
}

static bool has_news(const struct profile *profile)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        if (profile_count(profile, table))
            return true;
    return false;
}

static void save(struct history *history, int64_t now_ns)
{
    bool is_last = history->stopping_since_ns != 0;

    if (history->saving.profile) {
        history->saving.is_retry = true;
        history_start_writer(history);
        return;
    }
    if (is_last) {
        recorder_take_censuses(history->recorder);
        recorder_finish_profile(history->recorder);
    } else {
        recorder_flush(history->recorder);
    }
    if (take_changes(history) == 0 &&
        (has_news(history->pending.profile) || is_last || history->is_damaged || history->is_urgent ||
         !history->saved_ns || now_ns - history->saved_ns >= IDLE_SAVE_INTERVAL_NS))
        hand_over(history, recorder_unix_ns(history->recorder, history->barrier.time_ns), is_last);
}

static bool barrier_is_passed(struct history *history, int64_t now_ns)
{
    int64_t waited_ns = now_ns - history->barrier.time_ns;
    bool is_stopping = history->stopping_since_ns != 0;

    /* The first save opens the store, so it is in a hurry. */
    if (history->pending.number == 1 && !is_stopping)
        return true;
    files_hurry_names(recorder_files(history->recorder));
    return recorder_reached(history->recorder, &history->barrier,
                            waited_ns >= (is_stopping ? LAST_NAMES_PATIENCE_NS : COUNTING_PATIENCE_NS)) ||
           (history->barrier.counted &&
            waited_ns >= (is_stopping ? LAST_NAMES_PATIENCE_NS : NAMING_PATIENCE_NS));
}

void history_progress(struct history *history)
{
    if (!history)
        return;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (history->stopping_since_ns &&
        (history->is_refused || now_ns - history->stopping_since_ns > STOPPING_PATIENCE_NS)) {
        history_finish_stopping(history, false);
        return;
    }
    if (history->is_refused)
        return;
    history_start_compactor_if_due(history, now_ns);
    if (!history->barrier.time_ns && (now_ns >= history->due_ns || history->stopping_since_ns)) {
        history->due_ns = now_ns + SAVE_INTERVAL_NS;
        history->barrier = recorder_barrier(history->recorder);
    }
    /* Either call on the recorder may fold, and so start a writer. */
    if (history->barrier.time_ns && barrier_is_passed(history, now_ns) && !history->writer &&
        !history->is_refused) {
        save(history, now_ns);
        history->barrier.time_ns = 0;
    }
}

bool history_before_folding(struct history *history)
{
    if (!history || history->is_refused || take_changes(history) < 0)
        return false;
    if (profile_bytes(history->pending.profile) <= unsaved_limit(history))
        return true;
    if (history->saving.profile)
        history_shrink(&history->pending.profile, unsaved_limit(history) / 2, SECOND);
    else
        hand_over(history, history->pending.cover.last_ns - COUNTING_PATIENCE_NS, false);
    return true;
}

void history_after_folding(struct history *history)
{
    if (!history || history->is_refused)
        return;
    history->unfolded.cover.first_ns = clock_ns(CLOCK_REALTIME);
    history->unfolded.began_boot_ns = clock_ns(CLOCK_BOOTTIME);

    int r = changes_skip(&history->changes, recorder_profile(history->recorder));
    if (r < 0)
        history_refuse(history, r);
}

void history_stop(struct history *history, sd_event *event)
{
    if (!history) {
        sd_event_exit(event, 0);
        return;
    }
    if (history->stopping_since_ns)
        return;
    history->stopping_since_ns = clock_ns(CLOCK_MONOTONIC);
    history->barrier.time_ns = 0;
    child_free(TAKE(history->compactor));
    history_progress(history);
}

bool history_is_opening(const struct history *history)
{
    return history && history->opening_until_ns && clock_ns(CLOCK_MONOTONIC) < history->opening_until_ns;
}

int history_directory(const struct history *history)
{
    return history ? history->directory : -1;
}

int64_t history_cpu_ns(const struct history *history)
{
    return history ? history->forks_cpu_ns : 0;
}
