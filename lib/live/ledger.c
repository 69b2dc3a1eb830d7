/* Puts off working out a ledger's entries, shares accounts across a fork, and keeps all of them within the
 * cap. */
#include "accounts.h"

#include <errno.h>

#define USUAL_ENTRIES 32
#define MOST_ENTRIES 1024
/* An account also keeps its stack, with its names, from being folded out of the profile. */
#define CAP_BYTES_AN_ACCOUNT 1024
#define KERNEL_LEAST_BATCH 32
#define SMALLEST_TO_SHRINK 1024

enum entry_type {
    ENTRY_GAIN,
    ENTRY_RELEASE,
    ENTRY_MOVE,
    ENTRY_READING,
    ENTRY_FORK, /* what came before was the parent's */
};

struct entry {
    enum entry_type type;
    int64_t time_ns;
    union {
        struct gain gain;
        struct {
            struct range pages;
            uint64_t to;
        };
        struct kernel_reading reading;
    };
};

struct ledgers {
    LIST_HEAD(, accounts) all;
    size_t bytes, max_bytes, shrink_at_bytes;
    int64_t slack_pages;                    /* of a reading */
    size_t waiting_bytes;                   /* the part of `bytes` in entries */
    size_t count, max_count, join_at_count; /* of single accounts */
};

struct ledger {
    struct ledgers *ledgers;
    struct accounts *accounts; /* NULL at first, and shared after a fork */
    struct buffer entries;     /* struct entry, which `accounts` do not hold yet */
};

struct ledgers *ledgers_new(size_t max_bytes, unsigned cpu_count)
{
    struct ledgers *ledgers = malloc(sizeof(*ledgers));
    size_t max_count = max_bytes / CAP_BYTES_AN_ACCOUNT;
    int64_t batch = MAX(KERNEL_LEAST_BATCH, 2 * (int64_t)cpu_count); /* that each CPU may hold back */

    if (ledgers)
        *ledgers = (struct ledgers){.slack_pages = MAX(READING_SLACK_PAGES, batch * cpu_count),
                                    .max_bytes = max_bytes,
                                    .shrink_at_bytes = max_bytes,
                                    .max_count = max_count,
                                    .join_at_count = max_count};
    return ledgers;
}

void ledgers_free(struct ledgers *ledgers)
{
    free(ledgers);
}

size_t ledgers_bytes(const struct ledgers *ledgers)
{
    return ledgers->bytes;
}

static void charge(struct ledgers *ledgers, struct accounts *accounts)
{
    size_t bytes = sizeof(*accounts) + table_bytes(accounts->table) + accounts_page_bytes(accounts);

    ledgers->bytes += bytes - accounts->charged_bytes;
    ledgers->count += table_count(accounts->table) - accounts->charged_count;
    accounts->charged_bytes = bytes;
    accounts->charged_count = table_count(accounts->table);
}

static void leave_accounts(struct ledger *ledger)
{
    struct accounts *accounts = TAKE(ledger->accounts);

    if (!accounts || --accounts->users)
        return;
    ledger->ledgers->bytes -= accounts->charged_bytes;
    ledger->ledgers->count -= accounts->charged_count;
    LIST_REMOVE(accounts, link);
    accounts_free(accounts);
}

/* Gives the ledger accounts that it shares with no other. False without memory. */
static bool copy_accounts(struct ledger *ledger, struct accounts_copy how)
{
    struct accounts *copy = accounts_new();

    if (!copy)
        return false;
    if (ledger->accounts)
        accounts_copy(copy, ledger->accounts, how);
    leave_accounts(ledger);
    copy->users = 1;
    LIST_INSERT_HEAD(&ledger->ledgers->all, copy, link);
    charge(ledger->ledgers, ledger->accounts = copy);
    return true;
}

/* In place, since several ledgers may point to them. */
static void rebuild(struct ledgers *ledgers, struct accounts *accounts, unsigned least_class)
{
    struct accounts *copy = accounts_new();

    if (!copy)
        return;
    accounts_copy(copy, accounts, (struct accounts_copy){.least_class = least_class});

    struct accounts old = *accounts;
    accounts->table = copy->table;
    accounts->map = copy->map;
    accounts->map.counter = old.map.counter;
    accounts->samples = copy->samples;
    accounts->peak_number = copy->peak_number;
    accounts->last_id = 0;
    accounts->has_new_keys = false;
    *copy = old;
    accounts_free(copy);
    charge(ledgers, accounts);
}

