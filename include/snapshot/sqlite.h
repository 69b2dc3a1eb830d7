/* What snapshots and the history store share in their use of SQLite. */
#pragma once

#include "base/macros.h"

#include <endian.h>
#include <sqlite3.h>

/* Offsets in SQLite's file header. */
#define HEADER_SIZE 100
#define HEADER_PAGE_SIZE 16
#define HEADER_JOURNAL_MODES 18
#define HEADER_PAGE_COUNT 28
#define HEADER_USER_VERSION 60
#define HEADER_APPLICATION_ID 68

DEFINE_AUTO(sqlite3 *, sqlite3_close)
DEFINE_AUTO(sqlite3_stmt *, sqlite3_finalize)
DEFINE_AUTO(unsigned char *, sqlite3_free)

static inline uint32_t header_word(const void *header, size_t offset)
{
    uint32_t word = 0;

    memcpy(&word, (const char *)header + offset, sizeof(word));
    return be32toh(word);
}

/* Keeps the connection from running any SQL that the file holds. */
void database_distrust(sqlite3 *db);
/* Opens an empty database for one thread. Returns SQLite's result code. */
int database_open_in_memory(sqlite3 **db);
