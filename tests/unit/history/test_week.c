/*
 * Eight days of a busy host, on the test's own clock: a live profile that folds, its saves, compaction, and
 * questions about all of it. The caps and the number of saves are scaled down, so that it takes seconds.
 */
#include "live/changes.h"
#include "live/fold.h"
#include "snapshot/sqlite.h"
#include "timeline.h"

#include <inttypes.h>
#include <sys/stat.h>

#define DAYS 8
#define SAVE_NS (20 * MINUTE)
#define SAVES_A_DAY (DAY / SAVE_NS)
#define MEMORY (512 << 10)
#define LIMITS ((struct store_limits){3 << 19, MEMORY / 4})
#define QUIET_PID 1
#define LEAKING_PID 2
#define SHORT_PROCESSES_A_SAVE 12
#define FAULT_ROWS_A_PROCESS 8

struct host {
    struct profile *profile;
    struct changes changes;
    struct store *store;
    int64_t now_ns;
    uint32_t last_pid;
    unsigned seed;
    uint64_t faults; /* since the time that must still be kept at the end */
};

static void add_fault(struct host *host, struct process_row process, uint32_t tid, uint64_t site,
                      uint64_t caller)
{
    struct profile *profile = host->profile;
    struct thread_row thread = {
        .process = profile_put_process(profile, &process), .host_tid = tid, .tid = tid};
    uint32_t object = profile_put_object(profile, &(struct object_row){.path = process.comm});
    uint64_t offsets[] = {site, caller};
    uint32_t frames[ARRAY_SIZE(offsets)];

    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        struct place_row place = {.offset = offsets[i], .object = object};

        frames[i] = profile_put_frame(profile, &(struct frame_row){((uint64_t)process.pid << 32) + offsets[i],
                                                                   profile_put_place(profile, &place)});
    }
    int64_t time_ns = host->now_ns + rand_r(&host->seed) % (SAVE_NS / SECOND) * SECOND;
    struct fault_row fault = {
        .bucket_ns = time_ns,
        .thread = profile_put_thread(profile, &thread),
        .frame = frames[0],
        .stack = profile_stack_of(profile, frames, ARRAY_SIZE(frames), true),
        .severity = SEVERITY_MINOR,
        .span = {time_ns, time_ns},
        .count = process.pid == QUIET_PID ? 1 : 1 + rand_r(&host->seed) % 100,
    };

    fault.time_ns = fault.count * (1000 + rand_r(&host->seed) % 1000);
    profile_put_fault(profile, &fault);
    host->faults += fault.count;
}

static struct process_row process_of(const struct host *host, uint32_t pid, const char *name)
{
    return (struct process_row){.started_ns = START,
                                .host_pid = pid,
                                .pid = pid,
                                .comm = profile_string(host->profile, name),
                                .uid_plus_one = 1};
}

/* A quiet service, one with ever new threads and stacks, and a build. */
static void run_programs(struct host *host)
{
    static const char *const tools[] = {"cc1", "as", "ld", "sh"};

    add_fault(host, process_of(host, QUIET_PID, "quiet"), QUIET_PID, 1, 2);
    for (int i = 0; i < 30; i++)
        add_fault(host, process_of(host, LEAKING_PID, "server"), ++host->last_pid, rand_r(&host->seed) % 50,
                  rand_r(&host->seed));
    for (int i = 0; i < SHORT_PROCESSES_A_SAVE; i++) {
        struct process_row process = process_of(host, ++host->last_pid, tools[i % ARRAY_SIZE(tools)]);

        process.started_ns = host->now_ns;
        process.exited_ns = host->now_ns + SAVE_NS - 1;
        for (int row = 0; row < FAULT_ROWS_A_PROCESS; row++)
            add_fault(host, process, process.pid, rand_r(&host->seed) % 100, rand_r(&host->seed) % 10);
    }
}

