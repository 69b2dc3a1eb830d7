/* Applies a query's filters to every table of a profile. */
#include "query/estimate.h"

#include "model/samples.h"
#include "query/resident.h"

#include <errno.h>
#include <inttypes.h>

struct selection {
    struct profile *profile;
    struct filter *filter;
    bool *processes; /* one of its threads passes */
    bool keeps_samples;
    const struct census_selection *censuses;
};

static bool keeps_fault(const struct selection *selection, const struct fault_row *fault)
{
    return filter_fault(selection->filter, fault) ||
           (selection->keeps_samples && estimate_may_need(selection->filter, fault));
}

static bool keep_row(void *context, enum table_id table, void *row)
{
    const struct selection *selection = context;
    struct filter *filter = selection->filter;
    const struct mapping_row *mapping = row;
    const struct release_row *release = row;
    const struct page_row *page = row;

    switch (table) {
    case TABLE_MAPPINGS:
        return selection->processes[mapping->process] &&
               filter_mapping(filter, profile_find(selection->profile, table, row));
    case TABLE_RELEASES:
        return selection->processes[release->process] && filter_span(filter, release->process, release->span);
    case TABLE_FAULTS:
        return keeps_fault(selection, row);
    case TABLE_PAGES:
        return filter_mapping(filter, page->mapping) && filter_event(filter, page->thread, page->span);
    case TABLE_CENSUSES:
        return selection->censuses->kept[profile_find(selection->profile, table, row)];
    case TABLE_HOLDINGS:
        return census_selection_keeps(selection->censuses, row);
    default:
        return filter_row(filter, table, row);
    }
}

static void note_left_out(const struct selection *selection, struct profile *selected)
{
    uint64_t unjudged = 0, sampled_out = 0;

    PROFILE_FOREACH (selection->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(selection->profile, id);

        if (keeps_fault(selection, fault))
            continue;

        bool is_unjudged = filter_cannot_judge(selection->filter, fault);
        unjudged += is_unjudged ? fault->count : 0;
        if (filter_judges_by_sample(selection->filter, fault) &&
            !(is_unjudged && fault->flags & FAULT_SKIPPED))
            sampled_out += fault->count;
    }
    if (unjudged)
        profile_add_note(selected, UNJUDGED_NOTE, unjudged);
    if (sampled_out)
        profile_add_note(selected, SAMPLED_OUT_NOTE, sampled_out);
}

static int select_rows(struct profile *profile, const struct query *query, bool keeps_samples,
                       struct profile **out)
{
    AUTO(profile_free) struct profile *selected = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE bool *processes = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(bool));

    if (!processes || profile_new(&selected) < 0 || filter_new(profile, query, &filter) < 0)
        return -ENOMEM;
    for (uint32_t id = 0; id <= profile_count(profile, TABLE_THREADS); id++)
        processes[profile_thread(profile, id)->process] |= filter_thread(filter, id);

    AUTO_CENSUS_SELECTION struct census_selection censuses = {0};
    struct selection selection = {profile, filter, processes, keeps_samples, &censuses};
    int r = census_selection_init(&censuses, profile, query)
                ?: profile_copy(selected, profile, &(struct row_selector){keep_row, &selection});
    if (r < 0)
        return r;
    note_left_out(&selection, selected);
    *out = TAKE(selected);
    return 0;
}

int profile_select(struct profile *profile, const struct query *query, struct profile **out)
{
    return select_rows(profile, query, profile_has_skipped_faults(profile), out);
}

static uint64_t process_of(void *profile, const struct fault_row *fault)
{
    return profile_thread(profile, fault->thread)->process;
}

int profile_select_only(struct profile *profile, const struct query *query, struct profile **out)
{
    AUTO(profile_free) struct profile *view = NULL;

    if (query_filters_by_sample(query) &&
        profile_estimate(profile, query, (struct grouping){process_of, profile, .by_cause = true}, &view) < 0)
        return -ENOMEM;
    /* The samples that fail will be gone, so nothing must be estimated from the rest again. */
    for (uint32_t id = 1; view && id <= profile_count(view, TABLE_FAULTS); id++) {
        struct fault_row *fault = profile_fault(view, id);

        fault->weight = 0;
        if (fault->flags & FAULT_SKIPPED && fault->latency)
            fault->flags = (fault->flags & ~FAULT_SKIPPED) | FAULT_ESTIMATED;
    }
    return select_rows(view ?: profile, query, false, out);
}
