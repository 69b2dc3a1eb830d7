/* Starts the writer and the keeper, one of each at a time, and acts on what they report. */
#include "history/state.h"

#include "base/clock.h"
#include "history/shrink.h"
#include "log.h"

#include <errno.h>
#include <sys/resource.h>

#define KEEPER_PAUSE_NS MINUTE
#define FIRST_RETRY_NS SECOND /* doubles with each failure in a row, up to the pause */

static int start_job(struct history *history, int (*job)(void *, FILE *),
                     void (*finished)(void *, int, off_t), struct child **out)
{
    return child_new(history->event,
                     &(struct child_job){.write = job,
                                         .finished = finished,
                                         .context = history,
                                         .limits.bytes = RLIM_INFINITY,
                                         .directory = history->directory},
                     out);
}

static int take_outcome(struct history *history, int fd)
{
    AUTO_CLOSE int file = fd;
    struct outcome outcome;

    if (file < 0 || pread(file, &outcome, sizeof(outcome), 0) != sizeof(outcome))
        return -ECHILD;
    if (outcome.has_summary)
        history->summary = outcome.summary;
    if (outcome.aside[0])
        history_note_repair(history, outcome.aside);
    return outcome.error;
}

static void repair_soon(struct history *history)
{
    history->is_damaged = true;
    history->due_ns = 0;
    child_free(TAKE(history->keeper)); /* It must not work on under the old name. */
}

static void on_keeper_done(void *context, int fd, UNUSED off_t size)
{
    struct history *history = context;
    int r = take_outcome(history, fd);

    child_free(TAKE(history->keeper));
    if (r == -EBADMSG) {
        repair_soon(history);
    } else if (r == -EPROTONOSUPPORT) {
        history_refuse(history, r);
    } else {
        /* Neither a failure nor a false alarm may keep it busy. */
        history->keeper_retry_ns =
            r < 0 ? MIN(history->keeper_retry_ns * 2 ?: FIRST_RETRY_NS, KEEPER_PAUSE_NS) : 0;
        history->keeper_due_ns =
            clock_ns(CLOCK_MONOTONIC) +
            (history->is_verifying && history->was_verified ? KEEPER_PAUSE_NS : history->keeper_retry_ns);
        history->was_verified = true;
        history->opening_until_ns = 0;
    }
}

void history_start_keeper_if_due(struct history *history, int64_t now_ns)
{
    bool store_is_there =
        history->saved_ns && !history->is_damaged && !(history->writer && history->is_repairing);

    if (history->keeper || !store_is_there || history->stopping_since_ns || now_ns < history->keeper_due_ns ||
        (!*history->needs_verifying && !history->summary.needs_tidying))
        return;
    history->is_verifying = *history->needs_verifying;
    *history->needs_verifying = false;
    if (start_job(history, history->is_verifying ? job_verify : job_tidy, on_keeper_done, &history->keeper) <
        0)
        history->keeper_due_ns = now_ns + KEEPER_PAUSE_NS;
}

void history_finish_stopping(struct history *history, bool is_saved)
{
    if (!is_saved && !history->is_refused)
        log_message(LOG_ERR, "stopping without the latest history saved: %s",
                    history_trouble(history) ?: "no time");
    sd_event_exit(history->event, 0);
}

static void take_failed_save(struct history *history, int error)
{
    if (error == -EBADMSG && !history->is_repairing) {
        repair_soon(history);
        return;
    }
    history->opening_until_ns = 0;
    if (error == -EPROTONOSUPPORT) {
        history_refuse(history, error);
        return;
    }
    history_set_trouble(history, error);
    if (profile_bytes(history->saving.profile) > unsaved_limit(history))
        history_shrink(&history->saving.profile, unsaved_limit(history), SECOND);
    /* A save that began before the stop gets another try. */
    if (history->stopping_since_ns && history->writing_since_ns >= history->stopping_since_ns)
        history_finish_stopping(history, false);
}

static void on_writer_done(void *context, int fd, UNUSED off_t size)
{
    struct history *history = context;
    int r = take_outcome(history, fd);

    child_free(TAKE(history->writer));
    if (history->is_refused)
        return;
    if (r < 0) {
        take_failed_save(history, r);
        return;
    }
    if (history->trouble.text[0])
        history->due_ns = 0; /* More has been waiting. */
    history_set_trouble(history, 0);
    history->saved_ns = clock_ns(CLOCK_MONOTONIC);
    profile_free(TAKE(history->saving.profile));
    if (history->is_repairing && !*history->needs_verifying)
        history->opening_until_ns = 0;
    if (history->saving.is_last)
        history_finish_stopping(history, true);
    else
        history_start_keeper_if_due(history, history->saved_ns);
}

void history_start_writer(struct history *history)
{
    history->is_repairing = history->is_damaged;
    history->is_damaged = false;
    history->writing_since_ns = clock_ns(CLOCK_MONOTONIC);

    int r = start_job(history, job_save, on_writer_done, &history->writer);
    if (r < 0)
        take_failed_save(history, r);
    else if (!history->trouble.text[0])
        recorder_restart_recent_slowest(history->recorder, SLOWEST_A_SAVE);
}
