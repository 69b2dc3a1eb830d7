/* Status for a restricted user: the counts are of their own processes, and nothing tells of anyone else's. */
#include "serve/client.h"

#include "access/restrict.h"
#include "model/samples.h"
#include "wire/json.h"

/* Any other field becomes null, so a new one stays private until it is listed here. */
static bool is_about_the_daemon(const char *field)
{
    static const char *const fields[] = {
        "version",        "capture",           "started",    "pid",
        "lost",           "features",          "cpu_ns",     "rss_bytes",
        "helpers_cpu_ns", "helpers_rss_bytes", "ring_bytes", "max_memory",
        "history_since",  "history_max_bytes",
    };

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (streq(fields[i], field))
            return true;
    return false;
}

static void count_faults(struct recorder_counts *counts, const struct profile *profile,
                         const struct fault_row *fault, bool has_stacks)
{
    if (fault->flags & FAULT_UNTRACED) {
        counts->untraced += fault->count;
        return;
    }
    counts->faults += fault->count;
    if (fault->flags & FAULT_OTHER || fault_was_only_counted(fault))
        counts->folded_faults += fault->flags & FAULT_OTHER ? fault->count : 0;
    else if (fault->stack && profile_stack(profile, fault->stack)->complete)
        counts->complete_stacks += fault->count;
    else if (fault->stack)
        counts->partial_stacks += fault->count;
    else if (has_stacks)
        counts->missing_stacks += fault->count;
}

static struct recorder_counts count_own(const struct profile *profile, uint32_t uid)
{
    bool has_stacks =
        profile_source(profile, profile_count(profile, TABLE_SOURCES))->capture == CAPTURE_STACKS;
    struct recorder_counts counts = {0};

    PROFILE_FOREACH (profile, TABLE_FAULTS, id)
        if (user_sees_thread(profile, profile_fault(profile, id)->thread, uid))
            count_faults(&counts, profile, profile_fault(profile, id), has_stacks);
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id)
        counts.processes +=
            user_sees_process(profile_process(profile, id), uid) && !profile_process(profile, id)->exited_ns;
    return counts;
}

void status_restrict(json_t *status, const struct profile *profile, uint32_t uid)
{
    struct recorder_counts own = count_own(profile, uid);
    const char *field = NULL;
    json_t *value = NULL;

    json_object_foreach (status, field, value)
        if (!is_about_the_daemon(field))
            json_object_set_new(status, field, json_null());
    json_object_set_new(status, "scope", json_sprintf("the watched processes of user %u", uid));
    json_object_set_new(status, "faults", json_count(own.faults));
    json_object_set_new(status, "untraced", json_count(own.untraced));
    json_object_set_new(status, "complete_stacks", json_count(own.complete_stacks));
    json_object_set_new(status, "partial_stacks", json_count(own.partial_stacks));
    json_object_set_new(status, "missing_stacks", json_count(own.missing_stacks));
    json_object_set_new(status, "folded_faults", json_count(own.folded_faults));
    json_object_set_new(status, "processes", json_count(own.processes));
}
