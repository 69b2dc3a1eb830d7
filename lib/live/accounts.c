#include "accounts.h"

#include "base/clock.h"

#define LONGEST_RELEASE_NS SECOND
#define BLOCKS_A_TRY 8
/* What a process can bring in between the latest record and a poll. */
#define POLL_LEAD_PAGES 4096

/* The account's balance, about to be changed. */
static struct balance *changing(struct accounts *accounts, uint32_t id)
{
    struct account *account = account_at(accounts, id);

    if (account->peak_number != accounts->peak_number) {
        account->peak_number = accounts->peak_number;
        account->at_peak = account->now;
    }
    return &account->now;
}

static void count_pages(void *context, uint16_t owner, int64_t pages)
{
    struct accounts *accounts = context;

    changing(accounts, owner)->pages += pages;
    accounts->now.tracked += pages;
    accounts->now.kernel_is_estimate = true;
}

struct accounts *accounts_new(void)
{
    AUTO_FREE struct accounts *accounts = malloc(sizeof(*accounts));

    if (!accounts)
        return NULL;
    *accounts = (struct accounts){
        .map.counter = {count_pages, accounts},
        .samples = {.item_size = sizeof(struct sample), .max_bytes = SIZE_MAX},
        .peak_number = 1,
    };
    if (table_new(sizeof(struct account), sizeof(struct toucher), PAGE_MAP_MAX_OWNER, &accounts->table) < 0)
        return NULL;
    return TAKE(accounts);
}

void accounts_free(struct accounts *accounts)
{
    table_free(accounts->table);
    page_map_release(&accounts->map);
    ranges_release(&accounts->samples);
    free(accounts);
}

static void finish_change(struct accounts *accounts, int64_t time_ns)
{
    struct ledger_totals *now = &accounts->now;

    now->time_ns = MAX(now->time_ns, time_ns);
    now->kernel = MAX((int64_t)now->tracked + accounts->untracked, 0);
    now->is_sampled |= accounts->map.level != 0;
    if (now->kernel <= accounts->peak.kernel)
        return;
    accounts->peak = *now;
    accounts->peak_number++;
    accounts->peak_is_unchecked = true;
}

/* 0 without memory. */
static uint16_t open_account(struct accounts *accounts, const struct toucher *toucher, uint32_t place)
{
    uint32_t id = accounts->last_id;

    if (id && memcmp(toucher, &account_at(accounts, id)->toucher, sizeof(*toucher)) == 0)
        return id;
    if (table_intern(accounts->table, toucher, &id) < 0)
        return 0;
    account_at(accounts, id)->place = place;
    return accounts->last_id = id;
}

static void drop_samples(struct accounts *accounts, struct range pages)
{
    if (!ranges_block_count(&accounts->samples))
        return;
    RANGES_FOREACH_IN(&accounts->samples, pages, const struct sample, sample)
    changing(accounts, sample->account)->pages -= sample->weight;
    ranges_clear(&accounts->samples, pages.start, pages.end);
}

/* Gives the pool's latest sample more weight. If its page has gone, so have those that it stands for. */
static void extend_last_sample(struct accounts *accounts, const struct account *pool, uint64_t weight)
{
    struct sample *last = ranges_find(&accounts->samples, pool->last_page);

    changing(accounts, pool->last_sample)->touched += weight;
    if (!last || last->account != pool->last_sample)
        return;
    last->weight += weight;
    changing(accounts, last->account)->pages += weight;
}

/*
 * The pages that came between two samples are divided between them, by their odds. On average that gives each
 * what its odds alone would, and it makes a long stretch of one stack nearly exact.
 */
static void add_sample(struct accounts *accounts, const struct gain *gain, uint16_t pool_id, uint64_t pages)
{
    struct toucher toucher = gain->toucher;

    toucher.role = ROLE_SAMPLES;
    uint16_t id = open_account(accounts, &toucher, gain->place);
    struct account *pool = account_at(accounts, pool_id);
    uint64_t between = pool->pages_since_sample - MIN(pages, pool->pages_since_sample), earlier = 0;
    if (pool->last_sample) {
        uint64_t both = (UINT64_C(1) << pool->last_odds) + (UINT64_C(1) << gain->odds);

        earlier = ((between << pool->last_odds) + page_map_random(&accounts->map, both)) / both;
        extend_last_sample(accounts, pool, earlier);
    }

    struct sample sample = {{gain->pages.start, gain->pages.start + 1}, pages + between - earlier, id};
    pool->last_sample = id;
    pool->last_page = sample.range.start;
    pool->last_odds = gain->odds;
    pool->pages_since_sample = 0;
    drop_samples(accounts, sample.range);
    if (!id || !ranges_put(&accounts->samples, &sample))
        return;
    changing(accounts, id)->pages += sample.weight;
    changing(accounts, id)->touched += sample.weight;
}

