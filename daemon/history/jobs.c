/* What the forks do with the store. Their working directory is the state directory. */
#include "history/state.h"

#include "base/clock.h"
#include "kvm/kvm.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define COMPACTOR_NICENESS 5 /* beyond the writer's */
/* Then it reports, and a new one starts with the settings of that time. */
#define COMPACTING_NS (10 * SECOND)

/* Returns true if the step went well, and otherwise records which one failed. */
static bool succeeds(struct outcome *outcome, const char *step, int r)
{
    if (r < 0) {
        outcome->error = r;
        outcome->step = step;
    }
    return r >= 0;
}

static int report(const struct history *history, struct store *store, struct outcome *outcome, FILE *stream)
{
    outcome->has_summary = store && store_summarize(store, history_limits(history), &outcome->summary) == 0;
    outcome->cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return fwrite(outcome, sizeof(*outcome), 1, stream) == 1 ? 0 : -EIO;
}

static int set_aside(struct outcome *outcome)
{
    AUTO_BUFFER struct buffer name = {0};
    int r = store_set_aside(STORE_NAME, &name);

    if (r == 0)
        snprintf(outcome->aside, sizeof(outcome->aside), "%s", name.data);
    return r == -ENOENT ? 0 : r;
}

/*
 * If the store has lost this run's saves, the save becomes the whole live profile. -ESTALE if that has grown
 * since the save was made: the next save would bring the growth again.
 */
static int restore_if_lost(struct history *history, struct store *store, struct outcome *outcome)
{
    struct save *save = &history->saving;
    int r = history->saved_ns ? store_lacks_run(store, history->run) : 0;

    if (r <= 0 || save->is_retry)
        return r <= 0 ? r : -ESTALE;
    outcome->was_restored = true;
    extend_save(&history->whole_run, save->cover.last_ns);
    save->cover = history->whole_run.cover;
    save->details_from_ns = 0;
    profile_free(TAKE(save->profile));
    changes_release(&history->changes);
    return profile_new(&save->profile)
               ?: changes_take(&history->changes, recorder_profile(history->recorder), save->profile, 0);
}

/* The daemon soon rewrites its own copy, and from then on this fork's would take as much memory again. */
static void let_go_of_live_profile(struct history *history)
{
    profile_free(recorder_profile(history->recorder));
    changes_release(&history->changes);
    profile_free(TAKE(history->pending.profile));
    history->recorder = NULL;
}

static int write_save(struct history *history, struct store *store)
{
    struct save *save = &history->saving;

    recorder_finish_profile(history->recorder);
    kvm_finish_profile(history->kvm, history->recorder);

    int r = copy_details(save->profile, recorder_profile(history->recorder), save->details_from_ns);
    let_go_of_live_profile(history);
    return r
               ?: store_save(store, &save->profile, save->cover,
                             (struct save_mark){history->run, save->number}, history_limits(history));
}

int job_save(void *context, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    struct history *history = context;
    struct outcome outcome = {0};

    prctl(PR_SET_NAME, "faultd-save");
    if (succeeds(&outcome, "set aside the damaged", history->is_repairing ? set_aside(&outcome) : 0) &&
        succeeds(&outcome, "open", store_open(STORE_NAME, STORE_WRITE, &store)) &&
        succeeds(&outcome, "read", restore_if_lost(history, store, &outcome)))
        succeeds(&outcome, "save to", write_save(history, store));
    return report(history, store, &outcome, stream);
}

static void become_compactor(struct history *history)
{
    let_go_of_live_profile(history);
    prctl(PR_SET_NAME, "faultd-compact");
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + COMPACTOR_NICENESS);
}

int job_verify(void *history, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    struct outcome outcome = {0};

    become_compactor(history);
    if (succeeds(&outcome, "open", store_open(STORE_NAME, STORE_READ, &store)))
        succeeds(&outcome, "verify", store_verify(store));
    return report(history, store, &outcome, stream);
}

int job_compact(void *history, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + COMPACTING_NS;
    struct outcome outcome = {0};

    become_compactor(history);
    bool has_more = succeeds(&outcome, "open", store_open(STORE_NAME, STORE_WRITE, &store));
    while (has_more && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
        int r = store_compact(store, history_limits(history));

        has_more = succeeds(&outcome, "compact", r) && r > 0;
    }
    return report(history, store, &outcome, stream);
}
