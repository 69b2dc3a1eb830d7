/* The rows that history keeps beside the counts. */
#include "history/state.h"

struct details {
    struct profile *to;
    const struct profile *from;
    int64_t from_ns;
};

/* A slow fault may refer to a release, whose calls are counted elsewhere. */
static bool clear_counts(UNUSED void *context, enum table_id table, UNUSED uint32_t id, void *row)
{
    struct release_row *release = row;

    if (table == TABLE_RELEASES) {
        release->calls = release->bytes = release->time_ns = 0;
        release->span.first_ns = release->span.last_ns;
    }
    return true;
}

static bool is_in_save(const struct details *details, uint32_t process)
{
    struct process_row key = *profile_process(details->from, process);

    key.host = profile_string(details->to, profile_text(details->from, key.host));
    key.stand_in = profile_string(details->to, profile_text(details->from, key.stand_in));
    return profile_find(details->to, TABLE_PROCESSES, &key);
}

static void visit_details(void *context, root_visitor *visitor, void *state)
{
    const struct details *details = context;
    const struct profile *from = details->from;

    PROFILE_FOREACH (from, TABLE_SOURCES, id)
        visitor(state, TABLE_SOURCES, &(uint32_t){id});
    PROFILE_FOREACH (from, TABLE_NOTES, id)
        visitor(state, TABLE_NOTES, &(uint32_t){id});
    PROFILE_FOREACH (from, TABLE_SLOW_FAULTS, id) {
        const struct fault_row *fault = &profile_slow_fault(from, id)->fault;

        if (fault->span.last_ns + (int64_t)fault->time_ns >= details->from_ns)
            visitor(state, TABLE_SLOW_FAULTS, &(uint32_t){id});
    }
    PROFILE_FOREACH (from, TABLE_HYPERCALL_LOG, id)
        if (profile_hypercall_log(from, id)->time_ns >= details->from_ns)
            visitor(state, TABLE_HYPERCALL_LOG, &(uint32_t){id});
    /* A process brings its usage along. */
    PROFILE_FOREACH (from, TABLE_USAGE, id) {
        uint32_t process = profile_usage(from, id)->process;

        if (details->from_ns == INT64_MIN || is_in_save(details, process))
            visitor(state, TABLE_PROCESSES, &process);
    }
}

int copy_details(struct profile *to, const struct profile *finished, int64_t from_ns)
{
    struct details details = {to, finished, from_ns};

    return profile_copy_roots(to, finished, &(struct id_selector){.keep = clear_counts},
                              &(struct row_roots){visit_details, &details});
}
