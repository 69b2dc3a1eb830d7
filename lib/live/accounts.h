/*
 * A ledger's entries, worked out: an account for each toucher, and the map of whose each page is.
 *
 * The pages of faults that were sampled or only counted go to a pool, one for each instruction and origin.
 * Each sample also leaves a weight on its page, which goes when that page goes. A pool is divided among
 * stacks by the weights that are left. So memory that was given back says nothing about the memory that
 * stays.
 */
#pragma once

#include "base/table.h"
#include "live/ledger.h"
#include "live/page_map.h"

#include <sys/queue.h>

#define MAX_ACCOUNTS 16384 /* in one process */

enum account_role {
    ROLE_OWNER,   /* of the pages of faults that are certain */
    ROLE_POOL,    /* its toucher has no stack and no cause */
    ROLE_SAMPLES, /* its amounts are weights */
};

struct balance {
    uint64_t pages;
    uint64_t touched;
};

struct account {
    struct toucher toucher;
    /* end of key */
    struct balance now;
    struct balance at_peak; /* saved at the first change after a peak, so that a new peak costs nothing */
    uint32_t peak_number;   /* of `at_peak` */
    uint32_t place;
    /* The rest is a pool's, about its latest sample. */
    uint32_t pages_since_sample;
    uint16_t last_sample; /* an account */
    uint8_t last_odds;
    uint64_t last_page;
};

struct accounts {
    struct table *table; /* struct account; an id is an owner in `map` */
    struct page_map map;
    struct ranges samples; /* struct sample */
    uint32_t last_id;      /* the next gain is usually the same toucher's */
    bool has_new_keys;     /* a fold has changed them */

    struct ledger_totals now, peak;
    uint32_t peak_number;
    bool peak_is_unchecked; /* no reading has come since */
    int64_t untracked;      /* the kernel's count less ours, at the last reading */
    uint64_t highest_reading;
    int64_t released_ns;
    /* A lower count may only mean that a release is under way. These hold it back until it has lasted. */
    int64_t lower_since_ns;
    int64_t lower_untracked;

    /* These are for ledger.c. */
    LIST_ENTRY(accounts) link;
    unsigned users;
    size_t charged_bytes, charged_count;
};

struct sample {
    struct range range;
    uint64_t weight;
    uint16_t account;
};

static inline struct account *account_at(const struct accounts *accounts, uint32_t id)
{
    return table_row(accounts->table, id);
}

static inline struct balance account_balance(const struct accounts *accounts, const struct account *account,
                                             enum ledger_moment moment)
{
    return moment == LEDGER_PEAK && account->peak_number == accounts->peak_number ? account->at_peak
                                                                                  : account->now;
}

static inline struct toucher pool_of(struct toucher toucher)
{
    toucher.stack = toucher.cause = toucher.is_huge = 0;
    toucher.role = ROLE_POOL;
    return toucher;
}

/* accounts.c. NULL without memory. */
struct accounts *accounts_new(void);
void accounts_free(struct accounts *accounts);
void accounts_gain(struct accounts *accounts, const struct gain *gain, int64_t time_ns);
void accounts_release(struct accounts *accounts, struct range pages, int64_t time_ns);
void accounts_move(struct accounts *accounts, struct range from, uint64_t to, int64_t time_ns);
void accounts_take_reading(struct accounts *accounts, const struct kernel_reading *reading,
                           int64_t slack_pages, int64_t time_ns);

/* accounts_size.c */
#define SIZE_CLASSES 65

struct accounts_copy {
    bool is_for_child;
    unsigned least_class; /* smaller accounts are joined */
};

/* Fills new accounts from others. */
void accounts_copy(struct accounts *to, const struct accounts *from, struct accounts_copy how);
/* Adds to the number of accounts in each class of size. */
void accounts_count_classes(const struct accounts *accounts, size_t counts[SIZE_CLASSES]);
/* Of the map and the samples. */
size_t accounts_page_bytes(const struct accounts *accounts);
/* Makes the larger of those two about half as large. */
void accounts_shrink_pages(struct accounts *accounts);

/* accounts_list.c */
int accounts_list(const struct accounts *accounts, enum ledger_moment moment, struct buffer *shares);
