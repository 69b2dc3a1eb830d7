/* What the forks do with the store. Their working directory is the state directory. */
#include "history/state.h"

#include "base/clock.h"
#include "kvm/kvm.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define KEEPER_NICENESS 5 /* beyond the writer's */
#define TIDYING_NS \
    (10 * SECOND) /* and then it reports, and a new one starts with the settings of that time */

static int report(const struct history *history, struct store *store, struct outcome *outcome, FILE *stream)
{
    outcome->has_summary = store && store_summarize(store, clock_ns(CLOCK_REALTIME), history_limits(history),
                                                    &outcome->summary) == 0;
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

int job_save(void *context, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    struct history *history = context;
    struct save *save = &history->saving;
    struct outcome outcome = {0};

    prctl(PR_SET_NAME, "faultd-save");
    recorder_finish_profile(history->recorder);
    kvm_finish_profile(history->kvm, history->recorder);

    int r = history->is_repairing ? set_aside(&outcome) : 0;
    r = r ?: store_open(STORE_NAME, STORE_WRITE, &store);
    r = r ?: copy_details(save->profile, recorder_profile(history->recorder), save->details_from_ns);
    outcome.error =
        r
            ?: store_save(store, &save->profile, save->cover, (struct save_mark){history->run, save->number},
                          history_limits(history));
    return report(history, store, &outcome, stream);
}

static void become_keeper(void)
{
    prctl(PR_SET_NAME, "faultd-tidy");
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + KEEPER_NICENESS);
}

int job_verify(void *history, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    struct outcome outcome = {0};

    become_keeper();
    outcome.error = store_open(STORE_NAME, STORE_READ, &store) ?: store_verify(store);
    return report(history, store, &outcome, stream);
}

int job_tidy(void *history, FILE *stream)
{
    AUTO(store_close) struct store *store = NULL;
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIDYING_NS;

    become_keeper();
    int r = store_open(STORE_NAME, STORE_WRITE, &store) ?: 1;
    while (r > 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        r = store_tidy(store, clock_ns(CLOCK_REALTIME), history_limits(history));
    return report(history, store, &(struct outcome){.error = MIN(r, 0)}, stream);
}
