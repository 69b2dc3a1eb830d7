/* Builds a snapshot in memory and writes it out in one piece. */
#include "snapshot/snapshot.h"

#include "base/output_file.h"
#include "format.h"
#include "model/schema.h"
#include "snapshot/sqlite.h"

#include <errno.h>

static int execute(sqlite3 *db, const struct buffer *sql)
{
    return sql->error ? SQLITE_NOMEM : sqlite3_exec(db, sql->data, NULL, NULL, NULL);
}

static int create_table(sqlite3 *db, const struct table_schema *schema)
{
    AUTO_BUFFER struct buffer sql = {0};

    buffer_printf(&sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY", schema->name);
    COLUMNS_FOREACH (schema, column) {
        buffer_printf(&sql, ", \"%s\" %s", column->name, column->type == COLUMN_TEXT ? "TEXT" : "INTEGER");
        if (column->type == COLUMN_REFERENCE)
            buffer_printf(&sql, " REFERENCES %s", schema_of(column->target)->name);
    }
    buffer_printf(&sql, ")");
    return execute(db, &sql);
}

static int insert_row(sqlite3_stmt *insert, const struct profile *profile, enum table_id table, uint32_t id,
                      struct checksum *checksum)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS], *value = values;
    int parameter = 1;

    profile_stored_values(profile, table, id, values);
    checksum_add_row(checksum, table, values);
    sqlite3_bind_int64(insert, parameter, id);
    COLUMNS_FOREACH (schema_of(table), column) {
        if (column->type == COLUMN_TEXT || (column->type == COLUMN_REFERENCE && !value->number))
            sqlite3_bind_text(insert, ++parameter, value->text, (int)value->text_size, SQLITE_STATIC);
        else
            sqlite3_bind_int64(insert, ++parameter, value->number);
        value++;
    }
    sqlite3_step(insert);
    return sqlite3_reset(insert);
}

static int write_table(sqlite3 *db, const struct profile *profile, enum table_id table,
                       struct checksum *checksum)
{
    const struct table_schema *schema = schema_of(table);
    AUTO(sqlite3_finalize) sqlite3_stmt *insert = NULL;
    AUTO_BUFFER struct buffer sql = {0};

    buffer_printf(&sql, "INSERT INTO %s VALUES (?", schema->name);
    COLUMNS_FOREACH (schema, column)
        buffer_printf(&sql, ", ?");
    buffer_printf(&sql, ")");

    int r = sql.error ? SQLITE_NOMEM : create_table(db, schema) ?: sqlite3_prepare_v2(db, sql.data, -1, &insert, NULL);
    for (uint32_t id = 1; r == SQLITE_OK && id <= profile_count(profile, table); id++)
        r = insert_row(insert, profile, table, id, checksum);
    return r;
}

static int fill_database(sqlite3 *db, const struct profile *profile)
{
    AUTO_BUFFER struct buffer sql = {0};
    struct checksum checksum = {.version = SNAPSHOT_VERSION};

    buffer_printf(&sql, "PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN",
                  SNAPSHOT_APPLICATION_ID, SNAPSHOT_VERSION);
    int r = execute(db, &sql);
    for (int table = 0; r == SQLITE_OK && table < TABLE_COUNT; table++)
        r = write_table(db, profile, table, &checksum);
    buffer_clear(&sql);
    buffer_printf(&sql, "CREATE TABLE %s (xxh3 TEXT); INSERT INTO %s VALUES ('%s'); COMMIT", CHECKSUM_TABLE,
                  CHECKSUM_TABLE, checksum_text(checksum).text);
    return r ?: execute(db, &sql);
}

static int build_image(const struct profile *profile, unsigned char **image, sqlite3_int64 *size)
{
    AUTO(sqlite3_close) sqlite3 *db = NULL;
    int r = database_open_in_memory(&db) ?: fill_database(db, profile);

    *image = r == SQLITE_OK ? sqlite3_serialize(db, "main", size, 0) : NULL;
    return *image ? SQLITE_OK : r ?: SQLITE_NOMEM;
}

int snapshot_write_memory(const struct profile *profile, struct buffer *out)
{
    AUTO(sqlite3_free) unsigned char *image = NULL;
    sqlite3_int64 size = 0;

    return build_image(profile, &image, &size) == SQLITE_OK ? buffer_append(out, image, size) : -ENOMEM;
}

int snapshot_write(const char *path, const struct profile *profile, struct error *error)
{
    AUTO(output_file_free) struct output_file *file = NULL;
    AUTO(sqlite3_free) unsigned char *image = NULL;
    sqlite3_int64 size = 0;
    int r = output_file_open(path, &file, error);

    if (r < 0)
        return r;
    r = build_image(profile, &image, &size);
    if (r != SQLITE_OK)
        return error_set(error, -ENOMEM, "cannot build the snapshot: %s; narrow it with a filter",
                         sqlite3_errstr(r));
    (void)fwrite(image, 1, size, output_file_stream(file));
    return output_file_commit(file, error);
}
