/* Opens the store, and holds all of its SQL. */
#include "tables.h"

#include "snapshot/snapshot.h"
#include "snapshot/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define LOCK_PATIENCE_MS 20000
#define MAX_SEGMENTS 1000000
#define VFS_NAME "faultd"

struct store {
    sqlite3 *db;
    int64_t page_size;
};

static const char schema[] =
    "CREATE TABLE segments (first_save INTEGER PRIMARY KEY, last_save INTEGER NOT NULL, tier INTEGER NOT "
    "NULL,"
    " since_ns INTEGER NOT NULL, until_ns INTEGER NOT NULL, first_ns INTEGER NOT NULL,"
    " last_ns INTEGER NOT NULL, snapshot BLOB NOT NULL);"
    "CREATE TABLE latest_save (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, number INTEGER NOT NULL);";

static int to_errno(const struct store *store, int result)
{
    switch (result) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return -EBUSY;
    case SQLITE_READONLY:
        return sqlite3_extended_errcode(store->db) == SQLITE_READONLY_ROLLBACK ? -EUCLEAN : -EACCES;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
        return -(sqlite3_system_errno(store->db) ?: EIO);
    default:
        return -EBADMSG;
    }
}

static int execute(struct store *store, const char *sql)
{
    return to_errno(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

/* Prepares `sql`, and binds `numbers` to its first parameters. */
static int prepare(struct store *store, const char *sql, const int64_t *numbers, int count,
                   sqlite3_stmt **out)
{
    int r = to_errno(store, sqlite3_prepare_v2(store->db, sql, -1, out, NULL));

    for (int i = 0; r == 0 && i < count; i++)
        sqlite3_bind_int64(*out, i + 1, numbers[i]);
    return r;
}

/* Returns 1 for a row and 0 at the end. */
static int step(struct store *store, sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);

    return result == SQLITE_ROW ? 1 : to_errno(store, result);
}

static int get_number(struct store *store, const char *sql, int64_t *out)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    int r = prepare(store, sql, NULL, 0, &select) ?: step(store, select);

    *out = r > 0 ? sqlite3_column_int64(select, 0) : 0;
    return MIN(r, 0);
}

bool store_sniff(const void *head, size_t size)
{
    return size >= HEADER_SIZE && snapshot_sniff(head, size) &&
           header_word(head, HEADER_APPLICATION_ID) == STORE_APPLICATION_ID;
}

/* SQLite may write as it opens, to finish a journal, so the version is first read without it. */
static int check_header(const char *path, enum store_mode mode)
{
    AUTO_CLOSE int fd =
        open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | (mode == STORE_WRITE ? O_CREAT : 0), 0600);
    char header[HEADER_SIZE];
    ssize_t size = fd < 0 ? -1 : pread(fd, header, sizeof(header), 0);

    if (size < 0)
        return -errno;
    if (size == HEADER_SIZE && snapshot_sniff(header, size) &&
        header_word(header, HEADER_USER_VERSION) > STORE_VERSION)
        return -EPROTONOSUPPORT;
    return 0;
}

static int keep_path(UNUSED sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    sqlite3_snprintf(size, out, "%s", path);
    return strlen(path) < (size_t)size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* SQLite would make a path absolute, but without privileges the folders above ours may be closed to us. */
static void register_vfs(void)
{
    static sqlite3_vfs vfs;

    if (sqlite3_vfs_find(VFS_NAME))
        return;
    vfs = *sqlite3_vfs_find(NULL);
    vfs.zName = VFS_NAME;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
}

static int create_tables(struct store *store)
{
    AUTO_BUFFER struct buffer sql = {0};

    buffer_printf(&sql,
                  "PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE; PRAGMA application_id = %d;"
                  "PRAGMA user_version = %d; %s COMMIT",
                  STORE_APPLICATION_ID, STORE_VERSION, schema);
    return sql.error ?: execute(store, sql.data);
}

/* Version 1 has the same tables, and its segments stay readable. It must refuse the store from now on. */
static int raise_version(struct store *store)
{
    AUTO_BUFFER struct buffer sql = {0};

    return buffer_printf(&sql, "PRAGMA user_version = %d", STORE_VERSION) ?: execute(store, sql.data);
}

static int check_or_create(struct store *store, enum store_mode mode)
{
    int64_t id = 0, version = 0, has_tables = 0;
    int r = store_begin(store, STORE_READ);

    r = r ?: get_number(store, "PRAGMA application_id", &id);
    r = r ?: get_number(store, "PRAGMA user_version", &version);
    if (r == 0 && version > STORE_VERSION)
        return -EPROTONOSUPPORT;
    r = r ?: get_number(store, "SELECT 1 FROM sqlite_schema", &has_tables);
    r = r ?: get_number(store, "PRAGMA page_size", &store->page_size);
    store_end(store);
    if (r < 0)
        return r;
    if (has_tables && (id != STORE_APPLICATION_ID || version < 1))
        return -EBADMSG;
    if (mode == STORE_READ)
        return has_tables ? 0 : -ENOENT;
    /* No write-ahead log: with one, even reading needs room on the disk. */
    r = execute(store,
                "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST");
    if (r < 0 || !has_tables)
        return r ?: create_tables(store);
    return version < STORE_VERSION ? raise_version(store) : 0;
}

int store_open(const char *path, enum store_mode mode, struct store **out)
{
    AUTO(store_close) struct store *store = calloc(1, sizeof(*store));
    int flags = mode == STORE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    int r = store ? check_header(path, mode) : -ENOMEM;

    if (r < 0)
        return r;
    register_vfs();
    r = sqlite3_open_v2(path, &store->db, flags, VFS_NAME);
    if (r != SQLITE_OK)
        return to_errno(store, r);
    database_distrust(store->db);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(store->db, LOCK_PATIENCE_MS);
    r = check_or_create(store, mode);
    if (r == 0)
        *out = TAKE(store);
    return r;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    sqlite3_close(store->db);
    free(store);
}

int store_begin(struct store *store, enum store_mode mode)
{
    return execute(store, mode == STORE_WRITE ? "BEGIN IMMEDIATE" : "BEGIN");
}

int store_commit(struct store *store)
{
    return execute(store, "COMMIT");
}

void store_end(struct store *store)
{
    if (!sqlite3_get_autocommit(store->db))
        execute(store, "ROLLBACK");
}

static bool is_plausible(const struct segment *segment)
{
    return segment->first_save > 0 && segment->first_save <= segment->last_save &&
           segment->last_save < INT64_MAX / 2 && segment->events.first_ns >= 0 &&
           segment->events.first_ns <= segment->cover.first_ns &&
           segment->cover.first_ns <= segment->cover.last_ns &&
           segment->cover.last_ns <= segment->events.last_ns;
}

int store_list(struct store *store, struct buffer *segments)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    int r =
        prepare(store,
                "SELECT first_save, last_save, tier, since_ns, until_ns, first_ns, last_ns, length(snapshot)"
                " FROM segments ORDER BY first_save",
                NULL, 0, &select);

    for (size_t count = 0; r == 0 && (r = step(store, select)) > 0; count++) {
        int64_t values[8];

        for (int i = 0; i < (int)ARRAY_SIZE(values); i++)
            values[i] = sqlite3_column_int64(select, i);
        struct segment segment = {
            values[0], values[1], values[2], {values[3], values[4]}, {values[5], values[6]}, values[7]};
        r = is_plausible(&segment) && count < MAX_SEGMENTS
                ? buffer_append(segments, &segment, sizeof(segment))
                : -EBADMSG;
    }
    return r;
}

