/*
 * A snapshot, and what faultctl then does with it. Changed bytes mostly meet SQLite's own checks, so the
 * mutator also changes values in the tables, which leaves a sound file with unsound rows.
 */
#include "fuzz.h"
#include "live/fold.h"
#include "model/schema.h"
#include "query/filter.h"
#include "query/report.h"
#include "snapshot/snapshot.h"
#include "snapshot/sqlite.h"

#include <stdio.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static bool change_value(sqlite3 *db, unsigned *seed)
{
    static const char *const values[] = {
        "NULL",
        "0",
        "1",
        "2",
        "3",
        "-1",
        "65",
        "255",
        "4294967295",
        "id",
        "id - 1",
        "id + 1",
        "1.5",
        "''",
        "'x'",
        "x'00ff1b'",
        "9223372036854775807",
        "-9223372036854775807 - 1",
        "1800000000000000000",
    };
    const struct table_schema *table = schema_of(rand_r(seed) % TABLE_COUNT);
    const char *column = table->columns[rand_r(seed) % table->column_count].name;
    const char *value = values[rand_r(seed) % ARRAY_SIZE(values)];
    int every = 1 << rand_r(seed) % 5;
    char sql[256];

    snprintf(sql, sizeof(sql), "UPDATE %s SET `%s` = %s WHERE id %% %d = %d", table->name, column, value,
             every, rand_r(seed) % every);
    /* Version 1 has no checksum, so this may fail. */
    sqlite3_exec(db, "UPDATE faultd_checksum SET xxh3 = 'edited'", NULL, NULL, NULL);
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    AUTO(sqlite3_close) sqlite3 *db = NULL;
    sqlite3_int64 new_size = 0;

    if (rand_r(&seed) % 2 || sqlite3_open(":memory:", &db) != SQLITE_OK)
        return LLVMFuzzerMutate(data, size, most);
    database_distrust(db);
    if (sqlite3_deserialize(db, "main", data, (sqlite3_int64)size, (sqlite3_int64)most, 0) != SQLITE_OK ||
        !change_value(db, &seed) || !sqlite3_serialize(db, "main", &new_size, SQLITE_SERIALIZE_NOCOPY))
        return size;
    return new_size;
}

static void ask(struct profile *profile, const char *by, const char *filter, const char *value)
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(profile_free) struct profile *selected = NULL;
    AUTO(answer_free) struct answer *answer = NULL;

    FUZZ_CHECK(query_new(&query) == 0 && query_set(query, "by", by, NULL) == 0 &&
               query_set(query, "limit", "8", NULL) == 0 && query_set(query, filter, value, NULL) == 0);
    FUZZ_CHECK(report_answer(profile, query, &answer) == 0 && profile_select(profile, query, &selected) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(profile_free) struct profile *profile = NULL;
    struct error error;

    FUZZ_CHECK(profile_new(&profile) == 0);
    if (snapshot_read_memory(data, size, "input", profile, &error) < 0)
        return 0;
    ask(profile, "tid,ip,stack,mapping,released_by", "under", "!none");
    ask(profile, "time,unit,caller,cause,waited_for", "since", "+0s");
    /* A store's segments are snapshots, and are folded. */
    FUZZ_CHECK(profile_fold(&profile, &(struct fold){.bucket_ns = 1, .target_pages = 4, .target_slow = 4}) ==
               0);
    return 0;
}
