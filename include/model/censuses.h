/* Puts a profile's censuses in order, and finds the holdings of each. */
#pragma once

#include "model/profile.h"

struct census_index {
    const struct profile *profile;
    uint32_t count;
    uint32_t *order;    /* census ids, by process, then time, then kind */
    uint32_t *starts;   /* by census id: where its holdings start in `holdings` */
    uint32_t *holdings; /* ids */
};

/* One process's censuses, earliest first. */
struct census_series {
    uint32_t process;
    const uint32_t *ids;
    size_t count;
};

/* Returns 0 or -ENOMEM. Release it in either case. */
int census_index_init(struct census_index *index, const struct profile *profile);
void census_index_release(struct census_index *index);
#define AUTO_CENSUS_INDEX __attribute__((cleanup(census_index_release)))

/* Moves on to the next process, or from a zeroed series to the first. False after the last. */
bool census_series_next(const struct census_index *index, struct census_series *series);
/* How many of them were taken up to that time. */
size_t census_series_until(const struct profile *profile, struct census_series series, int64_t time_ns);

#define HOLDINGS_FOREACH(index, census, holding) \
    for (uint32_t holding##_at = (index)->starts[census]; holding##_at < (index)->starts[(census) + 1]; \
         holding##_at++) \
        for (const struct holding_row *(holding) = \
                 profile_holding((index)->profile, (index)->holdings[holding##_at]); \
             (holding); (holding) = NULL)

static inline uint32_t census_process(const struct profile *profile, uint32_t census)
{
    return profile_thread(profile, profile_census(profile, census)->thread)->process;
}

/* Keys and filters work on faults. This one has the holding's detail, and neither a count nor a time. */
static inline struct fault_row holding_as_fault(const struct holding_row *holding)
{
    return (struct fault_row){.thread = holding->thread,
                              .frame = holding->frame,
                              .stack = holding->stack,
                              .mapping = holding->mapping,
                              .kind = holding->kind,
                              .mode = holding->mode,
                              .cause = holding->cause,
                              .flags = holding->flags & (FAULT_OTHER | FAULT_HUGE)};
}
