/* Gives an answer's process the profile for its window: the store, then the saves that are still in memory.
 */
#include "history/state.h"

#include <errno.h>

#define ANSWER_SHARE 2 /* times --max-memory */

static int add_store(struct history *history, struct recall *recall, struct save_mark *mark,
                     unsigned *damaged)
{
    AUTO(store_close) struct store *store = NULL;
    int r = store_open(STORE_NAME, STORE_READ, &store) ?: recall_add_store(recall, store, mark, damaged);

    if (r == -EBADMSG || *damaged)
        *history->needs_verifying = true;
    return r == -ENOENT ? 0 : r;
}

/* The daemon has gone on since the fork, so the store may have either save by now. */
static int add_unsaved(struct history *history, struct recall *recall, struct save_mark mark, int64_t now_ns)
{
    AUTO(profile_free) struct profile *details = NULL;
    const struct profile *finished = recorder_profile(history->recorder);
    const struct save *saves[] = {&history->saving, &history->pending};
    int r = changes_take(&history->changes, finished, history->pending.profile, now_ns);

    extend_save(&history->pending, now_ns);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(saves); i++)
        if (saves[i]->profile && (mark.run != history->run || mark.number < saves[i]->number))
            r = recall_add(recall, saves[i]->profile, saves[i]->cover);
    r = r ?: profile_new(&details) ?: copy_details(details, finished, INT64_MIN);
    return r ?: recall_add(recall, details, history->pending.cover);
}

static int recall_all(struct history *history, struct recall_request request, int64_t now_ns,
                      struct profile **out)
{
    AUTO(recall_free) struct recall *recall = NULL;
    struct save_mark mark = {0};
    unsigned damaged = 0;

    request.max_bytes = MIN(history->options->max_memory, SIZE_MAX / ANSWER_SHARE) * ANSWER_SHARE;
    int r = recall_new(request, &recall) ?: add_store(history, recall, &mark, &damaged);
    r = r ?: add_unsaved(history, recall, mark, now_ns) ?: recall_finish(recall, now_ns, out);
    if (r == 0 && damaged)
        profile_add_note(*out, "%u damaged parts of the history were left out", damaged);
    return r;
}

static const char *why_unreadable(int error)
{
    if (error == -EBADMSG)
        return "it is damaged";
    return error == -EUCLEAN ? "a save was interrupted; ask again" : strerror(-error);
}

int history_recall(struct history *history, struct recall_request request, struct profile **profile)
{
    const struct source_row *source = profile_source(*profile, profile_count(*profile, TABLE_SOURCES));
    struct span run = {source->began_ns, source->ended_ns};

    if (!query_has(request.query, "since") && !query_has(request.query, "until"))
        return 0;
    if (history && history->is_refused && recall_window(request.query).first_ns < run.first_ns) {
        profile_add_note(*profile, "history is off; 'faultctl status' says why");
    } else if (history && !history->is_refused &&
               recall_window(request.query).first_ns < history->unfolded_since_ns) {
        int r = recall_all(history, request, run.last_ns, profile);

        if (r == 0)
            return 1;
        profile_add_note(*profile, "the history on disk cannot be read: %s", why_unreadable(r));
    }
    profile_add_gaps(*profile, request.query, &run, 1, run.last_ns);
    return 0;
}
