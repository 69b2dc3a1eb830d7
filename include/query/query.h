/* A question: filters, grouping, order and limit. Command lines and the socket build it from the same names.
 */
#pragma once

#include "base/error.h"

#include <jansson.h>

DEFINE_AUTO(json_t *, json_decref)

enum query_key {
    KEY_PID,
    KEY_TID,
    KEY_COMM,
    KEY_CGROUP,
    KEY_UNIT,
    KEY_HOST,
    KEY_IP,
    KEY_FUNCTION,
    KEY_SOURCE,
    KEY_OBJECT,
    KEY_CALLER,
    KEY_STACK,
    KEY_KIND,
    KEY_MODE,
    KEY_CAUSE,
    KEY_MAPPING,
    KEY_TIME,
    KEY_HUGE,
    KEY_WAITED_FOR,
    KEY_RELEASED_BY,
    KEY_COUNT,
};

enum query_sort {
    SORT_COUNT,
    SORT_TIME,
    SORT_MAJOR,
};

struct query;

int query_new(struct query **out);
int query_copy(const struct query *query, struct query **out);
void query_free(struct query *query);
DEFINE_AUTO(struct query *, query_free)

/*
 * Applies one long option, without its dashes: by, per, sort, limit, interval, since, until, major (whose
 * value is ignored), pid, tid, comm, cgroup, unit, kind, mode, cause, function, object, mapping or under.
 * Filters add up; the others replace. Returns -ENOENT for another name and -EINVAL for a bad value.
 */
int query_set(struct query *query, const char *name, const char *value, struct error *error);
void query_unset(struct query *query, const char *name);
bool query_has(const struct query *query, const char *name);

/* The grouping, with the key of `per` first. The default is pid,ip,kind. */
size_t query_keys(const struct query *query, const enum query_key **keys);
bool query_groups_by(const struct query *query, enum query_key key);
const char *query_key_name(enum query_key key);
enum query_sort query_sort(const struct query *query);
/* 0 for no limit. */
size_t query_limit(const struct query *query);
int64_t query_interval_ns(const struct query *query);
/* The index-th PID that the query asks for, or 0 after the last. */
uint32_t query_pid(const struct query *query, size_t index);

/* The times that pass, both included, for a process that started at `started_ns`. */
void query_window(const struct query *query, int64_t started_ns, int64_t *since_ns, int64_t *until_ns);

/* The socket's form. Ages such as "10m" are already absolute in it. */
json_t *query_to_json(const struct query *query);
int query_from_json(json_t *json, struct query **out, struct error *error);
