/* Starts the writer and the compactor, one of each at a time, and acts on what they report. */
#include "history/state.h"

#include "base/clock.h"
#include "history/shrink.h"
#include "log.h"

#include <errno.h>
#include <sys/resource.h>

#define COMPACTOR_PAUSE_NS MINUTE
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

static struct outcome take_outcome(struct history *history, int fd)
{
    AUTO_CLOSE int file = fd;
    struct outcome outcome;

    if (file < 0 || pread(file, &outcome, sizeof(outcome), 0) != sizeof(outcome))
        return (struct outcome){.error = -ECHILD, .step = "work on"};
    history->forks_cpu_ns += outcome.cpu_ns;
    if (outcome.has_summary)
        history->summary = outcome.summary;
    if (outcome.aside[0])
        history_note_repair(history, outcome.aside);
    else if (outcome.was_restored && outcome.error == 0)
        history_note_restore(history);
    return outcome;
}

static void repair_soon(struct history *history)
{
    history->is_damaged = true;
    history->due_ns = 0;
    child_free(TAKE(history->compactor)); /* It must not go on with the file that is set aside. */
}

static void on_compactor_done(void *context, int fd, UNUSED off_t size)
{
    struct history *history = context;
    struct outcome outcome = take_outcome(history, fd);
    int r = outcome.error;

    child_free(TAKE(history->compactor));
    if (r == -EBADMSG) {
        repair_soon(history);
    } else if (r == -EPROTONOSUPPORT) {
        history_refuse(history, r);
    } else {
        if (r < 0 && !history->compactor_retry_ns)
            log_errno(LOG_WARNING, r,
                      "cannot %s %s/" STORE_NAME ": %m; trying again; check that disk's space and health",
                      outcome.step, history->options->state_dir);
        /* Pause after a failure, and after a verification that an answer asked for, so that neither can loop.
         */
        history->compactor_retry_ns =
            r < 0 ? MIN(history->compactor_retry_ns * 2 ?: FIRST_RETRY_NS, COMPACTOR_PAUSE_NS) : 0;
        history->compactor_due_ns =
            clock_ns(CLOCK_MONOTONIC) + (history->is_verifying && history->was_verified
                                             ? COMPACTOR_PAUSE_NS
                                             : history->compactor_retry_ns);
        history->was_verified = true;
        history->opening_until_ns = 0;
    }
}

void history_start_compactor_if_due(struct history *history, int64_t now_ns)
{
    bool store_is_there =
        history->saved_ns && !history->is_damaged && !(history->writer && history->is_repairing);

    if (history->compactor || !store_is_there || history->stopping_since_ns ||
        now_ns < history->compactor_due_ns ||
        (!*history->needs_verifying && !history->summary.needs_compacting))
        return;
    history->is_verifying = *history->needs_verifying;
    *history->needs_verifying = false;
    if (start_job(history, history->is_verifying ? job_verify : job_compact, on_compactor_done,
                  &history->compactor) < 0)
        history->compactor_due_ns = now_ns + COMPACTOR_PAUSE_NS;
}

void history_finish_stopping(struct history *history, bool is_saved)
{
    if (!is_saved && !history->is_refused)
        log_message(LOG_ERR, "stopping without the latest history saved: %s",
                    history_trouble(history) ?: "no time");
    sd_event_exit(history->event, 0);
}

static void take_failed_save(struct history *history, const char *step, int error)
{
    if (error == -ESTALE && history->saving.is_retry) {
        history_take_back_save(history);
        return;
    }
    if (error == -EBADMSG && !history->is_repairing) {
        repair_soon(history);
        return;
    }
    history->opening_until_ns = 0;
    if (error == -EPROTONOSUPPORT) {
        history_refuse(history, error);
        return;
    }
    history_set_trouble(history, step, error);
    history_shrink(&history->saving.profile, unsaved_limit(history), SECOND);
    if (error == -ENOENT && history_remake_directory(history))
        return;
    /* A save that began before the stop gets another try. */
    if (history->stopping_since_ns && history->writing_since_ns >= history->stopping_since_ns)
        history_finish_stopping(history, false);
}

static void on_writer_done(void *context, int fd, UNUSED off_t size)
{
    struct history *history = context;
    struct outcome outcome = take_outcome(history, fd);
    int r = outcome.error;

    child_free(TAKE(history->writer));
    if (history->is_refused)
        return;
    if (r < 0) {
        take_failed_save(history, outcome.step, r);
        return;
    }
    if (history->trouble.text[0])
        history->due_ns = 0; /* More has been waiting. */
    history_set_trouble(history, NULL, 0);
    history->saved_ns = clock_ns(CLOCK_MONOTONIC);
    profile_free(TAKE(history->saving.profile));
    if (history->is_repairing && !*history->needs_verifying)
        history->opening_until_ns = 0;
    if (history->saving.is_last)
        history_finish_stopping(history, true);
    else
        history_start_compactor_if_due(history, history->saved_ns);
}

void history_start_writer(struct history *history)
{
    history->is_repairing = history->is_damaged;
    history->is_damaged = false;
    history->writing_since_ns = clock_ns(CLOCK_MONOTONIC);

    int r = start_job(history, job_save, on_writer_done, &history->writer);
    if (r < 0)
        take_failed_save(history, "start a process to save to", r);
    else if (!history->trouble.text[0])
        recorder_restart_recent_slowest(history->recorder, SLOWEST_A_SAVE);
}
