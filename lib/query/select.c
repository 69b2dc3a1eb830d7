/* Applies a query's filters to every table of a profile. */
#include "query/filter.h"

#include <errno.h>
#include <inttypes.h>

struct selection {
    struct profile *profile;
    struct filter *filter;
    bool *processes; /* one of its threads passes */
};

static bool keep_row(void *context, enum table_id table, void *row)
{
    const struct selection *selection = context;
    struct filter *filter = selection->filter;
    const struct mapping_row *mapping = row;
    const struct release_row *release = row;
    const struct page_row *page = row;
    const struct hypercall_row *calls = row;
    const struct hypercall_log_row *call = row;
    const struct guest_fault_row *guest = row;

    switch (table) {
    case TABLE_LOSSES:
        return filter_loss(filter, row);
    case TABLE_MAPPINGS:
        return selection->processes[mapping->process] &&
               filter_mapping(filter, profile_find(selection->profile, table, row));
    case TABLE_RELEASES:
        return selection->processes[release->process] && filter_span(filter, release->process, release->span);
    case TABLE_FAULTS:
        return filter_fault(filter, row);
    case TABLE_PAGES:
        return filter_mapping(filter, page->mapping) && filter_event(filter, page->thread, page->span);
    case TABLE_SLOW_FAULTS:
        return filter_fault(filter, &((struct slow_fault_row *)row)->fault);
    case TABLE_HYPERCALLS:
        return filter_event(filter, calls->thread, calls->span);
    case TABLE_HYPERCALL_LOG:
        return filter_event(filter, call->thread, (struct span){call->time_ns, call->time_ns});
    case TABLE_GUEST_FAULTS:
        return filter_event(filter, guest->thread, guest->span);
    default:
        return true;
    }
}

static void note_left_out(const struct selection *selection, struct profile *selected)
{
    uint64_t unjudged = 0, sampled_out = 0;

    PROFILE_FOREACH (selection->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(selection->profile, id);

        if (filter_fault(selection->filter, fault))
            continue;
        unjudged += filter_cannot_judge(selection->filter, fault) ? fault->count : 0;
        sampled_out += filter_judges_by_sample(selection->filter, fault) ? fault->count : 0;
    }
    if (unjudged)
        profile_add_note(selected, UNJUDGED_NOTE, unjudged);
    if (sampled_out)
        profile_add_note(selected, SAMPLED_OUT_NOTE, sampled_out);
}

int profile_select(struct profile *profile, const struct query *query, struct profile **out)
{
    AUTO(profile_free) struct profile *selected = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE bool *processes = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(bool));

    if (!processes || profile_new(&selected) < 0 || filter_new(profile, query, &filter) < 0)
        return -ENOMEM;
    for (uint32_t id = 0; id <= profile_count(profile, TABLE_THREADS); id++)
        processes[profile_thread(profile, id)->process] |= filter_thread(filter, id);

    struct selection selection = {profile, filter, processes};
    int r = profile_copy(selected, profile, &(struct row_selector){keep_row, &selection});
    if (r < 0)
        return r;
    note_left_out(&selection, selected);
    *out = TAKE(selected);
    return 0;
}
