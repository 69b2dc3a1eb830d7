/*
 * What the snapshot's reader and writer agree on: the file's ID, and its checksum. The checksum covers the
 * rows' values and not the file's bytes, so that a user may add indexes or tables, or run VACUUM.
 */
#pragma once

#include "model/loader.h"

#define SNAPSHOT_APPLICATION_ID 0x666c7464 /* "fltd" */
#define FIRST_VERSION_WITH_CHECKSUM 2
#define CHECKSUM_TABLE "faultd_checksum"
/* What a user who changes rows on purpose puts in the checksum's place. */
#define CHECKSUM_EDITED "edited"

/* Start it with the file's version and a hash of 0. */
struct checksum {
    uint32_t version;
    uint64_t hash;
};

struct checksum_text {
    char text[17];
};

/* Rows must come in the order of their tables and ids. */
void checksum_add_row(struct checksum *checksum, enum table_id table, const struct stored_value *values);
/* Returns it as the file holds it, in hex. */
struct checksum_text checksum_text(struct checksum checksum);
