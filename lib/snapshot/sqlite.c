#include "snapshot/sqlite.h"

static int refuse_functions(UNUSED void *context, int action, UNUSED const char *first, const char *name,
                            UNUSED const char *database, UNUSED const char *view)
{
    bool is_refused = action == SQLITE_RECURSIVE || (action == SQLITE_FUNCTION && !streq(name, "length"));

    return is_refused ? SQLITE_DENY : SQLITE_OK;
}

void database_distrust(sqlite3 *db)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    sqlite3_set_authorizer(db, refuse_functions, NULL);
}

int database_open_in_memory(sqlite3 **db)
{
    /* Otherwise each value that is read or bound would take a lock. */
    return sqlite3_open_v2(":memory:", db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
}
