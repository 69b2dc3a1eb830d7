/*
 * Gives a report its estimates, and finds the counts that rest on them. A skipped fault went where its sample
 * went, so it may be missing from any group that differs from its own only in sampled detail, even one with
 * no skipped fault. Such groups are a family.
 */
#include "report_private.h"

#include "model/programs.h"
#include "model/samples.h"
#include "query/estimate.h"
#include "query/frames.h"

#include <errno.h>

struct search {
    struct report *report;
    const enum query_key *keys;
    size_t key_count;
    bool only_by_caller;
    const uint32_t
        *programs; /* by process; NULL for version 1 files, whose estimates were made per process */
    uint64_t family[KEY_COUNT + 1];
};

/* Version 1 files hold estimated waits and exact releases. For skipped faults it is the other way round. */
static bool is_sampled_key(enum query_key key, bool has_skipped)
{
    if (!has_skipped && (key == KEY_WAITED_FOR || key == KEY_RELEASED_BY))
        return key == KEY_WAITED_FOR;
    return key_describe(key)->is_sampled;
}

static uint64_t exact_keys_of(void *context, const struct fault_row *fault)
{
    const struct report *report = context;
    const enum query_key *keys = NULL;
    uint64_t row = 0;

    for (size_t i = 0, count = query_keys(report->query, &keys); i < count; i++)
        if (!is_sampled_key(keys[i], true))
            row = grouping_add(row, keys_value(report->keys, keys[i], fault));
    return row;
}

int report_estimate(struct report *report)
{
    const struct query *query = report->query;
    bool by_cause = query_groups_by(query, KEY_CAUSE) || query_groups_by(query, KEY_HUGE) ||
                    query_has(query, QUERY_CAUSE);
    int r = profile_estimate(report->profile, query, (struct grouping){exact_keys_of, report, by_cause, true},
                             &report->view);

    report->profile = report->view ?: report->profile;
    return r;
}

/* What is exact about the fault, of all that decides its group. */
static const uint64_t *family_of(struct search *search, const struct fault_row *fault)
{
    struct report *report = search->report;
    uint32_t process = profile_thread(report->profile, fault->thread)->process;

    for (size_t i = 0; i < search->key_count; i++) {
        enum query_key key = search->keys[i];
        uint32_t place = search->programs ? profile_frame(report->profile, fault->frame)->place : 0;

        if (key == KEY_STACK) /* It starts at the faulting instruction. */
            search->family[i] = place ? (uint64_t)place << 32 : fault->frame;
        else
            search->family[i] = is_sampled_key(key, report->view) ? 0 : keys_value(report->keys, key, fault);
    }
    search->family[search->key_count] = search->programs ? search->programs[process] : process;
    return search->family;
}

/* A fault in the program's own code is its own caller, whatever its stack. */
static bool needs_no_sample(const struct search *search, const struct fault_row *fault)
{
    return search->only_by_caller &&
           keys_value(search->report->keys, KEY_CALLER, &(struct fault_row){.frame = fault->frame});
}

static int collect_families(struct search *search, struct filter *filter, struct table *families)
{
    const struct profile *profile = search->report->profile;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (filter_judges_by_sample(filter, fault) && !needs_no_sample(search, fault) &&
            !table_upsert(families, family_of(search, fault)))
            return -ENOMEM;
    }
    return 0;
}

int report_find_estimates(struct report *report, const uint32_t *place_of_fault)
{
    struct search search = {.report = report};
    AUTO(table_free) struct table *families = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE uint32_t *programs = NULL;
    bool filtered = query_filters_by_sample(report->query);
    size_t sampled_keys = 0;

    search.key_count = query_keys(report->query, &search.keys);
    for (size_t i = 0; i < search.key_count; i++)
        sampled_keys += is_sampled_key(search.keys[i], report->view);
    bool has_samples = report->totals.sampled || report->sampled_out || (report->view && report->unjudged);
    if (!has_samples || (!sampled_keys && !filtered))
        return 0;
    search.only_by_caller = !filtered && sampled_keys == 1 && query_groups_by(report->query, KEY_CALLER);
    search.programs = programs = report->view ? programs_of_processes(report->profile) : NULL;
    if (report->view && !programs)
        return -ENOMEM;

    size_t size = (search.key_count + 1) * sizeof(*search.family);
    int r = filter_new(report->profile, report->query, &filter) ?: table_new(size, size, UINT32_MAX, &families)
            ?: collect_families(&search, filter, families);
    report->totals.count_is_estimate = r >= 0 && filtered && table_count(families);
    for (uint32_t id = 1; r >= 0 && id <= profile_count(report->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(report->profile, id);
        struct sums *sums = &report->shown[place_of_fault[id]].sums;

        if (place_of_fault[id] && !sums->count_is_estimate && !needs_no_sample(&search, fault) &&
            (!report->view || fault_is_ordinary(fault) || fault->flags & FAULT_ESTIMATED))
            sums->count_is_estimate = table_find(families, family_of(&search, fault));
    }
    return r;
}
