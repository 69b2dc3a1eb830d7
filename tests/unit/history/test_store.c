#include "timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SMALL ((struct store_limits){1 << 20, 16 << 20})

static struct span minute_at(int64_t ns)
{
    return (struct span){ns, ns + MINUTE - 1};
}

static uint64_t count_in(struct store *store, struct span window)
{
    AUTO(profile_free) struct profile *profile = read_between(store, window, 0);

    return count_faults(profile, window, 0);
}

static off_t file_size(const char *path)
{
    struct stat file;

    ck_assert_ok(stat(path, &file));
    return file.st_size;
}

TEST(the_last_hour_has_seconds_the_week_has_minutes_and_the_rest_is_gone)
{
    static const int64_t ages[] = {8 * DAY, 7 * DAY - HOUR, 3 * HOUR, HOUR - MINUTE, MINUTE};
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    unsigned number = 0;

    for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
        for (int64_t at = START - ages[i]; at < START - ages[i] + 2 * MINUTE; at += 30 * SECOND) {
            ck_assert_ok(save_busy(store, (struct span){at, at + 30 * SECOND - 1}, 30, 1, ++number, ROOMY));
            compact_fully(store, ROOMY);
        }
        save_idle(store, (struct span){START - ages[i] + 2 * MINUTE,
                                       i + 1 < ARRAY_SIZE(ages) ? START - ages[i + 1] : START});
    }
    compact_fully(store, ROOMY);
    for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
        int64_t at = START - ages[i];

        ck_assert_uint_eq(count_in(store, minute_at(at)), i == 0 ? 0 : 60);
        ck_assert_uint_eq(count_in(store, (struct span){at + SECOND, at + SECOND}), i == 0           ? 0
                                                                                    : ages[i] < HOUR ? 1
                                                                                                     : 60);
    }
    ck_assert_uint_eq(count_stored(store), 4 * 120);
}

TEST(a_crowded_minute_keeps_all_the_sites_of_a_flood_and_gives_up_its_seconds)
{
    const struct store_limits limits = {256 << 20, 1 << 20};
    const uint32_t sites = 400;
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);

    for (int64_t save = 0; save < 10; save++) {
        struct span cover = {START + save * 6 * SECOND, START + (save + 1) * 6 * SECOND - 1};
        AUTO(profile_free) struct profile *profile = busy_profile(cover, 6, (int)sites, 1);

        profile_process(profile, 1)->exited_ns = cover.last_ns;
        profile_process(profile, 1)->stand_in = profile_string(profile, "cc1");
        ck_assert_ok(store_save(store, &profile, cover, (struct save_mark){1, save + 1}, limits));
    }
    save_idle(store, (struct span){START + MINUTE, START + 110 * SECOND});
    compact_fully(store, limits);

    AUTO(profile_free) struct profile *recent = read_between(store, ALWAYS, 0);
    ck_assert_uint_eq(profile_count(recent, TABLE_FAULTS), 60UL * sites);
    save_idle(store, (struct span){START + 110 * SECOND, START + 130 * SECOND});
    compact_fully(store, limits);

    AUTO(profile_free) struct profile *profile = read_between(store, ALWAYS, 0);
    ck_assert_uint_eq(profile_count(profile, TABLE_FAULTS), sites);
    ck_assert_uint_eq(count_faults(profile, ALWAYS, 0), UINT64_C(60) * sites);
    ck_assert_uint_eq(count_faults(profile, ALWAYS, FAULT_OTHER), 0);
}