/* As the kernel does, a fault takes a whole block if that is empty and within the mapping. Returns how many
 * did. */
static uint32_t add_blocks(struct accounts *accounts, const struct gain *gain, struct page_claim claim)
{
    uint64_t first = gain->pages.start >> gain->order,
             count = ((gain->pages.end - 1) >> gain->order) - first + 1;
    uint64_t start = page_map_random(&accounts->map, count);
    uint32_t taken = 0;

    claim.is_guess = count > gain->faults;
    for (uint64_t i = 0; taken < gain->faults && i < MIN(count, (uint64_t)BLOCKS_A_TRY * gain->faults); i++) {
        uint64_t block = first + (start + i) % count;

        claim.pages = (struct range){block << gain->order, (block + 1) << gain->order};
        if (claim.pages.start < gain->mapping.start || claim.pages.end > gain->mapping.end ||
            !page_map_is_empty(&accounts->map, claim.pages))
            continue;
        page_map_add(&accounts->map, &claim);
        taken++;
    }
    return taken;
}

/* Returns how many pages came in. */
static uint64_t claim_pages(struct accounts *accounts, const struct gain *gain, uint16_t owner)
{
    struct page_map *map = &accounts->map;
    struct page_claim claim = {gain->pages, gain->mapping, owner, false};
    uint64_t span = gain->pages.end - gain->pages.start;
    bool is_whole = gain->detail != GAIN_COUNTED || gain->faults == span;

    if (gain->effect == GAIN_FILLS)
        return is_whole ? page_map_fill(map, &claim) : 0;
    if (gain->effect == GAIN_REPLACES && is_whole) {
        drop_samples(accounts, gain->pages);
        page_map_replace(map, &claim);
        return span;
    }
    if (gain->effect == GAIN_REPLACES) {
        page_map_replace_some(map, &claim, MIN(gain->faults, span));
        return MIN(gain->faults, span);
    }

    uint64_t blocks = gain->order ? add_blocks(accounts, gain, claim) : 0;
    uint64_t small = is_whole && !blocks ? span : MIN(gain->faults - blocks, span);
    if (small == span)
        page_map_add(map, &claim);
    else if (small)
        page_map_add_some(map, &claim, small);
    return (blocks << gain->order) + small;
}

void accounts_gain(struct accounts *accounts, const struct gain *gain, int64_t time_ns)
{
    struct toucher toucher = gain->detail == GAIN_CERTAIN ? gain->toucher : pool_of(gain->toucher);

    toucher.origin = gain->detail == GAIN_CERTAIN ? 0 : toucher.origin;
    uint16_t id = open_account(accounts, &toucher, gain->place);
    if (!id)
        return;

    uint64_t pages = claim_pages(accounts, gain, id);
    changing(accounts, id)->touched += pages;
    if (gain->detail != GAIN_CERTAIN) {
        struct account *pool = account_at(accounts, id);

        pool->pages_since_sample = MIN(pool->pages_since_sample + pages, UINT32_MAX);
        accounts->now.is_sampled = true;
    }
    if (gain->detail == GAIN_SAMPLE && pages)
        add_sample(accounts, gain, id, pages);
    finish_change(accounts, time_ns);
}

void accounts_release(struct accounts *accounts, struct range pages, int64_t time_ns)
{
    uint64_t before = accounts->now.tracked;

    page_map_clear(&accounts->map, pages);
    drop_samples(accounts, pages);
    if (accounts->now.tracked == before)
        return;
    accounts->released_ns = time_ns;
    finish_change(accounts, time_ns);
}

