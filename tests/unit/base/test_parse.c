#include "base/clock.h"
#include "base/macros.h"
#include "base/parse.h"
#include "unit.h"

#include <errno.h>
#include <time.h>

#define REFUSED (-1)

struct example {
    const char *text;
    int64_t value;
};

static void check_examples(int (*parse)(const char *, int64_t *), const struct example *examples)
{
    for (; examples->text; examples++) {
        int64_t value = REFUSED;
        int r = parse(examples->text, &value);

        ck_assert_msg(value == examples->value && (r < 0) == (value == REFUSED), "'%s' gave %ld",
                      examples->text, value);
    }
}

#define CHECK_EXAMPLES(parse, ...) check_examples(parse, (const struct example[]){__VA_ARGS__, {0}})

static int parse_up_to_100(const char *text, int64_t *out)
{
    return parse_unsigned(text, 100, (uint64_t *)out);
}

static int parse_signed_size(const char *text, int64_t *out)
{
    return parse_size(text, (uint64_t *)out);
}

TEST(numbers)
{
    CHECK_EXAMPLES(parse_up_to_100, {"0", 0}, {"010", 10}, {"100", 100}, {"101", REFUSED}, {"", REFUSED},
                   {"-1", REFUSED}, {"+1", REFUSED}, {" 1", REFUSED}, {"1x", REFUSED},
                   {"18446744073709551617", REFUSED});
}

TEST(sizes)
{
    CHECK_EXAMPLES(parse_signed_size, {"4096", 4096}, {"7B", 7}, {"64K", 65536}, {"64kb", 65536},
                   {"16MiB", 16 << 20}, {"1.5G", 3 << 29}, {"2T", INT64_C(2) << 40}, {"K", REFUSED},
                   {"4Q", REFUSED}, {"4KK", REFUSED}, {"-4K", REFUSED}, {"9999999T", REFUSED});
}

TEST(durations)
{
    CHECK_EXAMPLES(parse_duration, {"1.5", 1500 * MILLISECOND}, {".25s", 250 * MILLISECOND}, {"3ns", 3},
                   {"7us", 7000}, {"200ms", 200 * MILLISECOND}, {"10m", 600 * SECOND}, {"2h", 7200 * SECOND},
                   {"7d", 604800 * SECOND}, {"1798176000.123456789", 1798176000123456789}, {".", REFUSED},
                   {"1.", REFUSED}, {"s", REFUSED}, {"1e3", REFUSED}, {"1y", REFUSED}, {"999999w", REFUSED});
}

TEST(iso_times_are_local_unless_they_have_a_zone)
{
    const int64_t new_year = 1767225600 * SECOND, hour = 3600 * SECOND;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    CHECK_EXAMPLES(parse_iso_time, {"2026-01-01T00:00:00Z", new_year}, {"2026-01-01", new_year - hour},
                   {"2026-01-01 03:00", new_year + 2 * hour},
                   {"2026-07-01T02:00", new_year + 181 * 24 * hour},
                   {"2026-01-01T00:00:05.5-02:30", new_year + 5 * hour / 2 + 5500 * MILLISECOND},
                   {"2026-04-31", REFUSED}, {"2026-02-29", REFUSED}, {"2026-01-01T25:00", REFUSED},
                   {"2026-01-01T", REFUSED}, {"2026-01-01x", REFUSED}, {"1969-01-01", REFUSED},
                   {"9999-01-01", REFUSED}, {"", REFUSED});
}

TEST(a_time_of_day_is_the_latest_such_moment)
{
    const int64_t second = 1000000000, eight = INT64_C(1800000000) * second; /* 08:00 UTC */
    int64_t ns = 0;

    setenv("TZ", "UTC-1", 1);
    tzset();
    ck_assert_ok(parse_time_of_day("09:00", eight, &ns));
    ck_assert_int_eq(ns, eight);
    ck_assert_ok(parse_time_of_day("9:00:01", eight, &ns));
    ck_assert_int_eq(ns, eight - 86399 * second);
    for (const char *const *bad = (const char *const[]){"", "9", "24:00", "09:60", "09:00:", "09:00x", NULL};
         *bad; bad++)
        ck_assert_int_eq(parse_time_of_day(*bad, eight, &ns), -EINVAL);
}