TEST(a_wrong_clock_neither_expires_nor_coarsens_anything)
{
    static const int64_t errors[] = {0, 8 * DAY, 0, -8 * DAY, 0, -START, 0, INT64_MAX - HOUR - START, 0};
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    const struct span ever = {0, INT64_MAX - SECOND};
    unsigned number = 0;

    for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
        for (int half = 0; half < 2; half++, number++) {
            int64_t at = START + errors[i] + number * (30 * SECOND);

            ck_assert_ok(save_busy(store, (struct span){at, at + 30 * SECOND - 1}, 30, 1, number + 1, ROOMY));
            compact_fully(store, ROOMY);
        }
        ck_assert_uint_eq(count_in(store, ever), number * 30);
    }
    ck_assert_uint_eq(count_in(store, (struct span){START + SECOND, START + SECOND}), 1);
    ck_assert_ok(store_verify(store));

    /* What is dated in the future still expires in its turn. */
    save_idle(store, (struct span){START + HOUR, START + 7 * DAY + 3 * HOUR});
    compact_fully(store, ROOMY);
    ck_assert_uint_eq(count_in(store, ever), 0);
}

TEST(a_save_that_spans_a_long_suspend_expires_nothing)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);

    ck_assert_ok(save_busy(store, minute_at(START), 60, 1, 1, ROOMY));
    ck_assert_ok(save_busy(store, (struct span){START + MINUTE, START + 30 * DAY}, 1, 1, 2, ROOMY));
    compact_fully(store, ROOMY);
    ck_assert_uint_eq(count_stored(store), 61);
}

TEST(a_name_that_came_a_save_late_survives_coarsening)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    AUTO(profile_free) struct profile *first = empty_profile(), *second = empty_profile();
    struct frame_row frame = {.place = profile_put_place(first, &(struct place_row){.offset = 16})};

    profile_put_fault(first, &(struct fault_row){.bucket_ns = START - SECOND,
                                                 .frame = profile_put_frame(first, &frame),
                                                 .span = {START - SECOND, START - SECOND},
                                                 .count = 1});
    profile_put_place(second,
                      &(struct place_row){.offset = 16, .instruction = profile_string(second, "late")});
    ck_assert_ok(store_save(store, &first, minute_at(START - MINUTE), (struct save_mark){1, 1}, ROOMY));
    ck_assert_ok(store_save(store, &second, minute_at(START), (struct save_mark){1, 2}, ROOMY));
    save_idle(store, (struct span){START + MINUTE, START + DAY + 2 * HOUR});
    compact_fully(store, ROOMY);

    AUTO(profile_free) struct profile *read = read_between(store, ALWAYS, 0);
    ck_assert_pstr_eq(profile_text(read, profile_place(read, 1)->instruction), "late");
}

TEST(gaps_survive_merging)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    const struct span gaps[] = {
        {START - MINUTE, START}, {START + MINUTE, START + 5 * MINUTE}, {START + 6 * MINUTE, START + HOUR}};

    ck_assert_ok(save_busy(store, (struct span){START, START + MINUTE}, 1, 1, 1, ROOMY));
    ck_assert_ok(save_busy(store, (struct span){START + 5 * MINUTE, START + 6 * MINUTE}, 1, 1, 2, ROOMY));
    save_idle(store, (struct span){START + 2 * HOUR, START + 2 * DAY});
    compact_fully(store, ROOMY);

    AUTO(profile_free)
    struct profile *profile = read_between(store, (struct span){START - MINUTE, START + HOUR}, 0);
    ck_assert_uint_eq(profile_count(profile, TABLE_LOSSES), ARRAY_SIZE(gaps));
    for (uint32_t id = 1; id <= ARRAY_SIZE(gaps); id++) {
        ck_assert_uint_eq(profile_loss(profile, id)->kind, LOSS_TIME);
        ck_assert_int_eq(profile_loss(profile, id)->span.first_ns, gaps[id - 1].first_ns);
        ck_assert_int_eq(profile_loss(profile, id)->span.last_ns, gaps[id - 1].last_ns);
    }
}

