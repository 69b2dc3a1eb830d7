#include "query_private.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "model/words.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_PATTERNS 64
#define MAX_VALUE_SIZE 4096

static const char *const key_names[KEY_COUNT] = {
    [KEY_PID] = "pid",
    [KEY_TID] = "tid",
    [KEY_COMM] = "comm",
    [KEY_CGROUP] = "cgroup",
    [KEY_UNIT] = "unit",
    [KEY_HOST] = "host",
    [KEY_IP] = "ip",
    [KEY_FUNCTION] = "function",
    [KEY_SOURCE] = "source",
    [KEY_OBJECT] = "object",
    [KEY_CALLER] = "caller",
    [KEY_STACK] = "stack",
    [KEY_KIND] = "kind",
    [KEY_MODE] = "mode",
    [KEY_CAUSE] = "cause",
    [KEY_MAPPING] = "mapping",
    [KEY_TIME] = "time",
    [KEY_HUGE] = "huge",
    [KEY_WAITED_FOR] = "waited_for",
    [KEY_RELEASED_BY] = "released_by",
};

struct option {
    const char *name;
    int (*apply)(struct query *query, const struct option *option, const char *value);
    const char *expected;           /* NULL: one of `words` */
    const char *(*words)(unsigned); /* counted from 1 */
    bool is_list;                   /* a comma separates values */
};

static const char *key_word(unsigned key_plus_one)
{
    return key_plus_one <= KEY_COUNT ? key_names[key_plus_one - 1] : NULL;
}

static const char *sort_word(unsigned sort_plus_one)
{
    static const char *const words[] = {[SORT_COUNT] = "count", [SORT_TIME] = "time", [SORT_MAJOR] = "major"};

    return sort_plus_one <= ARRAY_SIZE(words) ? words[sort_plus_one - 1] : NULL;
}

static int remember(struct query *query, const struct option *option, json_t *value)
{
    return json_object_set_new(query->options, option->name, value) < 0 ? -ENOMEM : 0;
}

static int remember_another(struct query *query, const struct option *option, json_t *value)
{
    if (!query_has(query, option->name))
        remember(query, option, json_array());
    return json_array_append_new(json_object_get(query->options, option->name), value) < 0 ? -ENOMEM : 0;
}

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
    if (query->per != KEY_COUNT)
        add_key(query->keys, &query->key_count, query->per);
    for (size_t i = 0; i < (query->by_count ?: ARRAY_SIZE(usual)); i++)
        add_key(query->keys, &query->key_count, query->by_count ? query->by[i] : usual[i]);
}

static int apply_word(struct query *query, const struct option *option, const char *value)
{
    int found = word_value(option->words, value);

    if (found < 0)
        return found;
    if (option->is_list) {
        add_key(query->by, &query->by_count, found - 1);
        return remember_another(query, option, json_string(value));
    }
    if (option->words == key_word)
        query->per = found - 1;
    else
        query->sort = found - 1;
    return remember(query, option, json_string(value));
}

static int apply_limit(struct query *query, const struct option *option, const char *value)
{
    uint64_t limit = 0;

    if (parse_unsigned(value, INT64_MAX, &limit) < 0)
        return -EINVAL;
    query->limit = limit;
    return remember(query, option, json_integer((json_int_t)limit));
}

static int apply_interval(struct query *query, const struct option *option, const char *value)
{
    int64_t ns = 0;

    if (parse_duration(value, &ns) < 0 || ns == 0)
        return -EINVAL;
    query->interval_ns = ns;
    return remember(query, option, json_string(value));
}

static int parse_bound(const char *value, struct time_bound *bound)
{
    bound->from_start = value[0] == '+';
    if (parse_time_of_day(value, clock_ns(CLOCK_REALTIME), &bound->ns) == 0)
        return 0;
    if (parse_duration(value + bound->from_start, &bound->ns) < 0)
        return bound->from_start ? -EINVAL : parse_iso_time(value, &bound->ns);
    if (!bound->from_start && isalpha((unsigned char)value[strlen(value) - 1]))
        bound->ns = MAX(clock_ns(CLOCK_REALTIME) - bound->ns, 0);
    return 0;
}

static int apply_time(struct query *query, const struct option *option, const char *value)
{
    struct time_bound bound = {0};

    if (parse_bound(streq(value, "now") ? "0s" : value, &bound) < 0)
        return -EINVAL;
    *(streq(option->name, "since") ? &query->since : &query->until) = bound;
    return remember(query, option,
                    json_sprintf("%s%" PRId64 ".%09" PRId64, bound.from_start ? "+" : "", bound.ns / SECOND,
                                 bound.ns % SECOND));
}

static int apply_flag(struct query *query, const struct option *option, UNUSED const char *value)
{
    return remember(query, option, json_true());
}

static int apply_id(struct query *query, const struct option *option, const char *value)
{
    struct id_list *list = streq(option->name, "pid") ? &query->pids : &query->tids;
    uint64_t id = 0;

    if (parse_unsigned(value, INT32_MAX, &id) < 0 || id == 0)
        return -EINVAL;
    if (list->count == QUERY_MAX_IDS)
        return -E2BIG;
    list->ids[list->count++] = id;
    return remember_another(query, option, json_integer((json_int_t)id));
}

