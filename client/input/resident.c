#include "input/resident.h"

#include <errno.h>

static int check_query(struct call *call)
{
    if (query_has(call->query, QUERY_MAJOR))
        return call_misuse(call, "resident memory is not kept by --major; try --cause swap-in");
    for (const enum query_key *key = KEYS(KEY_WAITED_FOR, KEY_RELEASED_BY); *key != KEY_COUNT; key++)
        if (query_groups_by(call->query, *key))
            return call_misuse(
                call, "resident memory is not kept by %s; `" PROGRAM " report --by %s` groups faults so",
                key_describe(*key)->name, key_describe(*key)->name);
    return 0;
}

int call_resident_moment(struct call *call, enum resident_moment *out)
{
    const char *when = call_option(call, "at") ?: "end";

    *out = streq(when, "end") ? RESIDENT_AT_END : streq(when, "peak") ? RESIDENT_AT_PEAK : RESIDENT_AT_UNTIL;
    if (*out == RESIDENT_AT_PEAK && query_groups_by(call->query, KEY_TIME))
        return call_misuse(call, "a peak is one moment; leave out --at peak, or the key time");
    if (*out != RESIDENT_AT_UNTIL)
        return check_query(call);
    if (query_has(call->query, QUERY_UNTIL))
        return call_misuse(call, "--at and --until both give the end of the window; leave one out");
    if (query_set(call->query, "until", when, &call->error) < 0)
        return call_misuse(
            call,
            "--at does not take '%s'; give end, peak, now, Unix seconds, ISO 8601, a time of day, "
            "an age such as 10m, or +2s from the process's start",
            when);
    return check_query(call);
}

int call_resident(struct call *call, struct profile *profile, const char *name, enum resident_moment moment,
                  struct resident **out)
{
    int r = resident_new(profile, call->query, moment, out);

    if (r == -E2BIG)
        return error_set(&call->error, r,
                         "that makes more than %d intervals; give a longer --interval, or --since",
                         RESIDENT_MAX_INTERVALS);
    if (r == -ENODATA && !name)
        return error_set(
            &call->error, r,
            "faultd did not follow resident memory in that time; run this version of it with --capture "
            "stacks (the default) or timing");
    if (r == -ENODATA)
        return error_set(
            &call->error, r,
            "%s has no record of resident memory: version 1 snapshots, --capture sites and other tools' "
            "recordings lack it; record again with `" PROGRAM
            " run --save FILE -- COMMAND`, or with `" PROGRAM " snapshot -o FILE` while faultd runs",
            name);
    return r;
}
