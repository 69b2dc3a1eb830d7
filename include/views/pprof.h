/*
 * Writes a profile as pprof's profile.proto, compressed with gzip. Returns 0 or a negative errno.
 */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

#include <stdio.h>

struct pprof_job {
    struct profile *profile;
    const struct query *query;
    enum query_sort weight;
    const struct answer *summary; /* totals, window and notes */
    bool without_addresses;       /* names only, which tell nothing of where code lies in memory */
    bool counts_bytes;            /* each fault stands for a resident byte */
};

int pprof_write(const struct pprof_job *job, FILE *out);
