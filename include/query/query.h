/*
 * A query is a question about a profile: filters, a grouping, an order and a limit. Code builds one with the
 * typed setters; command lines and the socket build it from text, with query_set(). Functions that can fail
 * return 0 or a negative errno.
 */
#pragma once

#include "answer/fields.h"
#include "base/error.h"
#include "base/string_list.h"

#define QUERY_MAX_VALUES 64       /* of one filter */
#define QUERY_MAX_VALUE_SIZE 4096 /* with its NUL */

/* In the order in which --help lists them. lib/query/options.c describes each. */
enum query_option {
    QUERY_PID,
    QUERY_TID,
    QUERY_COMM,
    QUERY_CGROUP,
    QUERY_UNIT,
    QUERY_HOST,
    QUERY_KIND,
    QUERY_MODE,
    QUERY_CAUSE,
    QUERY_MAJOR,
    QUERY_FUNCTION,
    QUERY_OBJECT,
    QUERY_MAPPING,
    QUERY_UNDER,
    QUERY_SINCE,
    QUERY_UNTIL,
    /* Those above are the filters. */
    QUERY_BY,
    QUERY_PER,
    QUERY_INTERVAL,
    QUERY_SORT,
    QUERY_LIMIT,
    QUERY_OPTION_COUNT,
};

/* A list of options ends with QUERY_OPTION_COUNT. */
#define QUERY_OPTIONS(...) ((const enum query_option[]){__VA_ARGS__, QUERY_OPTION_COUNT})

enum query_sort {
    SORT_COUNT,
    SORT_TIME,
    SORT_MAJOR,
};

struct query;

int query_new(struct query **out);
int query_copy(const struct query *query, struct query **out);
/* A copy with the same filters and order under another grouping, with neither `per` nor a limit. */
int query_regroup(const struct query *query, const enum query_key *by, struct query **out);
void query_free(struct query *query);
DEFINE_AUTO(struct query *, query_free)

/*
 * Applies one long option, named without its dashes. Filters add up; the others replace. Returns -ENOENT for
 * an unknown name and -EINVAL for a bad value.
 */
int query_set(struct query *query, const char *name, const char *value, struct error *error);

/* Adds a key to the grouping, unless it is there. */
void query_add_key(struct query *query, enum query_key key);
void query_set_sort(struct query *query, enum query_sort sort);
void query_set_limit(struct query *query, size_t limit);
void query_set_interval(struct query *query, int64_t ns);
/* For QUERY_SINCE or QUERY_UNTIL. */
void query_set_time(struct query *query, enum query_option option, int64_t ns);
/* For QUERY_PID or QUERY_TID, and for the filters on text. Both return -E2BIG past QUERY_MAX_VALUES. */
int query_add_id(struct query *query, enum query_option option, uint32_t id);
int query_add_glob(struct query *query, enum query_option option, const char *glob);
/* Gives the option its default again. */
void query_unset(struct query *query, enum query_option option);

bool query_has(const struct query *query, enum query_option option);
/* The first of `options` that the query has, or QUERY_OPTION_COUNT. */
enum query_option query_first_of(const struct query *query, const enum query_option *options);
bool query_equal(const struct query *a, const struct query *b);

/* The grouping, with the key of `per` first. The default is pid,ip,kind. */
size_t query_keys(const struct query *query, const enum query_key **keys);
bool query_groups_by(const struct query *query, enum query_key key);
enum query_sort query_sort(const struct query *query);
/* 0 for no limit. */
size_t query_limit(const struct query *query);
int64_t query_interval_ns(const struct query *query);
/* The index-th PID that the query asks for, or 0 after the last. */
uint32_t query_pid(const struct query *query, size_t index);
/* A text filter's globs; empty if it was not given. */
const struct string_list *query_globs(const struct query *query, enum query_option option);
/* The times that pass, both included, for a process that started at `started_ns`. */
void query_window(const struct query *query, int64_t started_ns, int64_t *since_ns, int64_t *until_ns);
