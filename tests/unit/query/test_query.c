#include "sample.h"

#include <errno.h>

TEST(a_bad_value_is_refused_with_the_option_and_what_it_takes)
{
    static const char *const cases[][3] = {
        {"by", "pid,colour", "one of pid, tid"},
        {"by", "", "one of"},
        {"per", "pid,tid", "one of"},
        {"sort", "size", "one of count, time, major"},
        {"limit", "-1", "a number of rows"},
        {"interval", "0", "a length of time"},
        {"since", "yesterday", "ISO 8601"},
        {"since", "", "ISO 8601"},
        {"until", "+2026-01-01", "ISO 8601"},
        {"pid", "0", "a process ID"},
        {"tid", "4294967297", "a thread ID"},
        {"kind", "!raed", "one of read"},
        {"cause", "disk*", "zero-fill"},
    };
    AUTO(query_free) struct query *query = query_of("");
    struct error error = {0};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(query_set(query, cases[i][0], cases[i][1], &error) == -EINVAL &&
                          strstr(error.text, cases[i][0]) && strstr(error.text, cases[i][2]),
                      "--%s %s", cases[i][0], cases[i][1]);
    ck_assert_int_eq(query_set(query, "colour", "red", &error), -ENOENT);
}

TEST(filters_are_capped)
{
    AUTO(query_free) struct query *query = query_of("");

    for (int i = 0; i < 64; i++)
        ck_assert(query_set(query, "pid", "1", NULL) == 0 && query_set(query, "comm", "a", NULL) == 0);
    ck_assert_int_eq(query_set(query, "pid", "1", NULL), -EINVAL);
    ck_assert_int_eq(query_set(query, "comm", "a", NULL), -EINVAL);
}

TEST(a_query_crosses_the_socket_unchanged_with_its_ages_made_absolute)
{
    AUTO(query_free)
    struct query *query = query_of("by=pid by=kind,stack per=tid sort=time limit=3 interval=5m major "
                                   "since=10m until=+1.5s pid=7,8 comm=!a,b\xff cause=cow");
    AUTO(query_free) struct query *copy = NULL;
    AUTO(json_decref) json_t *sent = query_to_json(query);
    const enum query_key *keys = NULL;
    int64_t window[2][2];

    ck_assert_ok(query_from_json(sent, &copy, NULL));
    AUTO(json_decref) json_t *received = query_to_json(copy);
    ck_assert(json_equal(sent, received));
    ck_assert(query_keys(copy, &keys) == 3 && keys[0] == KEY_TID && keys[1] == KEY_KIND &&
              keys[2] == KEY_STACK);
    ck_assert(query_sort(copy) == SORT_TIME && query_limit(copy) == 3 && query_pid(copy, 1) == 8);
    query_window(query, 5, &window[0][0], &window[0][1]);
    query_window(copy, 5, &window[1][0], &window[1][1]);
    ck_assert(window[1][0] == window[0][0] && window[1][1] == 1500000005);
}

TEST(json_of_the_wrong_shape_is_refused)
{
    static const char *const texts[] = {"[]",
                                        "7",
                                        "{\"by\": {}}",
                                        "{\"pid\": [[1]]}",
                                        "{\"pid\": 1e99}",
                                        "{\"limit\": -1}",
                                        "{\"colour\": 1}"};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        AUTO(json_decref) json_t *json = json_loads(texts[i], JSON_DECODE_ANY, NULL);
        struct query *query = NULL;

        ck_assert_msg(json && query_from_json(json, &query, NULL) < 0 && !query, "%s", texts[i]);
    }
}