static bool matches_a_word(const struct option *option, const char *pattern)
{
    for (unsigned i = 1; option->words(i); i++)
        if (fnmatch(pattern + (pattern[0] == '!'), option->words(i), 0) == 0)
            return true;
    return false;
}

static int apply_pattern(struct query *query, const struct option *option, const char *value)
{
    AUTO_BUFFER struct buffer valid = {0};

    if (option->words && !matches_a_word(option, value))
        return -EINVAL;
    if (json_array_size(query_patterns(query, option->name)) == MAX_PATTERNS)
        return -E2BIG;
    return text_append_valid(&valid, value, strlen(value))
               ?: remember_another(query, option, json_string(valid.data));
}

#define A_TIME "Unix seconds, ISO 8601, a time of day, an age such as 10m, or +2s from the process's start"

static const struct option options[] = {
    {"by", apply_word, .words = key_word, .is_list = true},
    {"per", apply_word, .words = key_word},
    {"sort", apply_word, .words = sort_word},
    {"limit", apply_limit, .expected = "a number of rows, or 0 for all"},
    {"interval", apply_interval, .expected = "a length of time, such as 1s or 5m"},
    {"since", apply_time, .expected = A_TIME},
    {"until", apply_time, .expected = A_TIME},
    {"major", apply_flag, .expected = "true"},
    {"pid", apply_id, .expected = "a process ID", .is_list = true},
    {"tid", apply_id, .expected = "a thread ID", .is_list = true},
    {"kind", apply_pattern, .words = kind_word, .is_list = true},
    {"mode", apply_pattern, .words = mode_word, .is_list = true},
    {"cause", apply_pattern, .words = cause_word, .is_list = true},
    {"comm", apply_pattern, .expected = "a glob"},
    {"cgroup", apply_pattern, .expected = "a glob"},
    {"unit", apply_pattern, .expected = "a glob"},
    {"host", apply_pattern, .expected = "a glob"},
    {"function", apply_pattern, .expected = "a glob"},
    {"object", apply_pattern, .expected = "a glob"},
    {"mapping", apply_pattern, .expected = "a glob"},
    {"under", apply_pattern, .expected = "a glob"},
};

static int apply_one(struct query *query, const struct option *option, const char *value, struct error *error)
{
    AUTO_BUFFER struct buffer words = {0};
    int r = option->apply(query, option, value);

    settle_keys(query);
    if (r == -E2BIG)
        return error_set(error, -EINVAL, "--%s takes at most %d values", option->name, MAX_PATTERNS);
    if (r != -EINVAL)
        return r < 0 ? error_set(error, r, "--%s: %s", option->name, strerror(-r)) : 0;
    for (unsigned i = 1; option->words && option->words(i); i++)
        buffer_printf(&words, "%s%s", i > 1 ? ", " : "one of ", option->words(i));
    return error_set(error, r, "--%s does not take '%s'; give %s", option->name, value,
                     words.data ?: option->expected);
}

static const struct option *find_option(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        if (streq(options[i].name, name))
            return &options[i];
    return NULL;
}

int query_add(struct query *query, const char *name, const char *value, struct error *error)
{
    const struct option *option = find_option(name);
    char copy[MAX_VALUE_SIZE], *rest = copy;
    int r = 0;

    if (!option)
        return error_set(error, -ENOENT, "a query has no option '%s'", name);
    if (snprintf(copy, sizeof(copy), "%s", value ?: "") >= (int)sizeof(copy))
        return error_set(error, -EINVAL, "--%s takes at most %zu bytes", name, sizeof(copy) - 1);
    while (rest && r == 0)
        r = apply_one(query, option, strsep(&rest, option->is_list ? "," : ""), error);
    return r;
}

int query_set(struct query *query, const char *name, const char *value, struct error *error)
{
    if (streq(name, "by"))
        query_unset(query, name);
    return query_add(query, name, value, error);
}

void query_unset(struct query *query, const char *name)
{
    json_object_del(query->options, name);
    query->by_count = query_has(query, "by") ? query->by_count : 0;
    query->per = query_has(query, "per") ? query->per : KEY_COUNT;
    query->sort = query_has(query, "sort") ? query->sort : SORT_COUNT;
    query->limit = query_has(query, "limit") ? query->limit : 0;
    query->interval_ns = query_has(query, "interval") ? query->interval_ns : SECOND;
    query->since = query_has(query, "since") ? query->since : (struct time_bound){.ns = INT64_MIN};
    query->until = query_has(query, "until") ? query->until : (struct time_bound){.ns = INT64_MAX};
    query->pids.count = query_has(query, "pid") ? query->pids.count : 0;
    query->tids.count = query_has(query, "tid") ? query->tids.count : 0;
    settle_keys(query);
}

int query_new(struct query **out)
{
    AUTO(query_free) struct query *query = calloc(1, sizeof(*query));

    if (!query)
        return -ENOMEM;
    query->options = json_object();
    if (!query->options)
        return -ENOMEM;
    query_unset(query, ""); /* Gives every absent option its default. */
    *out = TAKE(query);
    return 0;
}

int query_copy(const struct query *query, struct query **out)
{
    return query_from_json(query->options, out, NULL);
}

void query_free(struct query *query)
{
    if (query)
        json_decref(query->options);
    free(query);
}

bool query_has(const struct query *query, const char *name)
{
    return json_object_get(query->options, name) != NULL;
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

const char *query_key_name(enum query_key key)
{
    return key_word(key + 1);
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
