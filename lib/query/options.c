#include "query/options.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/parse.h"
#include "model/words.h"
#include "query_private.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

static const char *key_word(unsigned key_plus_one)
{
    return key_plus_one <= KEY_COUNT ? key_describe(key_plus_one - 1)->name : NULL;
}

static const char *sort_word(unsigned sort_plus_one)
{
    static const char *const words[] = {[SORT_COUNT] = "count", [SORT_TIME] = "time", [SORT_MAJOR] = "major"};

    return sort_plus_one <= ARRAY_SIZE(words) ? words[sort_plus_one - 1] : NULL;
}

const char *query_sort_name(enum query_sort sort)
{
    return sort_word(sort + 1);
}

int query_sort_find(const char *name)
{
    int found = word_value(sort_word, name);

    return found < 0 ? found : found - 1;
}

static int parse_word(struct query *query, enum query_option option, const char *value)
{
    int found = word_value(query_option_describe(option)->words, value);

    if (found < 0)
        return found;
    if (option == QUERY_BY)
        query_add_key(query, found - 1);
    else if (option == QUERY_PER)
        query_set_per(query, found - 1);
    else
        query_set_sort(query, found - 1);
    return 0;
}

static int parse_limit(struct query *query, UNUSED enum query_option option, const char *value)
{
    uint64_t limit = 0;

    if (parse_unsigned(value, INT64_MAX, &limit) < 0)
        return -EINVAL;
    query_set_limit(query, limit);
    return 0;
}

