/* What growth.c and growth_holders.c share while they go through the processes. */
#pragma once

#include "base/table.h"
#include "query/growth.h"
#include "query/resident.h"

/* Of the live processes in one cgroup. */
struct cgroup_use {
    text_id cgroup;
    /* end of key */
    double bytes, bytes_per_second;
};

/* The part of a process's time that is judged. */
enum stretch {
    STRETCH_WHOLE,
    STRETCH_LATER, /* at least half, after any warm-up */
    STRETCH_END,   /* less, where a leak has only just begun */
};

struct search {
    struct profile *profile;
    const struct query *query;
    struct span recorded;
    double least_ns; /* that a rise must last */
    struct census_selection selection;
    struct census_index index;
    struct table *cgroups; /* struct cgroup_use */
    /* These are for growth_holders.c. */
    struct table *callers; /* of stacks, once they are known */
    struct table *holders; /* of the process at hand */
    struct buffer points;
};

static inline uint64_t census_total(const struct census_row *census)
{
    return census->kernel_bytes + census->swapped_bytes;
}

/* Works out what each caller held at each of these censuses. Returns 0 or -ENOMEM. */
int holders_load(struct search *search, struct census_series series);
/* True if they rose through `growth->span`; it then sets the rates and the site. */
bool holders_judge(const struct search *search, struct census_series series, enum stretch stretch,
                   struct growth *growth);
void holders_release(struct search *search);
