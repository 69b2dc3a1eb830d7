/*
 * A profile as columns of small numbers, which is what a segment holds before it is compressed. The daemon
 * writes each row to history several times, and SQLite takes over ten times as long for a row as this does.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Appends the profile. Returns 0 or the buffer's error. */
int columns_encode(const struct profile *profile, struct buffer *out);
/* Merges untrusted bytes into `profile`. -EBADMSG if they are damaged, -EPROTONOSUPPORT if too new. */
int columns_decode(const void *data, size_t size, struct profile *profile);