/* What the daemon does for one save. */
static void run_and_save(struct host *host)
{
    AUTO(profile_free) struct profile *gains = empty_profile();
    struct span cover = {host->now_ns, host->now_ns + SAVE_NS - 1};

    run_programs(host);
    host->now_ns += SAVE_NS;
    ck_assert_ok(changes_take(&host->changes, host->profile, gains, host->now_ns));
    ck_assert_ok(store_save(host->store, &gains, cover, (struct save_mark){1, host->now_ns}, LIMITS));
    compact_fully(host->store, LIMITS);
    if (profile_bytes(host->profile) > MEMORY) {
        ck_assert_ok(
            profile_fold(&host->profile, &(struct fold){.target_bytes = MEMORY / 2, .now_ns = host->now_ns}));
        ck_assert_ok(changes_skip(&host->changes, host->profile));
        ck_assert_uint_le(profile_bytes(host->profile), MEMORY / 2);
    }
}

static uint64_t count_of(const struct profile *profile, uint32_t pid, int64_t since_ns, bool with_stack)
{
    uint64_t count = 0;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        uint32_t process = profile_thread(profile, fault->thread)->process;

        if (profile_process(profile, process)->pid == pid && fault->span.first_ns >= since_ns &&
            (!with_stack || fault->stack))
            count += fault->count;
    }
    return count;
}

static int64_t select_number(const char *path, const char *sql)
{
    AUTO(sqlite3_close) sqlite3 *db = NULL;
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;

    ck_assert_int_eq(sqlite3_open(path, &db) ?: sqlite3_prepare_v2(db, sql, -1, &select, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_step(select), SQLITE_ROW);
    return sqlite3_column_int64(select, 0);
}

/* The time of a question follows from the segments and bytes that it reads, so those are what is asserted. */
static void check_bounds(const struct host *host, const char *path, int day)
{
    int64_t began_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    AUTO(profile_free) struct profile *answer = read_between(host->store, ALWAYS, MEMORY);
    int64_t took_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns;
    int64_t segments = select_number(path, "SELECT count(*) FROM segments");
    struct stat file;

    ck_assert_ok(stat(path, &file));
    printf("day %d: live profile %zu KiB; store %lld KiB in %" PRId64
           " segments; a question about all of it %" PRId64 " ms, %u rows\n",
           day, profile_bytes(host->profile) >> 10, (long long)file.st_size >> 10, segments,
           took_ns / MILLISECOND, profile_count(answer, TABLE_FAULTS));
    fflush(stdout);
    ck_assert_int_le(file.st_size, LIMITS.max_bytes / 8 * 7);
    ck_assert_int_le(segments, SAVES_A_DAY + 6 * 24 + 4);
    ck_assert_uint_le(profile_bytes(answer), MEMORY);
    ck_assert_uint_le(profile_count(answer, TABLE_FAULTS), MEMORY / sizeof(struct fault_row));
    ck_assert_uint_le(profile_bytes(host->profile), MEMORY);
}

TEST(a_week_of_a_busy_host_stays_bounded_and_loses_no_count)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    struct host host = {
        .profile = empty_profile(), .store = store, .now_ns = START, .last_pid = 100, .seed = 1};
    const struct span week = {START + DAY, START + DAYS * DAY};

    for (int day = 1; day <= DAYS; day++) {
        host.faults = host.now_ns <= week.first_ns ? 0 : host.faults;
        for (int save = 0; save < SAVES_A_DAY; save++)
            run_and_save(&host);
        if (day == 1 || day >= DAYS - 1)
            check_bounds(&host, scratch.file, day);
    }
    AUTO(profile_free) struct profile *answer = read_between(store, week, MEMORY);
    AUTO(profile_free)
    struct profile *expired = read_between(store, (struct span){0, week.first_ns - 2 * HOUR}, 0);
    ck_assert_uint_eq(count_faults(answer, week, 0), host.faults);
    ck_assert_uint_eq(count_faults(expired, ALWAYS, 0), 0);
    ck_assert_uint_eq(count_of(answer, QUIET_PID, week.first_ns, true), 7 * SAVES_A_DAY);
    changes_release(&host.changes);
    profile_free(host.profile);
}
