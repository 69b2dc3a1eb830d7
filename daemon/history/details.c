/* The rows that history keeps beside the counts. */
#include "history/state.h"

struct details {
    struct profile *to;
    const struct profile *from;
    int64_t from_ns;
};

static bool keep_detail(void *context, enum table_id table, void *row)
{
    const struct details *details = context;
    const struct slow_fault_row *slow = row;
    struct release_row *release = row;

    switch (table) {
    case TABLE_SOURCES:
    case TABLE_NOTES:
        return true;
    case TABLE_SLOW_FAULTS:
        return slow->fault.span.last_ns + (int64_t)slow->fault.time_ns >= details->from_ns;
    case TABLE_HYPERCALL_LOG:
        return ((struct hypercall_log_row *)row)->time_ns >= details->from_ns;
    case TABLE_RELEASES: /* A slow fault may refer to it, but its calls are counted elsewhere. */
        release->calls = release->bytes = release->time_ns = 0;
        release->span.first_ns = release->span.last_ns;
        return false;
    default:
        return false;
    }
}

/* A process brings its usage along. */
static void visit_processes(void *context, root_visitor *visitor, void *state)
{
    const struct details *details = context;

    PROFILE_FOREACH (details->from, TABLE_USAGE, id) {
        uint32_t process = profile_usage(details->from, id)->process;
        struct process_row key = *profile_process(details->from, process);

        key.host = profile_string(details->to, profile_text(details->from, key.host));
        if (details->from_ns == INT64_MIN || profile_find(details->to, TABLE_PROCESSES, &key))
            visitor(state, TABLE_PROCESSES, &process);
    }
}

int copy_details(struct profile *to, const struct profile *finished, int64_t from_ns)
{
    struct details details = {to, finished, from_ns};

    return profile_copy_with_roots(to, finished, &(struct row_selector){keep_detail, &details},
                                   &(struct row_roots){visit_processes, &details});
}
