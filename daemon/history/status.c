/* Tells the operator how history is doing, in the log and in the status. */
#include "history/state.h"

#include "base/clock.h"
#include "base/text.h"
#include "log.h"
#include "wire/json.h"

#include <errno.h>

#define SLOW_SAVE_NS (10 * SECOND)

static void word_trouble(const struct history *history, const char *step, int error, struct error *out)
{
    const char *directory = history->options->state_dir;
    const char *outlook =
        history->directory < 0 ? "mend that and restart faultd" : "what is new waits in memory";

    if (error == -EPROTONOSUPPORT)
        error_format(out,
                     "%s/" STORE_NAME
                     " is from a newer version and is left untouched; upgrade faultd, or move "
                     "the file away and restart",
                     directory);
    else if (error == -ENOSPC || error == -EDQUOT)
        error_format(out, "the disk of %s is full (%s); %s", directory, strerror(-error), outlook);
    else if (error == -EACCES)
        error_format(
            out, "cannot write in %s: %s; it must belong to user %u, since faultd gives up its privileges",
            directory, strerror(-error), geteuid());
    else if (error == -EBUSY)
        error_format(out, "another program keeps %s/" STORE_NAME " locked; %s", directory, outlook);
    else if (error == -ECHILD)
        error_format(out, "the process that saves history died; %s", outlook);
    else if (error == -ENOMEM)
        error_format(out,
                     "cannot %s %s/" STORE_NAME ": out of memory; give faultd more, or lower --max-memory",
                     step, directory);
    else if (error == -ENOENT)
        error_format(out, "%s was deleted, and faultd cannot make it again; restart faultd", directory);
    else
        error_format(out, "cannot %s %s/" STORE_NAME ": %s; %s", step, directory, strerror(-error), outlook);
}

void history_set_trouble(struct history *history, const char *step, int error)
{
    history->trouble.text[0] = '\0';
    if (error)
        word_trouble(history, step, error, &history->trouble);
}

void history_note_repair(struct history *history, const char *aside)
{
    error_format(&history->notice,
                 "the store was damaged and is set aside as %s/%s; what was still sound is kept",
                 history->options->state_dir, aside);
    log_message(LOG_WARNING, "history: %s", history->notice.text);
}

void history_note_restore(struct history *history)
{
    error_format(&history->notice,
                 "%s/" STORE_NAME " was deleted or replaced while faultd ran; this run is saved again from "
                 "memory, and earlier runs that it held are gone unless you have a copy",
                 history->options->state_dir);
    log_message(LOG_WARNING, "history: %s", history->notice.text);
}

const char *history_trouble(const struct history *history)
{
    if (!history)
        return NULL;
    if (history->trouble.text[0])
        return history->trouble.text;
    if (history->writer && clock_ns(CLOCK_MONOTONIC) - history->writing_since_ns > SLOW_SAVE_NS)
        return "a save has been waiting for the disk for over 10 s; what is new waits in memory";
    return NULL;
}

void history_describe(const struct history *history, json_t *status)
{
    const char *why_not =
        history ? history_trouble(history) : "it is only in memory; give faultd a --state-dir";
    const char *reason = why_not ?: history->notice.text;
    bool is_known = history && history->summary.bytes;
    AUTO_BUFFER struct buffer text = {0};

    text_append_valid(&text, reason, strlen(reason));
    json_object_set_new(status, "history_since",
                        is_known && history->summary.since_ns ? json_seconds(history->summary.since_ns)
                                                              : json_null());
    json_object_set_new(status, "history_bytes", is_known ? json_count(history->summary.bytes) : json_null());
    json_object_set_new(status, "history_max_bytes",
                        history ? json_count(history->options->max_history) : json_null());
    json_object_set_new(
        json_object_get(status, "features"), "history",
        json_pack("{sb so}", "on", !why_not, "reason", json_text_or_null(text.size ? text.data : NULL)));
}
