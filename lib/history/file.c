/* Reads a store that the user named as a FILE. */
#include "base/clock.h"
#include "history/reader.h"

#include <errno.h>

#define MAX_BYTES_FROM_A_FILE ((size_t)1 << 30)

static int explain_failure(const char *path, int r, struct error *error)
{
    if (r == -EPROTONOSUPPORT)
        return error_set(
            error, r, "%s is history from a newer version than this faultctl reads; upgrade faultctl", path);
    if (r == -EBADMSG)
        return error_set(error, r, "%s is a damaged history store; copy it again", path);
    if (r == -EUCLEAN)
        return error_set(
            error, r, "%s has an unfinished save; start faultd on its folder once, or ask the daemon", path);
    return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
}

int history_read_file(const char *path, const struct query *query, struct profile *profile,
                      struct error *error)
{
    AUTO(store_close) struct store *store = NULL;
    AUTO(history_reader_free) struct history_reader *reader = NULL;
    AUTO(profile_free) struct profile *found = NULL;
    AUTO(query_free) struct query *everything = NULL;
    AUTO_FREE char *real_path = realpath(path, NULL); /* Its journal lies beside it. */
    struct save_mark mark;
    unsigned damaged = 0;
    int r = real_path ? store_open(real_path, STORE_READ, &store) : -errno;

    r = r ?: query_new(&everything);
    query = query ?: everything;
    r = r
            ?: history_reader_new((struct history_request){.query = query,
                                                           .max_bytes = MAX_BYTES_FROM_A_FILE,
                                                           .wants_censuses = true},
                                  &reader);
    r = r ?: history_reader_add_store(reader, store, &mark, &damaged);
    if (r == 0) {
        bool ends_with_file = history_window(query).last_ns == INT64_MAX && history_reader_latest_ns(reader);

        r = history_reader_finish(
            reader, ends_with_file ? history_reader_latest_ns(reader) : clock_ns(CLOCK_REALTIME), &found);
    }
    r = r ?: profile_copy(profile, found, NULL);
    if (r < 0)
        return explain_failure(path, r, error);
    if (damaged)
        profile_add_note(profile, "%u damaged parts of %s were left out", damaged, path);
    return 0;
}
