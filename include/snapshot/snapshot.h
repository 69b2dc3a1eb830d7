/* Profiles as SQLite files; docs/snapshots.md has the schema. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/profile.h"

#define SNAPSHOT_VERSION 2

/* True if a file that starts with these bytes is an SQLite database, ours or not. */
bool snapshot_sniff(const void *head, size_t size);
/* Merges the snapshot into `profile`. The file is untrusted, and is never written to. */
int snapshot_read(const char *path, struct profile *profile, struct error *error);
/* The same for a snapshot that came through a pipe or was compressed; `name` is for messages. */
int snapshot_read_memory(const void *data, size_t size, const char *name, struct profile *profile,
                         struct error *error);
/* Afterwards `path` is the whole snapshot, or what it was before. */
int snapshot_write(const char *path, const struct profile *profile, struct error *error);
/* Appends the bytes of that file. */
int snapshot_write_memory(const struct profile *profile, struct buffer *out);
