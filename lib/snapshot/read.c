/* Reads an untrusted snapshot. */
#include "snapshot/snapshot.h"

#include "database.h"
#include "model/loader.h"
#include "scan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define READ_CHUNK (1 << 20)

bool snapshot_sniff(const void *head, size_t size)
{
    static const char magic[] = "SQLite format 3";

    return size >= sizeof(magic) && memcmp(head, magic, sizeof(magic)) == 0;
}

static bool is_cut_short(const void *data, size_t size)
{
    return size < HEADER_SIZE || size < snapshot_page_size(data) * header_word(data, HEADER_PAGE_COUNT);
}

static int check_header(const void *data, size_t size, const char *name, struct error *error)
{
    if (snapshot_sniff(data, size) && is_cut_short(data, size))
        return error_set(error, -EBADMSG, "%s is truncated; copy it again or take a new snapshot", name);
    if (!snapshot_sniff(data, size) || header_word(data, HEADER_APPLICATION_ID) != SNAPSHOT_APPLICATION_ID)
        return error_set(error, -EMEDIUMTYPE,
                         "%s is not a faultd snapshot; make one with 'faultctl snapshot -o FILE'", name);
    uint32_t version = header_word(data, HEADER_USER_VERSION);
    if (version > SNAPSHOT_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "%s is a version %u snapshot, newer than this faultctl reads (%d); upgrade faultctl",
                         name, version, SNAPSHOT_VERSION);
    return 0;
}

static int read_row(sqlite3_stmt *select, enum table_id table, int64_t position, struct loader *loader)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS] = {0}, *value = values;
    int index = 0;

    if (sqlite3_column_int64(select, index) != position)
        return -EBADMSG;
    COLUMNS_FOREACH (schema_of(table), column) {
        int type = sqlite3_column_type(select, ++index);
        if (column->type == COLUMN_TEXT) {
            value->text = (const char *)sqlite3_column_text(select, index);
            value->text_size = sqlite3_column_bytes(select, index);
        } else if (type == SQLITE_INTEGER || type == SQLITE_NULL) {
            value->number = sqlite3_column_int64(select, index);
        } else {
            return -EBADMSG;
        }
        value++;
    }
    return loader_add(loader, table, values);
}

static int read_table(sqlite3 *db, enum table_id table, uint32_t version, int64_t scanned,
                      struct loader *loader)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    AUTO_BUFFER struct buffer sql = {0};

    buffer_printf(&sql, "SELECT ");
    append_column_names(&sql, schema_of(table), version);
    buffer_printf(&sql, " FROM %s NOT INDEXED", schema_of(table)->name);
    if (scanned)
        buffer_printf(&sql, " WHERE id > %lld", (long long)scanned);
    if (sql.error)
        return sql.error;
    if (sqlite3_prepare_v2(db, sql.data, -1, &select, NULL) != SQLITE_OK)
        return -EBADMSG;
    for (int64_t position = scanned + 1;; position++) {
        int r = sqlite3_step(select);

        if (r != SQLITE_ROW)
            return r == SQLITE_DONE ? 0 : -EBADMSG;
        r = read_row(select, table, position, loader);
        if (r < 0)
            return r;
    }
}

static int open_image(const void *data, size_t size, sqlite3 **db)
{
    if (sqlite3_open(":memory:", db) != SQLITE_OK)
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

int snapshot_read_memory(const void *data, size_t size, const char *name, struct profile *profile,
                         struct error *error)
{
    AUTO(loader_free) struct loader *loader = NULL;
    AUTO_BUFFER struct buffer copy = {0};
    AUTO(sqlite3_close) sqlite3 *db = NULL;
    int r = check_header(data, size, name, error);

    if (r < 0)
        return r;
    r = loader_new(profile, &loader) ?: open_image(without_wal_mark(data, size, &copy), size, &db);
    for (int table = 0; r == 0 && table < TABLE_COUNT; table++) {
        int64_t scanned = scan_table(db, data, size, table, loader);

        r = scanned < 0 ? (int)scanned
                        : read_table(db, table, header_word(data, HEADER_USER_VERSION), scanned, loader);
        if (r == -EBADMSG)
            return error_set(error, r,
                             "%s is damaged in its table '%s'; copy it again or take a new snapshot", name,
                             schema_of(table)->name);
    }
    return r < 0 ? error_set(error, r, "cannot read %s: %s", name, strerror(-r)) : 0;
}

int snapshot_read(const char *path, struct profile *profile, struct error *error)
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
        return error_set(error, (int)r, "cannot read %s: %s; check the path", path, strerror((int)-r));
    return snapshot_read_memory(image.data, image.size, path, profile, error);
}
