/* Reads an untrusted snapshot. */
#include "snapshot/snapshot.h"

#include "format.h"
#include "model/schema.h"
#include "snapshot/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define READ_CHUNK (1 << 20)
#define ALL_TABLES UINT64_MAX
#define WHAT_TO_TRY "copy it again or take a new snapshot"

struct reader {
    sqlite3 *db;
    struct loader *loader;
    struct checksum checksum; /* of the rows so far, with the file's version */
};

bool snapshot_sniff(const void *head, size_t size)
{
    static const char magic[] = "SQLite format 3";

    return size >= sizeof(magic) && memcmp(head, magic, sizeof(magic)) == 0;
}

static bool is_cut_short(const void *data, size_t size)
{
    if (size < HEADER_SIZE)
        return true;
    size_t page_size = header_word(data, HEADER_PAGE_SIZE) >> 16;

    return size < (page_size == 1 ? 65536 : page_size) * header_word(data, HEADER_PAGE_COUNT);
}

static int check_header(const void *data, size_t size, const char *name, struct error *error)
{
    if (snapshot_sniff(data, size) && is_cut_short(data, size))
        return error_set(error, -EBADMSG, "%s is truncated; " WHAT_TO_TRY, name);
    if (!snapshot_sniff(data, size) || header_word(data, HEADER_APPLICATION_ID) != SNAPSHOT_APPLICATION_ID)
        return error_set(error, -EMEDIUMTYPE,
                         "%s is not a faultd snapshot; make one with 'faultctl snapshot -o FILE'", name);
    uint32_t version = header_word(data, HEADER_USER_VERSION);
    if (version > SNAPSHOT_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "%s is a version %u snapshot, newer than this faultctl reads (%d); upgrade faultctl",
                         name, version, SNAPSHOT_VERSION);
    return version ? 0 : error_set(error, -EBADMSG, "%s is damaged in its header; " WHAT_TO_TRY, name);
}

static int read_row(struct reader *reader, sqlite3_stmt *select, enum table_id table, int64_t position)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS], *value = values;
    int index = 0;

    if (sqlite3_column_int64(select, index) != position)
        return -EBADMSG;
    COLUMNS_FOREACH (schema_of(table), column) {
        sqlite3_value *cell = sqlite3_column_value(select, ++index);
        int type = sqlite3_value_type(cell);

        *value = (struct stored_value){0};
        if (column->type == COLUMN_TEXT) {
            value->text = (const char *)sqlite3_value_text(cell);
            value->text_size = sqlite3_value_bytes(cell);
        } else if (type == SQLITE_INTEGER) {
            value->number = sqlite3_value_int64(cell);
        } else if (type != SQLITE_NULL) {
            return -EBADMSG;
        }
        value++;
    }
    checksum_add_row(&reader->checksum, table, values);
    return loader_add(reader->loader, table, values);
}

static int read_table(struct reader *reader, enum table_id table)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    AUTO_BUFFER struct buffer sql = {0};

    if (schema_of(table)->since > reader->checksum.version)
        return 0;
    buffer_printf(&sql, "SELECT id");
    COLUMNS_FOREACH (schema_of(table), column) {
        if (column->since > reader->checksum.version)
            buffer_printf(&sql, ", NULL");
        else
            buffer_printf(&sql, ", `%s`", column->name);
    }
    buffer_printf(&sql, " FROM %s NOT INDEXED", schema_of(table)->name);
    if (sql.error)
        return sql.error;
    if (sqlite3_prepare_v2(reader->db, sql.data, -1, &select, NULL) != SQLITE_OK)
        return -EBADMSG;
    for (int64_t position = 1;; position++) {
        int r = sqlite3_step(select);

        if (r != SQLITE_ROW)
            return r == SQLITE_DONE ? 0 : -EBADMSG;
        r = read_row(reader, select, table, position);
        if (r < 0)
            return r;
    }
}

