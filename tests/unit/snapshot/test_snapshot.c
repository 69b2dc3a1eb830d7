#include "as_json.h"
#include "base/buffer.h"
#include "model/random_profile.h"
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

TEST(a_changed_value_or_a_lost_last_row_fails_the_checksum)
{
    static const char *const changes[] = {
        "UPDATE faults SET count = count + 1 WHERE id = 3",
        "UPDATE faults SET weight = weight + 1 WHERE id = 3",
        "UPDATE symbols SET function = 'other' WHERE id = 1",
        "UPDATE notes SET text = NULL WHERE text = ''",
        "DELETE FROM faults WHERE id = (SELECT max(id) FROM faults)",
        "DELETE FROM faultd_checksum",
        "DROP TABLE faultd_checksum",
        "PRAGMA user_version = 1",
    };
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        write_random_snapshot(scratch.file);
        edit(scratch.file, changes[i]);
        assert_refused(scratch.file, -EBADMSG, "checksum");
    }
}

TEST(a_snapshot_that_was_edited_on_purpose_opens_and_says_so)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(profile_free) struct profile *read = empty_profile();

    write_random_snapshot(scratch.file);
    edit(scratch.file,
         "UPDATE faults SET count = 7; DELETE FROM notes; UPDATE faultd_checksum SET xxh3 = 'edited'");
    ck_assert_ok(snapshot_read(scratch.file, read, NULL));
    ck_assert_uint_eq(profile_fault(read, 1)->count, 7);
    ck_assert_ptr_nonnull(strstr(profile_text(read, profile_note(read, 1)->text), "edited"));
}

static size_t offset_of_data(const struct buffer *image, unsigned *seed)
{
    size_t offset = rand_r(seed) % image->size;

    while (!image->data[offset]) /* Much of a small file is unused. */
        offset = rand_r(seed) % image->size;
    return offset;
}

/* One flipped bit, a few wrong bytes, or a sector that is zeroed or written to the wrong place. */
static void damage_at_random(struct buffer *image, unsigned kind, unsigned *seed)
{
    enum {
        SECTOR = 512
    };
    size_t offset = offset_of_data(image, seed);
    char *sector = image->data + offset / SECTOR * SECTOR;

    if (kind == 0)
        ((uint8_t *)image->data)[offset] ^= 1 << rand_r(seed) % 8;
    for (int i = 0; kind == 1 && i < 3; i++)
        image->data[offset_of_data(image, seed)] = (char)rand_r(seed);
    if (kind == 2)
        memset(sector, 0, SECTOR);
    if (kind == 3)
        memmove(sector, image->data + rand_r(seed) % (image->size / SECTOR) * SECTOR, SECTOR);
}

TEST(no_damaged_snapshot_opens_with_different_figures)
{
    AUTO(profile_free) struct profile *written = random_profile(1, 20);
    AUTO_BUFFER struct buffer image = {0};
    unsigned seed = 1, only_by_checksum = 0;

    ck_assert_ok(snapshot_write_memory(written, &image));
    for (unsigned round = 0; round < 600; round++) {
        AUTO(profile_free) struct profile *read = empty_profile();
        AUTO_BUFFER struct buffer damaged = {0};
        struct error error = {0};

        ck_assert_ok(buffer_append(&damaged, image.data, image.size));
        damage_at_random(&damaged, round % 4, &seed);
        if (snapshot_read_memory(damaged.data, damaged.size, "damaged", read, &error) == 0)
            assert_same_profile(written, read);
        only_by_checksum += strstr(error.text, "checksum") != NULL;
    }
    ck_assert_uint_gt(only_by_checksum, 50);
}
