/* A shortcut past SQLite's virtual machine, which takes most of the time of reading a large table. */
#pragma once

#include "model/loader.h"

#include <sqlite3.h>

/*
 * Loads a table's first rows straight from the pages of the database's image. It stops at anything but plain
 * rows of integers, and leaves the rest to SQLite. Returns how many it loaded, or the loader's error.
 */
int64_t scan_table(sqlite3 *db, const void *image, size_t size, enum table_id table, struct loader *loader);
