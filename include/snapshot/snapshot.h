/*
 * A snapshot is a whole profile in one SQLite file; docs/reference/snapshots.md has its tables. The functions
 * return 0 or a negative errno, and then `error` says what went wrong.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/profile.h"

#define SNAPSHOT_VERSION 2

/* True if a file that starts with these bytes is an SQLite database, ours or not. */
bool snapshot_sniff(const void *head, size_t size);
/*
 * Merges the snapshot into `profile`, which after a failure may hold a part of it. The file is untrusted, and
 * is never written to. -EBADMSG if it is damaged, -EMEDIUMTYPE if it is no snapshot, -EPROTONOSUPPORT if it
 * is from a newer version.
 */
int snapshot_read(const char *path, struct profile *profile, struct error *error);
/*
 * The same for just the tables with a bit in `tables`, which must refer to no others. That is much faster,
 * and leaves the checksum unchecked.
 */
int snapshot_read_tables(const char *path, uint64_t tables, struct profile *profile, struct error *error);
/* The same for a whole snapshot that came through a pipe or was compressed; `name` is for messages. */
int snapshot_read_memory(const void *data, size_t size, const char *name, struct profile *profile,
                         struct error *error);
/* Afterwards `path` is the whole snapshot, or what it was before. */
int snapshot_write(const char *path, const struct profile *profile, struct error *error);
/* Appends the bytes of that file. */
int snapshot_write_memory(const struct profile *profile, struct buffer *out);
