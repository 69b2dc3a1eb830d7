/*
 * Chooses the censuses that a fold keeps. They have a share of their own, so that a process's faults cannot
 * cost it the record of its memory. Each stands alone, so the rest are simply dropped.
 */
#include "fold_plan.h"

#include "base/clock.h"
#include "model/censuses.h"

#include <errno.h>
#include <math.h>

#define SHARE_OF_TARGET 0.25
#define EXITED_SHARE_BESIDE_HISTORY 0.3 /* of that */
#define ROW_BYTES 64
#define STACK_BYTES 256 /* that a holding keeps in the profile, if no other does */

/* Against 1 for the latest of a series. */
#define WORTH_OF_LIVE 16
#define WORTH_OF_PEAK 4
#define WORTH_OF_KILLED 1024

struct candidate {
    double worth;
    uint32_t census;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return (a->worth < b->worth) - (a->worth > b->worth) ?: (a->census < b->census) - (a->census > b->census);
}

/* The longest of the spans 1, 2, 4 ... ns that this census is the last in. Those that stay are evenly spaced.
 */
static double span_ended(int64_t time_ns, int64_t next_ns)
{
    return time_ns == next_ns ? 0 : ldexp(1, 63 - __builtin_clzll(time_ns ^ next_ns));
}

static void rate_series(const struct plan *plan, struct census_series series, struct candidate *candidates)
{
    const struct profile *profile = plan->profile;
    const struct census_row *last = profile_census(profile, series.ids[series.count - 1]), *peak = last;
    bool is_live = !profile_process(profile, series.process)->exited_ns;

    for (size_t i = 0; i < series.count; i++) {
        const struct census_row *census = profile_census(profile, series.ids[i]);

        peak = census->kernel_bytes > peak->kernel_bytes ? census : peak;
    }
    /* An exit an hour ago is worth half of one just now. */
    double since_exit_ns = is_live ? 0 : fmax((double)plan->fold->now_ns - (double)last->time_ns, 0);
    double size = sqrt((double)peak->kernel_bytes + 1) / (1 + since_exit_ns / HOUR);
    for (size_t i = 0; i < series.count; i++) {
        const struct census_row *census = profile_census(profile, series.ids[i]);
        double worth = WORTH_OF_PEAK;

        if (census == last) {
            worth = census->flags & CENSUS_OUT_OF_MEMORY ? WORTH_OF_KILLED
                    : is_live                            ? WORTH_OF_LIVE
                                                         : WORTH_OF_PEAK;
        } else if (census != peak) {
            double span_ns = span_ended(census->time_ns, profile_census(profile, series.ids[i + 1])->time_ns);
            double age_ns = (double)last->time_ns - (double)census->time_ns;

            worth = span_ns * 2 > (double)plan->fold->bucket_ns ? span_ns / (span_ns + age_ns + 1) : 0;
        }
        candidates[i] = (struct candidate){worth * size, series.ids[i]};
    }
}

/* Marks the stacks that it charges for. */
static double census_bytes(const struct census_index *index, uint32_t census, bool *charged_stacks)
{
    double bytes = ROW_BYTES;

    HOLDINGS_FOREACH (index, census, holding) {
        bytes += ROW_BYTES + (charged_stacks[holding->stack] ? 0 : STACK_BYTES);
        charged_stacks[holding->stack] = true;
    }
    return bytes;
}

int fold_choose_censuses(struct plan *plan)
{
    AUTO_CENSUS_INDEX struct census_index index;
    int r = census_index_init(&index, plan->profile);
    AUTO_FREE struct candidate *candidates = calloc(index.count + 1, sizeof(*candidates));
    AUTO_FREE bool *charged_stacks = calloc(plan->counts[TABLE_STACKS] + 1, sizeof(bool));
    double room = SHARE_OF_TARGET * (double)plan->fold->target_bytes;
    double exited_room = room * (plan->fold->is_stored ? EXITED_SHARE_BESIDE_HISTORY : 1);

    plan->kept_censuses = calloc(plan->counts[TABLE_CENSUSES] + 1, sizeof(bool));
    if (r < 0 || !candidates || !charged_stacks || !plan->kept_censuses)
        return -ENOMEM;
    for (struct census_series series = {0}; census_series_next(&index, &series);)
        rate_series(plan, series, candidates + (series.ids - index.order));
    qsort(candidates, index.count, sizeof(*candidates), compare_candidates);
    for (uint32_t i = 0; i < index.count && candidates[i].worth > 0 && room > ROW_BYTES; i++) {
        const struct census_row *census = profile_census(plan->profile, candidates[i].census);
        bool is_exited = !owner_of_thread(plan, census->thread)->is_live;

        if (is_exited && exited_room <= 0)
            continue;

        double bytes = census_bytes(&index, candidates[i].census, charged_stacks);
        if (bytes > room)
            continue;
        plan->kept_censuses[candidates[i].census] = true;
        room -= bytes;
        exited_room -= is_exited ? bytes : 0;
    }
    return 0;
}

void fold_visit_roots(void *context, root_visitor *visitor, void *state)
{
    const struct plan *plan = context;

    if (plan->fold->roots.visit)
        plan->fold->roots.visit(plan->fold->roots.context, visitor, state);
    for (uint32_t id = 1; id <= plan->counts[TABLE_CENSUSES]; id++)
        if (plan->kept_censuses[id])
            visitor(state, TABLE_CENSUSES, &(uint32_t){id});
    for (uint32_t id = 1; id <= plan->counts[TABLE_HOLDINGS]; id++)
        if (plan->kept_censuses[profile_holding(plan->profile, id)->census])
            visitor(state, TABLE_HOLDINGS, &(uint32_t){id});
}