static int parse_interval(struct query *query, UNUSED enum query_option option, const char *value)
{
    int64_t ns = 0;

    if (parse_duration(value, &ns) < 0 || ns == 0)
        return -EINVAL;
    query_set_interval(query, ns);
    return 0;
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

static int parse_time(struct query *query, enum query_option option, const char *value)
{
    struct time_bound bound = {0};

    if (parse_bound(streq(value, "now") ? "0s" : value, &bound) < 0)
        return -EINVAL;
    query_set_bound(query, option, bound);
    return 0;
}

static int parse_flag(struct query *query, enum query_option option, UNUSED const char *value)
{
    query->given[option] = true;
    return 0;
}

static int parse_id(struct query *query, enum query_option option, const char *value)
{
    uint64_t id = 0;

    if (parse_unsigned(value, INT32_MAX, &id) < 0 || id == 0)
        return -EINVAL;
    return query_add_id(query, option, id);
}

/* A glob that matches none of the option's words is a typing mistake. */
static int parse_word_glob(struct query *query, enum query_option option, const char *value)
{
    const char *(*words)(unsigned) = query_option_describe(option)->words;

    for (unsigned i = 1; words(i); i++)
        if (fnmatch(value + (value[0] == '!'), words(i), 0) == 0)
            return query_add_glob(query, option, value);
    return -EINVAL;
}

#define A_TIME "Unix seconds, ISO 8601, a time of day, an age such as 10m, or +2s from the process's start"
#define GLOB(name, help) \
    { \
        name, 0, "GLOB", help, .expected = "a glob", .parse = query_add_glob \
    }
#define WORDS(name, placeholder, words) \
    { \
        name, 0, placeholder, "", words, .is_list = true, .parse = parse_word_glob \
    }

static const struct query_option_descriptor options[QUERY_OPTION_COUNT] = {
    [QUERY_PID] = {"pid", 'p', "PID", "this process", .expected = "a process ID", .is_list = true,
                   .parse = parse_id},
    [QUERY_TID] = {"tid", 0, "TID", "this thread", .expected = "a thread ID", .is_list = true,
                   .parse = parse_id},
    [QUERY_COMM] = GLOB("comm", "process or thread name"),
    [QUERY_CGROUP] = GLOB("cgroup", "cgroup path"),
    [QUERY_UNIT] = GLOB("unit", "systemd unit"),
    [QUERY_HOST] = GLOB("host", "host name, in merged snapshots"),
    [QUERY_KIND] = WORDS("kind", "KIND", kind_word),
    [QUERY_MODE] = WORDS("mode", "MODE", mode_word),
    [QUERY_CAUSE] = WORDS("cause", "CAUSE", cause_word),
    [QUERY_MAJOR] = {"major", 0, NULL, "major faults only", .expected = "true", .parse = parse_flag},
    [QUERY_FUNCTION] = GLOB("function", "the faulting function"),
    [QUERY_OBJECT] = GLOB("object", "the binary or library of the faulting code"),
    [QUERY_MAPPING] = GLOB("mapping", "what holds the data: a path, [heap], [stack], [anon]"),
    [QUERY_UNDER] = GLOB("under", "a function anywhere in the stack"),
    [QUERY_SINCE] = {"since", 0, "TIME",
                     "Unix seconds, ISO 8601, 03:12, an age such as 10m, or +2s from the process's start",
                     .expected = A_TIME, .parse = parse_time},
    [QUERY_UNTIL] = {"until", 0, "TIME", "the same; both ends are included", .expected = A_TIME,
                     .parse = parse_time},
    [QUERY_BY] = {"by", 0, "KEY,...", "group by ", key_word, .is_list = true, .parse = parse_word},
    [QUERY_PER] = {"per", 0, "KEY", "one ranking, with its own limit, for each value of KEY", key_word,
                   .parse = parse_word},
    [QUERY_INTERVAL] = {"interval", 0, "TIME", "the length of each row of --by time",
                        .expected = "a length of time, such as 1s or 5m", .parse = parse_interval},
    [QUERY_SORT] = {"sort", 0, "ORDER", "count (default), time or major", sort_word, .parse = parse_word},
    [QUERY_LIMIT] = {"limit", 'n', "N", "at most N rows (default: 25 in a table, otherwise all; 0: all)",
                     .expected = "a number of rows, or 0 for all", .parse = parse_limit},
};

const struct query_option_descriptor *query_option_describe(enum query_option option)
{
    return &options[option];
}

static int add_value(struct query *query, enum query_option id, const char *value, struct error *error)
{
    const struct query_option_descriptor *option = &options[id];
    AUTO_BUFFER struct buffer words = {0};
    int r = option->parse(query, id, value);

    if (r == -E2BIG)
        return error_set(error, -EINVAL, "--%s takes at most %d values", option->name, QUERY_MAX_VALUES);
    if (r != -EINVAL)
        return r < 0 ? error_set(error, r, "--%s: %s", option->name, strerror(-r)) : 0;
    for (unsigned i = 1; option->words && option->words(i); i++)
        buffer_printf(&words, "%s%s", i > 1 ? ", " : "one of ", option->words(i));
    return error_set(error, r, "--%s does not take '%s'; give %s", option->name, value,
                     words.data ?: option->expected);
}

int query_add(struct query *query, const char *name, const char *value, struct error *error)
{
    enum query_option option = 0;
    char copy[QUERY_MAX_VALUE_SIZE], *rest = copy;
    int r = 0;

    while (option < QUERY_OPTION_COUNT && !streq(options[option].name, name))
        option++;
    if (option == QUERY_OPTION_COUNT)
        return error_set(error, -ENOENT, "a query has no option '%s'", name);
    if (snprintf(copy, sizeof(copy), "%s", value ?: "") >= (int)sizeof(copy))
        return error_set(error, -EINVAL, "--%s takes at most %zu bytes", name, sizeof(copy) - 1);
    while (rest && r == 0)
        r = add_value(query, option, strsep(&rest, options[option].is_list ? "," : ""), error);
    return r;
}

int query_set(struct query *query, const char *name, const char *value, struct error *error)
{
    if (streq(name, options[QUERY_BY].name))
        query_unset(query, QUERY_BY);
    return query_add(query, name, value, error);
}

static int add_seconds(struct string_list *out, struct time_bound time)
{
    int64_t ns = MAX(time.ns, 0);

    return string_list_printf(out, "%s%" PRId64 ".%09" PRId64, time.from_start ? "+" : "", ns / SECOND,
                              ns % SECOND);
}

static int add_ids(struct string_list *out, const struct id_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        string_list_printf(out, "%" PRIu32, list->ids[i]);
    return out->error;
}

int query_option_values(const struct query *query, enum query_option option, struct string_list *out)
{
    if (!query->given[option])
        return 0;
    switch (option) {
    case QUERY_PID:
    case QUERY_TID:
        return add_ids(out, option == QUERY_PID ? &query->pids : &query->tids);
    case QUERY_SINCE:
    case QUERY_UNTIL:
        return add_seconds(out, option == QUERY_SINCE ? query->since : query->until);
    case QUERY_MAJOR:
        return string_list_add(out, "true");
    case QUERY_BY:
        for (size_t i = 0; i < query->by_count; i++)
            string_list_add(out, key_describe(query->by[i])->name);
        return out->error;
    case QUERY_PER:
        return string_list_add(out, key_describe(query->per)->name);
    case QUERY_INTERVAL:
        return add_seconds(out, (struct time_bound){.ns = query->interval_ns});
    case QUERY_SORT:
        return string_list_add(out, query_sort_name(query->sort));
    case QUERY_LIMIT:
        return string_list_printf(out, "%zu", query->limit);
    default:
        return string_list_extend(out, &query->globs[option]);
    }
}

bool query_equal(const struct query *a, const struct query *b)
{
    for (enum query_option option = 0; option < QUERY_OPTION_COUNT; option++) {
        AUTO_STRING_LIST struct string_list of_a = {0}, of_b = {0};

        if (query_option_values(a, option, &of_a) < 0 || query_option_values(b, option, &of_b) < 0 ||
            !string_list_equal(&of_a, &of_b))
            return false;
    }
    return true;
}
