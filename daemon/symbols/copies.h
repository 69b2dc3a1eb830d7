/* Puts together the copies of short-lived programs' files that the kernel side sends, each in a memfd. */
#pragma once

#include "records.h"

#include <stdbool.h>
#include <stdint.h>

#define MAX_COPIES 32

struct copy {
    struct file_identity file; /* its size is 0 if there is no copy here */
    uint32_t uid;
    uint32_t filled;
    int fd;
    bool is_old;
};

/* All zeros when empty. */
struct copies {
    struct copy all[MAX_COPIES];
    uint32_t count; /* ever begun */
};

/* A copy that cannot be made is left out, and its file must be found as any other. */
void copies_take(struct copies *copies, const struct file_bytes_record *record);
/* A whole copy that a process of this user gave, or -1. The descriptor lasts until the next change. */
int copies_find(struct copies *copies, const struct file_identity *file, uint32_t uid);
/* Drops those that were there at the last sweep. True if any is left. */
bool copies_sweep(struct copies *copies);
void copies_release(struct copies *copies);
