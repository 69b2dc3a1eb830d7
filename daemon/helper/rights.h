/*
 * Decides whether a user could read a file that the helper has found with its own, wider rights. The service
 * cannot take on another user's identity to ask the kernel, so this reads modes and POSIX ACLs itself. Where
 * it is unsure, it says no.
 */
#pragma once

#include "base/buffer.h"

#define ANY_USER UINT32_MAX

struct rights {
    uint32_t uid;         /* ANY_USER for what every user may do */
    struct buffer groups; /* uint32_t; empty if they are not known */
};

/* Takes the groups from that process, if it belongs to the user. Returns true if it did. */
bool rights_take_groups(struct rights *rights, uint32_t pid);
/*
 * True if the user may read `file` and enter each folder from `root` down to it. Links that led to the file
 * play no part. Both descriptors may be O_PATH.
 */
bool rights_allow_reading(const struct rights *rights, int root, int file);
