/* Puts together the profile for an answer: the store, then the saves that are still in memory. */
#include "history/state.h"

#include <errno.h>

/* -ENOENT if the store has lost this run's saves, which the live profile still holds. */
static int add_store(struct history *history, struct history_reader *reader, struct save_mark *mark,
                     unsigned *damaged)
{
    AUTO(store_close) struct store *store = NULL;
    int r =
        store_open(STORE_NAME, STORE_READ, &store) ?: history_reader_add_store(reader, store, mark, damaged);

    if (r == -EBADMSG || *damaged)
        *history->needs_verifying = true;
    if (!history->saved_ns)
        return r == -ENOENT ? 0 : r;
    return r == 0 && store_lacks_run(store, history->run) > 0 ? -ENOENT : r;
}

/* The daemon has gone on since the fork, so the store may have either save by now. */
static int add_unsaved(struct history *history, struct history_reader *reader, struct save_mark mark,
                       int64_t now_ns)
{
    AUTO(profile_free) struct profile *details = NULL;
    const struct profile *finished = recorder_profile(history->recorder);
    const struct save *saves[] = {&history->saving, &history->pending};
    int r = changes_take(&history->changes, finished, history->pending.profile, now_ns);

    extend_save(&history->pending, now_ns);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(saves); i++)
        if (saves[i]->profile && (mark.run != history->run || mark.number < saves[i]->number))
            r = history_reader_add(reader, saves[i]->profile, saves[i]->cover);
    r = r ?: profile_new(&details) ?: copy_details(details, finished, INT64_MIN);
    return r ?: history_reader_add(reader, details, history->pending.cover);
}

static int read_window(struct history *history, struct history_request request, int64_t now_ns,
                       struct profile **out)
{
    AUTO(history_reader_free) struct history_reader *reader = NULL;
    struct save_mark mark = {0};
    unsigned damaged = 0;

    request.max_bytes = history->options->max_memory;
    int r = history_reader_new(request, &reader) ?: add_store(history, reader, &mark, &damaged);
    r = r ?: add_unsaved(history, reader, mark, now_ns) ?: history_reader_finish(reader, now_ns, out);
    if (r == 0 && damaged)
        profile_add_note(*out, "%u damaged parts of the history were left out", damaged);
    return r;
}

static const char *why_unreadable(int error)
{
    if (error == -EBADMSG)
        return "it is damaged";
    if (error == -ENOENT)
        return "it was deleted or replaced";
    return error == -EUCLEAN ? "a save was interrupted; ask again" : strerror(-error);
}

/* If the clock has been set since, the later of its two readings: to read the store is never wrong. */
static int64_t unfolded_since_ns(const struct history *history, int64_t now_ns)
{
    struct save by_present_clock = history->unfolded;

    extend_save(&by_present_clock, now_ns);
    return MAX(history->unfolded.cover.first_ns, by_present_clock.cover.first_ns);
}

int history_load_window(struct history *history, struct history_request request, struct profile **profile)
{
    const struct source_row *source = profile_source(*profile, profile_count(*profile, TABLE_SOURCES));
    struct span run = {source->began_ns, source->ended_ns};

    if (!query_has(request.query, QUERY_SINCE) && !query_has(request.query, QUERY_UNTIL))
        return 0;
    if (history && history->is_refused && history_window(request.query).first_ns < run.first_ns) {
        profile_add_note(*profile, "history is off; 'faultctl status' says why");
    } else if (history && !history->is_refused &&
               history_window(request.query).first_ns < unfolded_since_ns(history, run.last_ns)) {
        int r = read_window(history, request, run.last_ns, profile);

        if (r == 0)
            return 1;
        profile_add_note(*profile, "the history on disk cannot be read: %s", why_unreadable(r));
    }
    profile_add_gaps(*profile, request.query, &run, 1, run.last_ns);
    return 0;
}
