/* A query's members, for the code that parses it and the filter that applies it. */
#pragma once

#include "query/query.h"

struct id_list {
    uint32_t ids[QUERY_MAX_VALUES];
    size_t count;
};

struct time_bound {
    int64_t ns;
    bool from_start; /* of the process */
};

struct query {
    bool given[QUERY_OPTION_COUNT];
    struct string_list globs[QUERY_OPTION_COUNT];
    enum query_key by[KEY_COUNT];
    size_t by_count;
    enum query_key keys[KEY_COUNT]; /* `per`, then `by` */
    size_t key_count;
    enum query_key per;
    enum query_sort sort;
    size_t limit;
    int64_t interval_ns;
    struct time_bound since;
    struct time_bound until;
    struct id_list pids;
    struct id_list tids;
};

void query_set_per(struct query *query, enum query_key key);
void query_set_bound(struct query *query, enum query_option option, struct time_bound bound);
