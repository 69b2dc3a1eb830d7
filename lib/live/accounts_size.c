/* Copies accounts, and makes them smaller. */
#include "accounts.h"

/* Code that keeps little is still worth its name if it has touched this many times as much. */
#define TOUCHED_SHIFT 6

static unsigned size_class(const struct accounts *accounts, const struct account *account)
{
    uint64_t pages = MAX(MAX(account->now.pages, account_balance(accounts, account, LEDGER_PEAK).pages),
                         account->now.touched >> TOUCHED_SHIFT);

    return pages ? 64 - __builtin_clzll(pages) : 0;
}

void accounts_count_classes(const struct accounts *accounts, size_t counts[SIZE_CLASSES])
{
    TABLE_FOREACH (accounts->table, id)
        counts[size_class(accounts, account_at(accounts, id))]++;
}

/* False if the account is of no more use. */
static bool choose_toucher(const struct accounts *from, const struct account *account,
                           struct accounts_copy how, struct toucher *toucher)
{
    bool is_small = size_class(from, account) < how.least_class;

    *toucher = account->toucher;
    if (toucher->role == ROLE_SAMPLES && how.least_class) {
        struct toucher pool = pool_of(*toucher);

        if (size_class(from, account_at(from, table_find(from->table, &pool))) < how.least_class)
            return false;
        /* Its weight stays, or the other stacks would get its part of the pool. */
        toucher->stack = is_small ? 0 : toucher->stack;
    } else if (is_small) {
        *toucher = (struct toucher){0};
    }
    toucher->thread = how.is_for_child ? 0 : toucher->thread;
    return account->now.pages || !how.is_for_child;
}

static void add_balance(struct balance *to, struct balance more)
{
    to->pages += more.pages;
    to->touched += more.touched;
}

static uint16_t copy_account(struct accounts *to, const struct accounts *from, const struct account *account,
                             struct accounts_copy how)
{
    struct balance inherited = {account->now.pages, 0};
    struct toucher toucher;
    uint32_t id = 0;

    if (!choose_toucher(from, account, how, &toucher) || table_intern(to->table, &toucher, &id) < 0)
        return 0;

    struct account *copy = account_at(to, id);
    add_balance(&copy->now, how.is_for_child ? inherited : account->now);
    add_balance(&copy->at_peak, how.is_for_child ? inherited : account_balance(from, account, LEDGER_PEAK));
    copy->peak_number = to->peak_number;
    copy->place = toucher.ip ? account->place : 0;
    return id;
}

void accounts_copy(struct accounts *to, const struct accounts *from, struct accounts_copy how)
{
    AUTO_FREE uint16_t *new_ids = calloc(table_count(from->table) + 1, sizeof(*new_ids));

    if (!new_ids)
        return;
    TABLE_FOREACH (from->table, id)
        new_ids[id] = copy_account(to, from, account_at(from, id), how);
    page_map_copy(&to->map, &from->map, new_ids);
    RANGES_FOREACH (&from->samples, const struct sample, sample)
        if (new_ids[sample->account])
            ranges_put(&to->samples,
                       &(struct sample){sample->range, sample->weight, new_ids[sample->account]});
    to->now = from->now;
    to->untracked = from->untracked;
    to->peak = how.is_for_child ? from->now : from->peak;
    if (how.is_for_child)
        return;
    to->peak_is_unchecked = from->peak_is_unchecked;
    to->highest_reading = from->highest_reading;
    to->released_ns = from->released_ns;
    to->lower_since_ns = from->lower_since_ns;
    to->lower_untracked = from->lower_untracked;
}

size_t accounts_page_bytes(const struct accounts *accounts)
{
    return page_map_bytes(&accounts->map) + ranges_bytes(&accounts->samples);
}

/* Light samples hand their weight on to the next of the same stack, so no stack's weight changes. */
static void thin_samples(struct accounts *accounts)
{
    struct ranges kept = {.item_size = sizeof(struct sample), .max_bytes = SIZE_MAX};
    AUTO_FREE struct {
        uint64_t seen, carried;
    } *weights = calloc(table_count(accounts->table) + 1, sizeof(*weights));
    uint64_t total = 0, count = 0;

    if (!weights)
        return;
    RANGES_FOREACH (&accounts->samples, const struct sample, sample) {
        total += sample->weight;
        count++;
    }
    RANGES_FOREACH (&accounts->samples, const struct sample, sample) {
        uint16_t id = sample->account;

        weights[id].seen += sample->weight;
        weights[id].carried += sample->weight;
        if (weights[id].carried * count < 2 * total && weights[id].seen < account_at(accounts, id)->now.pages)
            continue;
        ranges_put(&kept, &(struct sample){sample->range, weights[id].carried, id});
        weights[id].carried = 0;
    }
    ranges_release(&accounts->samples);
    accounts->samples = kept;
}

void accounts_shrink_pages(struct accounts *accounts)
{
    if (page_map_bytes(&accounts->map) >= ranges_bytes(&accounts->samples))
        page_map_shrink(&accounts->map);
    else
        thin_samples(accounts);
}
