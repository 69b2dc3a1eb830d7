/* Turns accounts into shares, and divides each pool among its samples' stacks. */
#include "accounts.h"

#include <errno.h>

struct pool_use {
    struct balance weights;
    struct balance seen; /* the weights that have had their part */
};

/* The part of `amount` for the next weight. The parts add up exactly. */
static uint64_t take_part(uint64_t amount, uint64_t weight, uint64_t *seen, uint64_t total)
{
    unsigned __int128 before = *seen;

    *seen += weight;
    return total ? (uint64_t)((before + weight) * amount / total - before * amount / total) : 0;
}

static uint32_t find_pool(const struct accounts *accounts, const struct account *account)
{
    struct toucher pool = pool_of(account->toucher);

    return account->toucher.role == ROLE_SAMPLES ? table_find(accounts->table, &pool) : 0;
}

static struct balance share_of(const struct accounts *accounts, uint32_t id, enum ledger_moment moment,
                               struct pool_use *uses)
{
    const struct account *account = account_at(accounts, id);
    struct balance own = account_balance(accounts, account, moment);

    if (account->toucher.role != ROLE_SAMPLES)
        return (struct balance){uses[id].weights.pages ? 0 : own.pages,
                                uses[id].weights.touched ? 0 : own.touched};

    uint32_t pool = find_pool(accounts, account);
    struct balance whole = account_balance(accounts, account_at(accounts, pool), moment);
    struct pool_use *use = &uses[pool];
    return (struct balance){take_part(whole.pages, own.pages, &use->seen.pages, use->weights.pages),
                            take_part(whole.touched, own.touched, &use->seen.touched, use->weights.touched)};
}

static int compare_shares(const void *left, const void *right)
{
    const struct ledger_share *a = left, *b = right;

    return (a->pages < b->pages) - (a->pages > b->pages)
               ?: (a->touched < b->touched) - (a->touched > b->touched);
}

int accounts_list(const struct accounts *accounts, enum ledger_moment moment, struct buffer *shares)
{
    AUTO_FREE struct pool_use *uses = calloc(table_count(accounts->table) + 1, sizeof(*uses));

    if (!uses)
        return -ENOMEM;
    TABLE_FOREACH (accounts->table, id) {
        const struct account *account = account_at(accounts, id);
        struct balance *weights = &uses[find_pool(accounts, account)].weights;

        weights->pages += account_balance(accounts, account, moment).pages;
        weights->touched += account_balance(accounts, account, moment).touched;
    }
    TABLE_FOREACH (accounts->table, id) {
        const struct account *account = account_at(accounts, id);
        struct balance share = share_of(accounts, id, moment, uses);

        if (share.pages || share.touched)
            buffer_append(
                shares, &(struct ledger_share){account->toucher, account->place, share.pages, share.touched},
                sizeof(struct ledger_share));
    }
    if (shares->size)
        qsort(shares->data, shares->size / sizeof(struct ledger_share), sizeof(struct ledger_share),
              compare_shares);
    return shares->error;
}
