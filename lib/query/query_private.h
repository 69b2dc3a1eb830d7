/* What the filter needs to see of a query. */
#pragma once

#include "query/query.h"

#define QUERY_MAX_IDS 64

struct id_list {
    uint32_t ids[QUERY_MAX_IDS];
    size_t count;
};

struct time_bound {
    int64_t ns;
    bool from_start; /* of the process */
};

struct query {
    json_t *options; /* the socket's form; text filters live only here */
    enum query_key by[KEY_COUNT];
    size_t by_count;
    enum query_key keys[KEY_COUNT]; /* `per`, then `by` */
    size_t key_count;
    enum query_key per; /* KEY_COUNT for none */
    enum query_sort sort;
    size_t limit;
    int64_t interval_ns;
    struct time_bound since;
    struct time_bound until;
    struct id_list pids;
    struct id_list tids;
};

/* A text filter's globs, or NULL. */
static inline json_t *query_patterns(const struct query *query, const char *name)
{
    return json_object_get(query->options, name);
}

/* As query_set(), but "by" adds to the keys. */
int query_add(struct query *query, const char *name, const char *value, struct error *error);