TEST(at_the_cap_a_storm_loses_detail_before_a_quiet_time_loses_anything)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    enum {
        STORMS = 18,
        SITES = 6000
    };

    ck_assert_ok(save_busy(store, minute_at(START), 60, 1, 1, SMALL));
    for (unsigned i = 1; i <= STORMS; i++) {
        ck_assert_ok(save_busy(store, minute_at(START + i * MINUTE), 1, SITES, i + 1, SMALL));
        compact_fully(store, SMALL);
        ck_assert_int_le(file_size(scratch.file), SMALL.max_bytes / 8 * 7);
    }
    AUTO(profile_free) struct profile *profile = read_between(store, ALWAYS, 0);
    ck_assert_uint_eq(count_faults(profile, ALWAYS, 0), 60 + STORMS * SITES);
    ck_assert_uint_gt(count_faults(profile, ALWAYS, FAULT_OTHER), 0);
    ck_assert_uint_eq(count_faults(profile, minute_at(START), FAULT_OTHER), 0);
}

TEST(saves_that_nobody_compacts_lose_detail_before_they_push_anything_out)
{
    const struct store_limits limits = {2 << 20, 16 << 20};
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    enum {
        SAVES = 40,
        SITES = 7000
    };

    for (unsigned i = 1; i <= SAVES; i++)
        ck_assert_ok(save_busy(store, minute_at(START + i * MINUTE), 1, SITES, i, limits));
    ck_assert_uint_eq(count_stored(store), (uint64_t)SAVES * SITES);
}

TEST(a_lower_cap_shrinks_the_file_and_keeps_the_newest)
{
    const struct store_limits tiny = {128 << 10, 16 << 20};
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);

    for (unsigned i = 1; i <= 12; i++)
        ck_assert_ok(save_busy(store, minute_at(START + i * MINUTE), 1, 1500, i, SMALL));
    ck_assert_int_gt(file_size(scratch.file), tiny.max_bytes);
    ck_assert_ok(save_busy(store, minute_at(START + HOUR), 1, 500, 13, tiny));
    compact_fully(store, tiny);
    ck_assert_int_le(file_size(scratch.file), tiny.max_bytes);
    ck_assert_uint_eq(count_in(store, minute_at(START + HOUR)), 500);
    ck_assert_uint_eq(count_in(store, minute_at(START + MINUTE)), 0);
}

TEST(an_answer_over_its_limit_folds_and_keeps_the_total_of_its_window)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    struct span window = {START + MINUTE + 5 * SECOND, START + 4 * MINUTE + 4 * SECOND};

    for (unsigned i = 1; i <= 5; i++)
        ck_assert_ok(save_busy(store, minute_at(START + i * MINUTE), 10, 200, i, ROOMY));
    AUTO(profile_free) struct profile *profile = read_between(store, window, 100 << 10);
    ck_assert_uint_le(profile_bytes(profile), 100 << 10);
    ck_assert_uint_eq(count_faults(profile, window, 0), (5 + 10 + 10 + 5) * 200);
    ck_assert_ptr_nonnull(strstr(profile_text(profile, profile_note(profile, 1)->text), "folded"));
}

TEST(a_save_that_is_tried_again_counts_once)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);

    for (int attempt = 0; attempt < 2; attempt++)
        ck_assert_ok(save_busy(store, minute_at(START), 60, 1, 1, ROOMY));
    ck_assert_uint_eq(count_stored(store), 60);
}

static _Noreturn void write_until_killed(const char *path, unsigned first, int progress_fd)
{
    struct store *store = NULL;

    if (store_open(path, STORE_WRITE, &store) < 0)
        _exit(EXIT_FAILURE);
    for (unsigned i = first;; i++) {
        if (save_busy(store, (struct span){START + i * 20 * SECOND, START + (i + 1) * 20 * SECOND - 1}, 10,
                      10, i, ROOMY) < 0 ||
            write(progress_fd, &i, sizeof(i)) < 0 || store_compact(store, ROOMY) < 0)
            _exit(EXIT_FAILURE);
    }
}

