#include "query_private.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>

static void add_key(enum query_key *keys, size_t *count, enum query_key key)
{
    for (size_t i = 0; i < *count; i++)
        if (keys[i] == key)
            return;
    keys[(*count)++] = key;
}

static void settle_keys(struct query *query)
{
    static const enum query_key usual[] = {KEY_PID, KEY_IP, KEY_KIND};

    query->key_count = 0;
    if (query->given[QUERY_PER])
        add_key(query->keys, &query->key_count, query->per);
    for (size_t i = 0; i < (query->by_count ?: ARRAY_SIZE(usual)); i++)
        add_key(query->keys, &query->key_count, query->by_count ? query->by[i] : usual[i]);
}

static void apply_defaults(struct query *query)
{
    const bool *given = query->given;

    query->by_count = given[QUERY_BY] ? query->by_count : 0;
    query->sort = given[QUERY_SORT] ? query->sort : SORT_COUNT;
    query->limit = given[QUERY_LIMIT] ? query->limit : 0;
    query->interval_ns = given[QUERY_INTERVAL] ? query->interval_ns : SECOND;
    query->since = given[QUERY_SINCE] ? query->since : (struct time_bound){.ns = INT64_MIN};
    query->until = given[QUERY_UNTIL] ? query->until : (struct time_bound){.ns = INT64_MAX};
    query->pids.count = given[QUERY_PID] ? query->pids.count : 0;
    query->tids.count = given[QUERY_TID] ? query->tids.count : 0;
    settle_keys(query);
}

int query_new(struct query **out)
{
    struct query *query = calloc(1, sizeof(*query));

    if (!query)
        return -ENOMEM;
    apply_defaults(query);
    *out = query;
    return 0;
}

int query_copy(const struct query *query, struct query **out)
{
    AUTO(query_free) struct query *copy = malloc(sizeof(*copy));

    if (!copy)
        return -ENOMEM;
    *copy = *query;
    memset(copy->globs, 0, sizeof(copy->globs));
    for (size_t i = 0; i < QUERY_OPTION_COUNT; i++)
        if (string_list_extend(&copy->globs[i], &query->globs[i]) < 0)
            return -ENOMEM;
    *out = TAKE(copy);
    return 0;
}

int query_regroup(const struct query *query, const enum query_key *by, struct query **out)
{
    int r = query_copy(query, out);

    if (r < 0)
        return r;
    query_unset(*out, QUERY_PER);
    query_unset(*out, QUERY_LIMIT);
    query_unset(*out, QUERY_BY);
    for (; *by != KEY_COUNT; by++)
        query_add_key(*out, *by);
    return 0;
}

void query_free(struct query *query)
{
    for (size_t i = 0; query && i < QUERY_OPTION_COUNT; i++)
        string_list_release(&query->globs[i]);
    free(query);
}

void query_add_key(struct query *query, enum query_key key)
{
    ASSERT(key < KEY_COUNT);
    query->given[QUERY_BY] = true;
    add_key(query->by, &query->by_count, key);
    settle_keys(query);
}

void query_set_per(struct query *query, enum query_key key)
{
    query->given[QUERY_PER] = true;
    query->per = key;
    settle_keys(query);
}

void query_set_sort(struct query *query, enum query_sort sort)
{
    query->given[QUERY_SORT] = true;
    query->sort = sort;
}

void query_set_limit(struct query *query, size_t limit)
{
    query->given[QUERY_LIMIT] = true;
    query->limit = limit;
}

void query_set_interval(struct query *query, int64_t ns)
{
    ASSERT(ns > 0);
    query->given[QUERY_INTERVAL] = true;
    query->interval_ns = ns;
}

void query_set_bound(struct query *query, enum query_option option, struct time_bound bound)
{
    ASSERT(option == QUERY_SINCE || option == QUERY_UNTIL);
    query->given[option] = true;
    *(option == QUERY_SINCE ? &query->since : &query->until) = bound;
}

void query_set_time(struct query *query, enum query_option option, int64_t ns)
{
    query_set_bound(query, option, (struct time_bound){.ns = MAX(ns, 0)});
}

int query_add_id(struct query *query, enum query_option option, uint32_t id)
{
    struct id_list *list = option == QUERY_PID ? &query->pids : &query->tids;

    ASSERT(option == QUERY_PID || option == QUERY_TID);
    if (list->count == QUERY_MAX_VALUES)
        return -E2BIG;
    list->ids[list->count++] = id;
    query->given[option] = true;
    return 0;
}

int query_add_glob(struct query *query, enum query_option option, const char *glob)
{
    AUTO_BUFFER struct buffer valid = {0};

    if (query->globs[option].count == QUERY_MAX_VALUES)
        return -E2BIG;
    query->given[option] = true;
    /* A profile's names are stored in this form too. */
    return text_append_valid(&valid, glob, strlen(glob))
               ?: string_list_add(&query->globs[option], valid.data ?: "");
}

void query_unset(struct query *query, enum query_option option)
{
    query->given[option] = false;
    string_list_release(&query->globs[option]);
    apply_defaults(query);
}

bool query_has(const struct query *query, enum query_option option)
{
    return query->given[option];
}

enum query_option query_first_of(const struct query *query, const enum query_option *options)
{
    while (*options != QUERY_OPTION_COUNT && !query->given[*options])
        options++;
    return *options;
}

const struct string_list *query_globs(const struct query *query, enum query_option option)
{
    return &query->globs[option];
}

size_t query_keys(const struct query *query, const enum query_key **keys)
{
    *keys = query->keys;
    return query->key_count;
}

bool query_groups_by(const struct query *query, enum query_key key)
{
    for (size_t i = 0; i < query->key_count; i++)
        if (query->keys[i] == key)
            return true;
    return false;
}

enum query_sort query_sort(const struct query *query)
{
    return query->sort;
}

size_t query_limit(const struct query *query)
{
    return query->limit;
}

int64_t query_interval_ns(const struct query *query)
{
    return query->interval_ns;
}

uint32_t query_pid(const struct query *query, size_t index)
{
    return index < query->pids.count ? query->pids.ids[index] : 0;
}

static int64_t bound_ns(struct time_bound bound, int64_t started_ns)
{
    int64_t ns = bound.ns;

    return bound.from_start && __builtin_add_overflow(bound.ns, started_ns, &ns) ? INT64_MAX : ns;
}

void query_window(const struct query *query, int64_t started_ns, int64_t *since_ns, int64_t *until_ns)
{
    *since_ns = bound_ns(query->since, started_ns);
    *until_ns = bound_ns(query->until, started_ns);
}
