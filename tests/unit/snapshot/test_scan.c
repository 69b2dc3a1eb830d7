/* The shortcut through a table's pages must read what SQLite would. */
#include "base/buffer.h"
#include "model/random_profile.h"
#include "scratch.h"
#include "snapshot/snapshot.h"

#include <fcntl.h>
#include <sqlite3.h>

#define ROWS 3000

/* Integers of every width and sign, in small pages, so that the tree has three levels. */
static struct profile *write_deep_table(const char *path, const char *then)
{
    struct profile *profile = empty_profile();
    sqlite3 *db = NULL;

    for (uint64_t i = 0; i < ROWS; i++) {
        uint64_t edge = UINT64_C(1) << i % 64;

        profile_put_fault(profile, &(struct fault_row){.bucket_ns = (int64_t)i,
                                                       .span = {(int64_t)-edge, (int64_t)(edge - 1)},
                                                       .count = edge / 2,
                                                       .flags = i % 256});
    }
    ck_assert_ok(snapshot_write(path, profile, NULL));
    ck_assert_int_eq(sqlite3_open(path, &db) ?: sqlite3_exec(db, "PRAGMA page_size = 512; VACUUM", NULL, NULL, NULL) ?: sqlite3_exec(db, then, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    return profile;
}

TEST(a_deep_table_is_read_alike_whether_or_not_sqlite_has_to_take_over)
{
    static const char *const edits[] = {
        "",
        "ALTER TABLE faults ADD x DEFAULT 1; UPDATE faults SET x = 2 WHERE id > 1234; ALTER TABLE faults "
        "DROP x",
        "ALTER TABLE faults ADD remark; UPDATE faults SET remark = zeroblob(5000) WHERE id = 1234",
        "ALTER TABLE faults RENAME bytes TO b; ALTER TABLE faults ADD bytes DEFAULT 0; ALTER TABLE faults "
        "DROP b",
    };
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
        AUTO(profile_free)
        struct profile *written = write_deep_table(scratch.file, edits[i]), *read = empty_profile();

        ck_assert_ok(snapshot_read(scratch.file, read, NULL));
        assert_same_profile(written, read);
        ck_assert_ok(snapshot_read(scratch.file, read, NULL));
        ck_assert_uint_eq(profile_count(read, TABLE_FAULTS), ROWS);
    }
}

TEST(damaged_pages_are_never_read_beyond_the_image)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO(profile_free)
    struct profile *written = write_deep_table(scratch.file, "DELETE FROM faults WHERE id > 300; VACUUM");
    AUTO_CLOSE int fd = open(scratch.file, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer image = {0};
    unsigned seed = 1, refused = 0;

    while (buffer_read(&image, fd, 1 << 16) > 0)
        continue;
    for (unsigned round = 0; round < 200; round++) {
        AUTO(profile_free) struct profile *profile = empty_profile();
        AUTO_FREE char *damaged = memcpy(malloc(image.size), image.data, image.size);

        /* A page starts with its type, its number of cells, and where they are. */
        for (int flip = 0; flip < 3; flip++)
            damaged[rand_r(&seed) % (image.size / 512) * 512 + rand_r(&seed) % 24] = (char)rand_r(&seed);
        refused += snapshot_read_memory(damaged, image.size, "damaged", profile, NULL) < 0;
    }
    ck_assert(refused > 0 && refused < 200);
}
