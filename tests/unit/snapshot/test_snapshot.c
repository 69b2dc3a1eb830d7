#include "base/buffer.h"
#include "model/random_profile.h"
#include "query/report.h"
#include "scratch.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>

static void write_random_snapshot(const char *path)
{
    AUTO(profile_free) struct profile *profile = random_profile(1, 20);

    ck_assert_ok(snapshot_write(path, profile, NULL));
}

static void load_image(const char *path, struct buffer *image)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    while (buffer_read(image, fd, 1 << 16) > 0)
        continue;
    ck_assert(snapshot_sniff(image->data, image->size));
}

static void edit(const char *path, const char *sql)
{
    sqlite3 *db = NULL;

    ck_assert_int_eq(sqlite3_open(path, &db), SQLITE_OK);
    ck_assert_msg(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK, "%s: %s", sql, sqlite3_errmsg(db));
    sqlite3_close(db);
}

static void assert_refused(const char *path, int code, const char *words)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    struct error error = {0};

    ck_assert_msg(snapshot_read(path, profile, &error) == code && strstr(error.text, words) &&
                      strstr(error.text, path),
                  "expected '%s', got '%s'", words, error.text);
}

TEST(every_column_survives_a_round_trip)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    for (unsigned seed = 0; seed < 5; seed++) {
        AUTO(profile_free) struct profile *written = random_profile(seed, seed * 20), *read = empty_profile();

        ck_assert_ok(snapshot_write(scratch.file, written, NULL));
        ck_assert_ok(snapshot_read(scratch.file, read, NULL));
        assert_same_profile(written, read);
    }
}

TEST(a_users_own_tables_indexes_and_journal_mode_do_no_harm)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(profile_free) struct profile *written = random_profile(1, 20), *read = empty_profile();
    struct error error = {0};

    ck_assert_ok(snapshot_write(scratch.file, written, NULL));
    edit(scratch.file,
         "CREATE INDEX mine ON faults (count); CREATE VIEW total AS SELECT sum(count) FROM faults;"
         "ALTER TABLE faults ADD COLUMN remark; PRAGMA journal_mode = WAL");
    ck_assert_msg(snapshot_read(scratch.file, read, &error) == 0, "%s", error.text);
    assert_same_profile(written, read);
}

TEST(a_truncated_snapshot_is_refused_at_every_length)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO_BUFFER struct buffer image = {0};

    write_random_snapshot(scratch.file);
    load_image(scratch.file, &image);
    for (off_t size = (off_t)image.size - 1; size >= 16; size -= size > 4096 ? 2048 : 15) {
        ck_assert_ok(truncate(scratch.file, size));
        assert_refused(scratch.file, -EBADMSG, "truncated");
    }
}

TEST(foreign_and_newer_files_are_refused)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    assert_refused(scratch.file, -ENOENT, "No such file");
    assert_refused(scratch.folder, -EISDIR, "directory");
    assert_refused("/dev/null", -EMEDIUMTYPE, "not a faultd snapshot");
    assert_refused("/dev/zero", -EMEDIUMTYPE, "not a faultd snapshot");
    edit(scratch.file, "CREATE TABLE faults (count)");
    assert_refused(scratch.file, -EMEDIUMTYPE, "not a faultd snapshot");
    write_random_snapshot(scratch.file);
    edit(scratch.file, "PRAGMA user_version = 1000");
    assert_refused(scratch.file, -EPROTONOSUPPORT, "version 1000");
}

TEST(rows_that_cannot_be_right_are_refused)
{
    static const char *const damage[][2] = {
        {"UPDATE faults SET thread = 1000", "'faults'"},
        {"UPDATE faults SET stack = -1", "'faults'"},
        {"UPDATE faults SET count = -1", "'faults'"},
        {"UPDATE faults SET count = 1.5", "'faults'"},
        {"UPDATE faults SET kind = 256", "'faults'"},
        {"UPDATE frames SET ip = 'text'", "'frames'"},
        {"UPDATE stacks SET caller = id", "'stacks'"},
        {"UPDATE symbols SET inlined_into = id + 1", "'symbols'"},
        {"DELETE FROM threads WHERE id = 2", "'threads'"},
        {"DROP TABLE pages", "'pages'"},
        {"ALTER TABLE losses DROP COLUMN count", "'losses'"},
        {"DROP TABLE notes; CREATE VIEW notes AS WITH RECURSIVE endless(id) AS "
         "(SELECT 1 UNION ALL SELECT id + 1 FROM endless) SELECT id, 'x' AS text FROM endless",
         "'notes'"},
    };
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
        write_random_snapshot(scratch.file);
        edit(scratch.file, damage[i][0]);
        assert_refused(scratch.file, -EBADMSG, damage[i][1]);
    }
}

TEST(a_snapshot_with_flipped_bytes_is_refused_or_can_be_reported)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO_BUFFER struct buffer image = {0};
    AUTO(query_free) struct query *query = NULL;
    unsigned seed = 1, refused = 0, rounds = 200;

    write_random_snapshot(scratch.file);
    load_image(scratch.file, &image);
    ck_assert_ok(query_new(&query));
    ck_assert_ok(query_set(query, "by", "pid,tid,unit,ip,caller,stack,cause,mapping,time,released_by", NULL));
    for (unsigned round = 0; round < rounds; round++) {
        AUTO(profile_free) struct profile *profile = empty_profile();
        AUTO(json_decref) json_t *report = NULL;
        AUTO_BUFFER struct buffer damaged = {0};

        ck_assert_ok(buffer_append(&damaged, image.data, image.size));
        for (int flip = 0; flip < 10; flip++)
            damaged.data[rand_r(&seed) % damaged.size] = (char)rand_r(&seed);
        if (snapshot_read_memory(damaged.data, damaged.size, "damaged", profile, NULL) < 0)
            refused++;
        else
            ck_assert_ok(report_to_json(profile, query, &report));
    }
    ck_assert(refused > 0 && refused < rounds);
}