TEST(a_kill_at_any_moment_leaves_every_finished_save)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    unsigned seed = 1, finished = 0;

    for (int round = 0; round < 15; round++) {
        int ends[2], status = 0;

        ck_assert_ok(pipe(ends));
        pid_t writer = fork();
        if (writer == 0)
            write_until_killed(scratch.file, finished + 1, ends[1]);
        close(ends[1]);
        ck_assert_int_gt(read(ends[0], &finished, sizeof(finished)), 0);
        usleep(rand_r(&seed) % 30000);
        kill(writer, SIGKILL);
        ck_assert(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
        while (read(ends[0], &finished, sizeof(finished)) > 0)
            continue;
        close(ends[0]);

        AUTO(store_close) struct store *store = open_for_writing(scratch.file);
        uint64_t count = count_stored(store);
        ck_assert_ok(store_verify(store));
        ck_assert(count == finished * UINT64_C(100) || count == (finished + 1) * UINT64_C(100));
    }
}

/* The limit cuts a transaction's writes short at every page in turn, the journal's and the file's. */
TEST(a_write_that_fails_half_way_changes_nothing)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    struct rlimit unlimited;
    int r = -1;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &unlimited);
    for (rlim_t size = 0; r < 0; size += 4096) {
        AUTO(store_close) struct store *store = open_for_writing(scratch.file);
        AUTO(profile_free) struct profile *profile = busy_profile(minute_at(START + MINUTE), 1, 500, 2);

        ck_assert_ok(save_busy(store, minute_at(START), 60, 1, 1, ROOMY));
        ck_assert_uint_eq(count_stored(store), 60);
        ck_assert_ok(store_verify(store));
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, unlimited.rlim_max});
        r = store_save(store, &profile, minute_at(START + MINUTE), (struct save_mark){1, 2}, ROOMY);
        setrlimit(RLIMIT_FSIZE, &unlimited);
        ck_assert_int_ne(r, -EBADMSG);
    }
    AUTO(store_close) struct store *store = open_for_writing(scratch.file);
    ck_assert_uint_eq(count_stored(store), 560);
}

TEST(one_wrong_byte_is_found_and_costs_one_segment)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO_BUFFER struct buffer aside = {0};
    struct store *store = open_for_writing(scratch.file);
    char byte = 0;

    for (unsigned i = 1; i <= 3; i++)
        ck_assert_ok(save_busy(store, minute_at(START + i * MINUTE), 1, 1000, i, ROOMY));
    store_close(store);
    AUTO_CLOSE int fd = open(scratch.file, O_RDWR);
    off_t offset = file_size(scratch.file) / 8192 * 4096 + 4096 + 2000;
    ck_assert_int_eq(pread(fd, &byte, 1, offset), 1);
    byte ^= 1;
    ck_assert_int_eq(pwrite(fd, &byte, 1, offset), 1);

    store = open_for_writing(scratch.file);
    ck_assert_int_eq(store_verify(store), -EBADMSG);
    store_close(store);
    ck_assert_ok(store_set_aside(scratch.file, &aside));
    ck_assert(ends_with(aside.data, "file.damaged-1") && file_size(aside.data) > offset);
    store = open_for_writing(scratch.file);
    ck_assert_ok(store_verify(store));
    compact_fully(store, ROOMY);
    ck_assert_uint_eq(count_stored(store), 2000);
    store_close(store);
}

TEST(no_more_than_three_damaged_files_are_kept)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    for (int i = 0; i < 5; i++) {
        AUTO_BUFFER struct buffer aside = {0};
        AUTO_CLOSE int fd = creat(scratch.file, 0600);
        struct store *store = NULL;

        ck_assert_int_eq(dprintf(fd, "%200d", i), 200);
        ck_assert_int_eq(store_open(scratch.file, STORE_WRITE, &store), -EBADMSG);
        ck_assert_ok(store_set_aside(scratch.file, &aside));
    }
    ck_assert_int_eq(scratch_clear(&scratch), 3);
}
