/*
 * Finds a watched process's files, and opens only those that its user could read. Any of these functions can
 * block for as long as a filesystem likes.
 */
#pragma once

#include "helper/protocol.h"
#include "helper/rights.h"

/* O_PATH descriptors, whose closing never waits for a filesystem; -1 where there is none. */
struct location {
    int file;
    int root;
    bool is_copy;
    uint32_t path_start;  /* where the request's path starts within `root` */
    struct rights rights; /* of those who will see the names */
};

/* `copy` stands in for a file that is gone, or is -1. */
struct location locate(const struct helper_request *pin, int copy);
void location_release(struct location *location);

/* These return a descriptor for reading, or a negative errno. */
int location_open(const struct location *location, const struct helper_request *pin);
/* Gives only ELF files, so that a subverted worker cannot read others. */
int location_open_debug_file(const struct location *location, const char *path);
