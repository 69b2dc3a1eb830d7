#include "timeline.h"

#include <inttypes.h>

struct profile *busy_profile(struct span cover, int seconds, int sites, unsigned seed)
{
    struct profile *profile = empty_profile();
    uint32_t process = profile_put_process(profile, &(struct process_row){.host_pid = 1, .pid = 1});
    uint32_t thread = profile_put_thread(profile, &(struct thread_row){.process = process});

    profile_put_source(profile, &(struct source_row){.began_ns = cover.first_ns,
                                                     .ended_ns = cover.last_ns,
                                                     .clock = SOURCE_CLOCK_UNIX});
    for (int site = 0; site < sites; site++) {
        uint32_t frame =
            profile_put_frame(profile, &(struct frame_row){.ip = sites == 1 ? 1 : rand_r(&seed)});
        uint32_t stack = profile_stack_of(profile, &frame, 1, true);

        for (int64_t time = cover.first_ns; time < cover.first_ns + seconds * SECOND; time += SECOND)
            profile_put_fault(profile, &(struct fault_row){time, thread, frame, stack, .span = {time, time},
                                                           .count = 1, .time_ns = rand_r(&seed)});
    }
    return profile;
}

int save_busy(struct store *store, struct span cover, int seconds, int sites, unsigned seed,
              struct store_limits limits)
{
    AUTO(profile_free) struct profile *profile = busy_profile(cover, seconds, sites, seed);

    return store_save(store, &profile, cover, (struct save_mark){1, seed}, limits);
}

void tidy_up(struct store *store, int64_t now_ns, struct store_limits limits)
{
    struct store_summary summary;
    int r = 0;

    while ((r = store_tidy(store, now_ns, limits)) > 0)
        continue;
    ck_assert_ok(r);
    ck_assert_ok(store_summarize(store, now_ns, limits, &summary));
    ck_assert(!summary.needs_tidying);
}

struct store *open_for_writing(const char *path)
{
    struct store *store = NULL;

    ck_assert_ok(store_open(path, STORE_WRITE, &store));
    return store;
}

static void set_time(struct query *query, const char *name, int64_t ns)
{
    char text[32];

    snprintf(text, sizeof(text), "%" PRId64 ".%09" PRId64, ns / SECOND, ns % SECOND);
    ck_assert_ok(query_set(query, name, text, NULL));
}

struct profile *recall_between(struct store *store, struct span window, size_t max_bytes)
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(recall_free) struct recall *recall = NULL;
    struct profile *profile = NULL;
    struct save_mark mark;
    unsigned damaged = 0;

    ck_assert_ok(query_new(&query));
    set_time(query, "since", window.first_ns);
    set_time(query, "until", window.last_ns);
    ck_assert_ok(
        recall_new((struct recall_request){.query = query, .max_bytes = max_bytes ?: SIZE_MAX}, &recall));
    ck_assert_ok(recall_add_store(recall, store, &mark, &damaged));
    ck_assert_uint_eq(damaged, 0);
    ck_assert_ok(recall_finish(recall, window.last_ns, &profile));
    return profile;
}

uint64_t count_faults(const struct profile *profile, struct span window, unsigned flags)
{
    uint64_t count = 0;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if ((fault->flags & flags) == flags && fault->span.last_ns >= window.first_ns &&
            fault->span.first_ns <= window.last_ns)
            count += fault->count;
    }
    return count;
}

uint64_t count_stored(struct store *store)
{
    AUTO(profile_free) struct profile *profile = recall_between(store, ALWAYS, 0);

    return count_faults(profile, ALWAYS, 0);
}
