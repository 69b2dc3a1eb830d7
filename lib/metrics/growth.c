#include "metrics/growth.h"

#include "metrics/counters.h"
#include "metrics/exposition.h"
#include "query/growth.h"
#include "query/unit.h"

#define RATE "faultd_memory_growth_bytes_per_second"
#define TIME_LEFT "faultd_memory_limit_reached_in_seconds"

struct growing_unit {
    text_id name;
    double bytes_per_second;
    int64_t time_left_ns;
};

/* Returns their number. The most urgent come first, so those get the places. */
static size_t add_up_units(struct profile *profile, const struct buffer *growths,
                           struct growing_unit units[COUNTERS_MAX_UNITS])
{
    size_t count = 0;

    GROWTHS_FOREACH (growths, growth) {
        text_id name = unit_of_cgroup(profile, growth->cgroup);
        size_t i = 0;

        while (i < count && units[i].name != name)
            i++;
        if (i == COUNTERS_MAX_UNITS || profile_process(profile, growth->process)->exited_ns)
            continue;
        if (i == count)
            units[count++] = (struct growing_unit){name, 0, growth->time_left_ns};
        units[i].bytes_per_second += growth->bytes_per_second;
    }
    return count;
}

void growth_expose(struct profile *profile, struct span recorded, struct buffer *out)
{
    struct growing_unit units[COUNTERS_MAX_UNITS];
    AUTO(query_free) struct query *everything = NULL;
    AUTO_BUFFER struct buffer growths = {0};
    int r = query_new(&everything) ?: growth_find(profile, everything, recorded, &growths);
    size_t count = add_up_units(profile, &growths, units);

    out->error = out->error ?: r;
    expose_family(out, RATE, "gauge", "How fast the memory of a unit's growing processes rises.");
    for (size_t i = 0; i < count; i++)
        expose_count(out, RATE, LABELS("unit", profile_text(profile, units[i].name)),
                     (uint64_t)(units[i].bytes_per_second + 0.5));
    expose_family(out, TIME_LEFT, "gauge", "The time until a growing unit reaches its memory limit.");
    for (size_t i = 0; i < count; i++)
        if (units[i].time_left_ns >= 0)
            expose_seconds(out, TIME_LEFT, LABELS("unit", profile_text(profile, units[i].name)),
                           units[i].time_left_ns);
}