static int check_checksum(const struct reader *reader, const char *name, struct profile *profile,
                          struct error *error)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    bool has_table =
        sqlite3_prepare_v2(reader->db, "SELECT xxh3 FROM " CHECKSUM_TABLE, -1, &select, NULL) == SQLITE_OK;

    /* The version alone does not decide: damage may have lowered it. */
    if (!has_table && reader->checksum.version < FIRST_VERSION_WITH_CHECKSUM)
        return 0;
    bool has_row = has_table && sqlite3_step(select) == SQLITE_ROW;
    const char *stored = has_row ? (const char *)sqlite3_column_text(select, 0) : NULL;

    if (stored && streq(stored, CHECKSUM_EDITED)) {
        profile_add_note(profile, "a snapshot was edited after faultctl wrote it");
        return 0;
    }
    if (stored && streq(stored, checksum_text(reader->checksum).text))
        return 0;
    return error_set(error, -EBADMSG,
                     "%s is damaged: its rows do not match its checksum; " WHAT_TO_TRY
                     " (if you changed it on purpose: UPDATE " CHECKSUM_TABLE " SET xxh3 = '" CHECKSUM_EDITED
                     "')",
                     name);
}

static int open_image(const void *data, size_t size, sqlite3 **db)
{
    if (database_open_in_memory(db) != SQLITE_OK)
        return -ENOMEM;
    database_distrust(*db);
    sqlite3_limit(*db, SQLITE_LIMIT_LENGTH, 32 * PROFILE_MAX_TEXT);
    return sqlite3_deserialize(*db, "main", (unsigned char *)data, (sqlite3_int64)size, (sqlite3_int64)size,
                               SQLITE_DESERIALIZE_READONLY) == SQLITE_OK
               ? 0
               : -EBADMSG;
}

/* SQLite opens no image in memory that is marked for a write-ahead log, as some database browsers leave it.
 */
static const void *without_wal_mark(const void *data, size_t size, struct buffer *copy)
{
    static const char rollback[] = {1, 1};

    if (memcmp((const char *)data + HEADER_JOURNAL_MODES, rollback, sizeof(rollback)) == 0 ||
        buffer_append(copy, data, size) < 0)
        return data;
    memcpy(copy->data + HEADER_JOURNAL_MODES, rollback, sizeof(rollback));
    return copy->data;
}

static int read_image(const void *data, size_t size, const char *name, uint64_t tables,
                      struct profile *profile, struct error *error)
{
    AUTO(loader_free) struct loader *loader = NULL;
    AUTO_BUFFER struct buffer copy = {0};
    AUTO(sqlite3_close) sqlite3 *db = NULL;
    int r = check_header(data, size, name, error);

    if (r < 0)
        return r;
    r = loader_new(profile, &loader) ?: open_image(without_wal_mark(data, size, &copy), size, &db);

    struct reader reader = {db, loader, {.version = header_word(data, HEADER_USER_VERSION)}};
    for (int table = 0; r == 0 && table < TABLE_COUNT; table++) {
        r = tables >> table & 1 ? read_table(&reader, table) : 0;
        if (r == -EBADMSG)
            return error_set(error, r, "%s is damaged in its table '%s'; " WHAT_TO_TRY, name,
                             schema_of(table)->name);
    }
    if (r < 0)
        return error_errno(error, r, "cannot read %s: %m", name);
    return tables == ALL_TABLES ? check_checksum(&reader, name, profile, error) : 0;
}

int snapshot_read_memory(const void *data, size_t size, const char *name, struct profile *profile,
                         struct error *error)
{
    return read_image(data, size, name, ALL_TABLES, profile, error);
}

int snapshot_read(const char *path, struct profile *profile, struct error *error)
{
    return snapshot_read_tables(path, ALL_TABLES, profile, error);
}

int snapshot_read_tables(const char *path, uint64_t tables, struct profile *profile, struct error *error)
{
    AUTO_BUFFER struct buffer image = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t r = fd < 0 ? -errno : 1;
    struct stat status;

    if (r > 0 && fstat(fd, &status) == 0 && buffer_reserve(&image, status.st_size + READ_CHUNK) == 0)
        advise_huge_pages(image.data, status.st_size);
    while (r > 0 && (image.size < HEADER_SIZE || snapshot_sniff(image.data, image.size)))
        r = buffer_read(&image, fd, READ_CHUNK);
    if (r < 0)
        return error_errno(error, (int)r, "cannot read %s: %m; check the path", path);
    return read_image(image.data, image.size, path, tables, profile, error);
}
