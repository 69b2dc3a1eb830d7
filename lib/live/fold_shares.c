/*
 * Fair shares, in three rounds: between live and exited processes, among the programs of each, and among a
 * program's live processes. So a crowd of processes weighs no more than one.
 */
#include "fold_plan.h"

#include <errno.h>

struct claim {
    uint32_t group;
    uint32_t id;
    double need;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return (a->group > b->group) - (a->group < b->group)
               ?: (a->need > b->need) - (a->need < b->need) ?: (a->id > b->id) - (a->id < b->id);
}

/* What a small claim leaves of an equal share goes to the larger ones of its group. */
static void divide(struct claim *claims, size_t count, const double *group_shares, double *shares)
{
    qsort(claims, count, sizeof(*claims), compare_claims);
    for (size_t i = 0, end = 0; i < count;) {
        double left = group_shares[claims[i].group];

        while (end < count && claims[end].group == claims[i].group)
            end++;
        for (; i < end; i++) {
            shares[claims[i].id] = MIN(claims[i].need, left / (double)(end - i));
            left -= shares[claims[i].id];
        }
    }
}

/* A program's live processes and its exited ones are two parties. */
static uint32_t party_of(const struct owner *owner)
{
    return 2 * owner->program + owner->is_live;
}

int fold_share_out(const struct plan *plan, const double *needs, double total, double *shares)
{
    size_t party_count = 2 * ((size_t)plan->counts[TABLE_PROCESSES] + 1), count = 0;
    AUTO_FREE double *parties = calloc(party_count, sizeof(*parties)); /* needs, and then shares */
    AUTO_FREE struct claim *claims = calloc(plan->owner_count, sizeof(*claims));
    struct claim sides[] = {{.id = false}, {.id = true}};
    double side_shares[ARRAY_SIZE(sides)];

    if (!parties || !claims)
        return -ENOMEM;
    for (uint32_t id = 0; id < plan->owner_count; id++) {
        parties[party_of(&plan->owners[id])] += needs[id];
        sides[plan->owners[id].is_live].need += needs[id];
    }
    divide(sides, ARRAY_SIZE(sides), &total, side_shares);
    for (uint32_t party = 0; party < party_count; party++)
        if (parties[party] > 0)
            claims[count++] = (struct claim){party % 2, party, parties[party]};
    divide(claims, count, side_shares, parties);
    for (uint32_t id = 0; id < plan->owner_count; id++)
        claims[id] = (struct claim){party_of(&plan->owners[id]), id, needs[id]};
    divide(claims, plan->owner_count, parties, shares);
    return 0;
}
