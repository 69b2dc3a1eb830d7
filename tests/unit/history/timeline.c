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

void save_idle(struct store *store, struct span time)
{
    for (int64_t at = time.first_ns; at < time.last_ns; at += HOUR) {
        struct span cover = {at, MIN(at + HOUR, time.last_ns) - 1};
        AUTO(profile_free) struct profile *profile = busy_profile(cover, 0, 0, 0);

        ck_assert_ok(store_save(store, &profile, cover, (struct save_mark){at, 1}, ROOMY));
    }
}

void compact_fully(struct store *store, struct store_limits limits)
{
    struct store_summary summary;
    int r = 0;

    while ((r = store_compact(store, limits)) > 0)
        continue;
    ck_assert_ok(r);
    ck_assert_ok(store_summarize(store, limits, &summary));
    ck_assert(!summary.needs_compacting);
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

struct profile *read_between(struct store *store, struct span window, size_t max_bytes)
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(history_reader_free) struct history_reader *reader = NULL;
    struct profile *profile = NULL;
    struct save_mark mark;
    unsigned damaged = 0;

    ck_assert_ok(query_new(&query));
    set_time(query, "since", window.first_ns);
    set_time(query, "until", window.last_ns);
    ck_assert_ok(history_reader_new(
        (struct history_request){.query = query, .max_bytes = max_bytes ?: SIZE_MAX}, &reader));
    ck_assert_ok(history_reader_add_store(reader, store, &mark, &damaged));
    ck_assert_uint_eq(damaged, 0);
    ck_assert_ok(history_reader_finish(reader, window.last_ns, &profile));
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
    AUTO(profile_free) struct profile *profile = read_between(store, ALWAYS, 0);

    return count_faults(profile, ALWAYS, 0);
}