void accounts_move(struct accounts *accounts, struct range from, uint64_t to, int64_t time_ns)
{
    struct range target = {to, to + (from.end - from.start)};

    /* The kernel never moves a range onto itself. */
    if (target.start < from.end && from.start < target.end)
        return;
    accounts_release(accounts, target, time_ns);
    page_map_move(&accounts->map, from, to);
    for (const struct sample *next;
         (next = ranges_from(&accounts->samples, from.start)) && next->range.start < from.end;) {
        struct sample sample = *next;

        ranges_clear(&accounts->samples, sample.range.start, sample.range.end);
        sample.range.start += to - from.start;
        sample.range.end += to - from.start;
        if (!ranges_put(&accounts->samples, &sample))
            changing(accounts, sample.account)->pages -= sample.weight;
    }
    finish_change(accounts, time_ns);
}

/* Without swap, the kernel seldom takes anonymous pages away by itself. False if the count must be ignored.
 */
static bool believe_count(struct accounts *accounts, const struct kernel_reading *reading,
                          int64_t slack_pages, int64_t time_ns, int64_t *untracked)
{
    bool is_at_rest =
        reading->source == READING_AT_EXIT ||
        (reading->source == READING_POLLED && time_ns - accounts->released_ns > LONGEST_RELEASE_NS);

    if (reading->swapped || is_at_rest || *untracked >= MIN(accounts->untracked, 0) - slack_pages)
        return true;
    if (!accounts->lower_since_ns) {
        accounts->lower_since_ns = time_ns;
        accounts->lower_untracked = *untracked;
    }
    *untracked = accounts->lower_untracked = MAX(accounts->lower_untracked, *untracked);
    return time_ns - accounts->lower_since_ns >= LONGEST_RELEASE_NS;
}

/* A peak between two readings rests on the first. The second may show that the kernel had less by then. */
static void check_peak(struct accounts *accounts, const struct kernel_reading *reading, int64_t untracked)
{
    struct ledger_totals *peak = &accounts->peak;
    int64_t change = untracked - accounts->untracked;

    if (!peak->has_reading) {
        peak->kernel = MAX((int64_t)peak->kernel + change, 0);
    } else if (accounts->peak_is_unchecked && change < 0) {
        /* Otherwise the process gave back pages that we never saw come, and it did have them. */
        if (!reading->swapped && untracked >= 0)
            change = MAX(change, -POLL_LEAD_PAGES);
        peak->kernel = MAX((int64_t)peak->kernel + change, (int64_t)accounts->highest_reading);
    }
    peak->has_reading = true;
    accounts->peak_is_unchecked = false;
}

void accounts_take_reading(struct accounts *accounts, const struct kernel_reading *reading,
                           int64_t slack_pages, int64_t time_ns)
{
    struct ledger_totals *now = &accounts->now;
    int64_t counted = (int64_t)reading->anonymous - (int64_t)now->tracked, untracked = counted;

    if (reading->source == READING_HIGH_WATER) {
        accounts->untracked = MIN(accounts->untracked, counted);
        accounts->peak.kernel = MIN(accounts->peak.kernel, reading->anonymous);
        finish_change(accounts, now->time_ns);
        return;
    }
    if (reading->source == READING_WORKED_OUT) {
        accounts->untracked = counted;
        now->has_reading = now->kernel_is_estimate = true;
        finish_change(accounts, time_ns);
        accounts->peak_is_unchecked = false;
        return;
    }
    if (reading->source == READING_POLLED)
        now->shared = reading->shared;
    else if (!reading->swapped && untracked < 0 && untracked >= -slack_pages)
        counted = untracked = 0;
    if (!believe_count(accounts, reading, slack_pages, time_ns, &untracked)) {
        now->kernel_is_estimate = true;
        return;
    }

    bool is_news = untracked != accounts->untracked && now->has_reading;
    check_peak(accounts, reading, untracked);
    accounts->lower_since_ns = 0;
    accounts->untracked = untracked;
    accounts->highest_reading = MAX(accounts->highest_reading, reading->anonymous);
    now->swapped = reading->swapped;
    now->has_reading = true;
    now->kernel_is_estimate = untracked != counted;
    finish_change(accounts, is_news || !now->time_ns ? time_ns : now->time_ns);
    accounts->peak_is_unchecked = false;
}