/* The least class of size that leaves at most `room` accounts. */
static unsigned class_for_room(const size_t counts[SIZE_CLASSES], size_t room)
{
    unsigned least = SIZE_CLASSES;

    for (size_t kept = 0; least > 1 && kept + counts[least - 1] <= room;)
        kept += counts[--least];
    return least;
}

static void join_small_accounts(struct ledgers *ledgers)
{
    size_t counts[SIZE_CLASSES] = {0};
    struct accounts *accounts = NULL;

    LIST_FOREACH (accounts, &ledgers->all, link) {
        if (accounts->has_new_keys)
            rebuild(ledgers, accounts, 0);
        accounts_count_classes(accounts, counts);
    }
    unsigned least_class = class_for_room(counts, ledgers->max_count / 2);
    LIST_FOREACH (accounts, &ledgers->all, link)
        if (table_count(accounts->table) > 1)
            rebuild(ledgers, accounts, least_class);
    /* Each process keeps one, however many there are. */
    ledgers->join_at_count = MAX(ledgers->max_count, ledgers->count * 2);
}

static void shrink_largest(struct ledgers *ledgers)
{
    struct accounts *accounts = NULL;

    for (size_t least = ledgers->max_bytes / 2; least >= SMALLEST_TO_SHRINK; least /= 2) {
        LIST_FOREACH (accounts, &ledgers->all, link) {
            if (ledgers->bytes <= ledgers->max_bytes / 4 * 3 || accounts_page_bytes(accounts) <= least)
                continue;
            accounts_shrink_pages(accounts);
            charge(ledgers, accounts);
        }
    }
    ledgers->shrink_at_bytes = MAX(ledgers->max_bytes, ledgers->bytes / 4 * 5);
}

/* One call can populate more than the whole cap has room for. */
static void make_room(struct ledger *ledger, const struct gain *gain)
{
    struct accounts *accounts = ledger->accounts;
    uint64_t pages = gain->detail == GAIN_COUNTED ? (uint64_t)gain->faults << gain->order
                                                  : gain->pages.end - gain->pages.start;

    while (page_map_bytes_for(&accounts->map, pages) > ledger->ledgers->max_bytes / 4)
        page_map_shrink(&accounts->map);
    if (table_count(accounts->table) >= MAX_ACCOUNTS) {
        size_t counts[SIZE_CLASSES] = {0};

        accounts_count_classes(accounts, counts);
        rebuild(ledger->ledgers, accounts, class_for_room(counts, MAX_ACCOUNTS / 2));
    }
}

static void apply(struct ledger *ledger, const struct entry *entry)
{
    struct ledgers *ledgers = ledger->ledgers;

    switch (entry->type) {
    case ENTRY_GAIN:
        make_room(ledger, &entry->gain);
        accounts_gain(ledger->accounts, &entry->gain, entry->time_ns);
        break;
    case ENTRY_RELEASE:
        accounts_release(ledger->accounts, entry->pages, entry->time_ns);
        break;
    case ENTRY_MOVE:
        accounts_move(ledger->accounts, entry->pages, entry->to, entry->time_ns);
        break;
    case ENTRY_READING:
        accounts_take_reading(ledger->accounts, &entry->reading, ledgers->slack_pages, entry->time_ns);
        break;
    case ENTRY_FORK:
        copy_accounts(ledger, (struct accounts_copy){.is_for_child = true});
        ledger->accounts->now.time_ns = ledger->accounts->peak.time_ns = entry->time_ns;
        break;
    }
    charge(ledgers, ledger->accounts);
    if (ledgers->count > ledgers->join_at_count)
        join_small_accounts(ledgers);
    if (ledgers->bytes > ledgers->shrink_at_bytes)
        shrink_largest(ledgers);
}

static bool has_own_accounts(const struct ledger *ledger)
{
    return ledger->accounts && ledger->accounts->users == 1;
}

static void drop_entries(struct ledger *ledger)
{
    ledger->ledgers->bytes -= ledger->entries.capacity;
    ledger->ledgers->waiting_bytes -= ledger->entries.capacity;
    buffer_release(&ledger->entries);
}

/* Works out the entries that were put off. False without memory. */
static bool settle(struct ledger *ledger)
{
    if (!has_own_accounts(ledger) && !copy_accounts(ledger, (struct accounts_copy){0}))
        return false;
    if (ledger->accounts->has_new_keys)
        rebuild(ledger->ledgers, ledger->accounts, 0);
    if (!ledger->entries.capacity)
        return true;
    for (size_t i = 0; i < ledger->entries.size / sizeof(struct entry); i++)
        apply(ledger, (const struct entry *)ledger->entries.data + i);
    drop_entries(ledger);
    return true;
}

