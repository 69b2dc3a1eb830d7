/*
 * Fair shares, in three rounds: among the classes of owners, among the programs of each, and among a
 * program's live processes. So a crowd of processes weighs no more than one.
 */
#include "fold_plan.h"

#include <errno.h>

#define MOST_NAMELESS 0.9
#define MOST_EXTRA_WEIGHT 7 /* for an exited program with all the faults of its class */

struct claim {
    uint32_t group;
    uint32_t id;
    double need;
    double extra_weight; /* beyond the 1 that each has */
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    double a_need = a->need / (1 + a->extra_weight), b_need = b->need / (1 + b->extra_weight);

    return (a->group > b->group) - (a->group < b->group)
               ?: (a_need > b_need) - (a_need < b_need) ?: (a->id > b->id) - (a->id < b->id);
}

/* What a small claim leaves of its fair share goes to the larger ones of its group. */
static void divide(struct claim *claims, size_t count, const double *group_shares, double *shares)
{
    qsort(claims, count, sizeof(*claims), compare_claims);
    for (size_t i = 0, end = 0; i < count;) {
        double left = group_shares[claims[i].group], weight = 0;

        while (end < count && claims[end].group == claims[i].group)
            weight += 1 + claims[end++].extra_weight;
        for (; i < end; i++) {
            shares[claims[i].id] = MIN(claims[i].need, left * (1 + claims[i].extra_weight) / weight);
            left -= shares[claims[i].id];
            weight -= 1 + claims[i].extra_weight;
        }
    }
}

/* What the other programs cannot keep becomes nameless, so the nameless rows come first in their common
 * share. */
static void divide_among_classes(const double *needs, double total, double *shares)
{
    struct claim claims[] = {
        {.id = CLASS_LIVE, .need = needs[CLASS_LIVE]},
        {.id = CLASS_BUSY_PROGRAMS, .need = needs[CLASS_BUSY_PROGRAMS]},
        {.id = CLASS_OTHER_PROGRAMS, .need = needs[CLASS_OTHER_PROGRAMS] + needs[CLASS_NAMELESS]},
    };

    divide(claims, ARRAY_SIZE(claims), &total, shares);

    double common = shares[CLASS_OTHER_PROGRAMS];
    shares[CLASS_NAMELESS] =
        MIN(needs[CLASS_NAMELESS], MAX(MOST_NAMELESS * common, common - needs[CLASS_OTHER_PROGRAMS]));
    shares[CLASS_OTHER_PROGRAMS] -= shares[CLASS_NAMELESS];
}

/* A program's live processes and its exited ones are two parties. */
static uint32_t party_of(const struct owner *owner)
{
    return CLASS_COUNT * owner->program + owner->class;
}

/* In a build the compiler has most of the faults, and its sites are the ones that are asked for. */
static double extra_weight_of(const struct plan *plan, uint32_t party, double busy_faults)
{
    if (party % CLASS_COUNT != CLASS_BUSY_PROGRAMS)
        return 0;
    for (const struct owner *owner = plan->owners; owner < plan->owners + plan->owner_count; owner++)
        if (party_of(owner) == party)
            return MOST_EXTRA_WEIGHT * (double)owner->faults / MAX(busy_faults, 1);
    return 0;
}

int fold_share_out(const struct plan *plan, const double *needs, double total, double *shares)
{
    size_t party_count = CLASS_COUNT * ((size_t)plan->counts[TABLE_PROCESSES] + 1), count = 0;
    AUTO_FREE double *parties = calloc(party_count, sizeof(*parties)); /* needs, and then shares */
    AUTO_FREE struct claim *claims = calloc(plan->owner_count, sizeof(*claims));
    double class_needs[CLASS_COUNT] = {0}, class_shares[CLASS_COUNT], busy_faults = 0;

    if (!parties || !claims)
        return -ENOMEM;
    for (uint32_t id = 0; id < plan->owner_count; id++) {
        parties[party_of(&plan->owners[id])] += needs[id];
        class_needs[plan->owners[id].class] += needs[id];
        busy_faults += plan->owners[id].class == CLASS_BUSY_PROGRAMS ? (double)plan->owners[id].faults : 0;
    }
    divide_among_classes(class_needs, total, class_shares);
    for (uint32_t party = 0; party < party_count; party++)
        if (parties[party] > 0)
            claims[count++] = (struct claim){party % CLASS_COUNT, party, parties[party],
                                             extra_weight_of(plan, party, busy_faults)};
    divide(claims, count, class_shares, parties);
    for (uint32_t id = 0; id < plan->owner_count; id++)
        claims[id] = (struct claim){party_of(&plan->owners[id]), id, needs[id], 0};
    divide(claims, plan->owner_count, parties, shares);
    return 0;
}