int store_fetch(struct store *store, const struct segment *segment, struct buffer *packed)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *select = NULL;
    int r = prepare(store, "SELECT snapshot FROM segments WHERE first_save = ? AND last_save = ?",
                    (const int64_t[]){segment->first_save, segment->last_save}, 2, &select)
                ?: step(store, select);

    if (r <= 0)
        return r ?: -ESTALE;
    const void *data = sqlite3_column_blob(select, 0);
    return data ? buffer_append(packed, data, sqlite3_column_bytes(select, 0)) : -EBADMSG;
}

int store_insert(struct store *store, const struct segment *segment, const struct buffer *packed)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *insert = NULL;
    const int64_t values[] = {segment->first_save,     segment->last_save,     segment->tier,
                              segment->cover.first_ns, segment->cover.last_ns, segment->events.first_ns,
                              segment->events.last_ns};
    int r = prepare(store, "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values, ARRAY_SIZE(values),
                    &insert);

    if (r == 0)
        sqlite3_bind_blob64(insert, ARRAY_SIZE(values) + 1, packed->data, packed->size, SQLITE_STATIC);
    return r ?: step(store, insert);
}

int store_delete(struct store *store, const struct segment *segment)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    int r = prepare(store, "DELETE FROM segments WHERE first_save = ? AND last_save = ?",
                    (const int64_t[]){segment->first_save, segment->last_save}, 2, &statement)
                ?: step(store, statement);

    return r ?: sqlite3_changes(store->db) ? 0 : -ESTALE;
}

int store_get_mark(struct store *store, struct save_mark *mark)
{
    return get_number(store, "SELECT run FROM latest_save", &mark->run)
               ?: get_number(store, "SELECT number FROM latest_save", &mark->number);
}

int store_lacks_run(struct store *store, int64_t run)
{
    struct save_mark mark = {0};
    int64_t has_segments = 0;
    int r = store_get_mark(store, &mark) ?: get_number(store, "SELECT 1 FROM segments", &has_segments);

    /* A repair may have saved segments of this run without the mark. */
    return r ?: mark.run != run && (mark.run || !has_segments);
}

int store_set_mark(struct store *store, struct save_mark mark)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *replace = NULL;

    return prepare(store, "REPLACE INTO latest_save VALUES (1, ?, ?)",
                   (const int64_t[]){mark.run, mark.number}, 2, &replace)
               ?: step(store, replace);
}

int store_space(struct store *store, struct store_space *space)
{
    int64_t pages = 0, free_pages = 0;
    int r = get_number(store, "PRAGMA page_count", &pages)
                ?: get_number(store, "PRAGMA freelist_count", &free_pages);

    *space = (struct store_space){pages * store->page_size, MAX(pages - free_pages, 0) * store->page_size};
    return r;
}

int store_trim(struct store *store, uint64_t bytes)
{
    AUTO_BUFFER struct buffer sql = {0};

    buffer_printf(&sql, "PRAGMA incremental_vacuum(%" PRIu64 ")",
                  MIN(bytes / store->page_size + 1, INT32_MAX));
    return sql.error ?: execute(store, sql.data);
}

int store_check_pages(struct store *store)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *check = NULL;
    int r = prepare(store, "PRAGMA quick_check(1)", NULL, 0, &check) ?: step(store, check);

    if (r < 0)
        return r;
    return r > 0 && streq((const char *)sqlite3_column_text(check, 0) ?: "", "ok") ? 0 : -EBADMSG;
}