static bool put_off(struct ledger *ledger, const void *entries, size_t size)
{
    size_t capacity = ledger->entries.capacity;

    if (!capacity)
        buffer_reserve(&ledger->entries, size + USUAL_ENTRIES * sizeof(struct entry));
    int r = buffer_append(&ledger->entries, entries, size);
    ledger->ledgers->bytes += ledger->entries.capacity - capacity;
    ledger->ledgers->waiting_bytes += ledger->entries.capacity - capacity;
    return r == 0;
}

static bool has_room_to_wait(const struct ledgers *ledgers)
{
    return ledgers->waiting_bytes < ledgers->max_bytes / 4;
}

static void add_entry(struct ledger *ledger, const struct entry *entry)
{
    bool may_wait = !has_own_accounts(ledger) && ledger->entries.size < MOST_ENTRIES * sizeof(*entry) &&
                    has_room_to_wait(ledger->ledgers);

    if (!(may_wait && put_off(ledger, entry, sizeof(*entry))) && settle(ledger))
        apply(ledger, entry);
}

struct ledger *ledger_new(struct ledgers *ledgers)
{
    struct ledger *ledger = malloc(sizeof(*ledger));

    if (ledger)
        *ledger = (struct ledger){.ledgers = ledgers};
    return ledger;
}

struct ledger *ledger_new_beside(const struct ledger *other)
{
    return ledger_new(other->ledgers);
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    leave_accounts(ledger);
    drop_entries(ledger);
    free(ledger);
}

struct ledger *ledger_fork(struct ledger *parent, int64_t time_ns)
{
    struct ledger *child = ledger_new_beside(parent);

    if (!child)
        return NULL;
    if (has_own_accounts(parent) || (parent->entries.size && !has_room_to_wait(parent->ledgers)))
        settle(parent);
    child->accounts = parent->accounts;
    if (child->accounts)
        child->accounts->users++;
    if (parent->entries.size)
        put_off(child, parent->entries.data, parent->entries.size);
    add_entry(child, &(struct entry){.type = ENTRY_FORK, .time_ns = time_ns});
    return child;
}

void ledger_gain(struct ledger *ledger, const struct gain *gain, int64_t time_ns)
{
    if (gain->pages.start < gain->pages.end)
        add_entry(ledger, &(struct entry){ENTRY_GAIN, time_ns, .gain = *gain});
}

void ledger_release(struct ledger *ledger, struct range pages, int64_t time_ns)
{
    if (pages.start < pages.end)
        add_entry(ledger, &(struct entry){ENTRY_RELEASE, time_ns, .pages = pages});
}

void ledger_move(struct ledger *ledger, struct range from, uint64_t to, int64_t time_ns)
{
    if (from.start < from.end)
        add_entry(ledger, &(struct entry){ENTRY_MOVE, time_ns, .pages = from, .to = to});
}

void ledger_take_reading(struct ledger *ledger, const struct kernel_reading *reading, int64_t time_ns)
{
    add_entry(ledger, &(struct entry){ENTRY_READING, time_ns, .reading = *reading});
}

struct ledger_totals ledger_totals(struct ledger *ledger, enum ledger_moment moment)
{
    if (!settle(ledger))
        return (struct ledger_totals){0};

    const struct accounts *accounts = ledger->accounts;
    struct ledger_totals totals = moment == LEDGER_PEAK ? accounts->peak : accounts->now;
    /* Making room for another process changes these without an entry. */
    if (moment == LEDGER_NOW)
        totals.is_sampled |= accounts->map.level != 0;
    return totals;
}

int ledger_list(struct ledger *ledger, enum ledger_moment moment, struct buffer *shares)
{
    return settle(ledger) ? accounts_list(ledger->accounts, moment, shares) : -ENOMEM;
}

void ledger_visit(struct ledger *ledger,
                  void (*visit)(void *context, struct toucher *toucher, uint32_t *place), void *context)
{
    /* Shared accounts would be passed twice. Without memory for a copy, the ledger starts afresh. */
    if (!settle(ledger)) {
        leave_accounts(ledger);
        drop_entries(ledger);
        return;
    }
    TABLE_FOREACH (ledger->accounts->table, id) {
        struct account *account = account_at(ledger->accounts, id);
        struct toucher before = account->toucher;

        visit(context, &account->toucher, &account->place);
        ledger->accounts->has_new_keys |= memcmp(&before, &account->toucher, sizeof(before)) != 0;
    }
}
