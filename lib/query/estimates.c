/*
 * Finds the counts that rest on samples. A sampled fault went where its sample went, so it may be missing
 * from any group of its process that differs from its own only in sampled detail, even one with no sampled
 * fault.
 */
#include "report_private.h"

#include "query/filter.h"
#include "query/frames.h"

#include <errno.h>

struct search {
    struct report *report;
    const enum query_key *keys;
    size_t key_count;
    bool only_by_caller;
    uint64_t family[KEY_COUNT + 1];
};

static bool is_sampled_key(enum query_key key)
{
    return key == KEY_CALLER || key == KEY_STACK || key == KEY_CAUSE || key == KEY_HUGE ||
           key == KEY_WAITED_FOR;
}

/* What is exact about the fault, of all that decides its group. */
static const uint64_t *family_of(struct search *search, const struct fault_row *fault)
{
    struct report *report = search->report;

    for (size_t i = 0; i < search->key_count; i++) {
        /* A stack starts at the faulting instruction. */
        enum query_key key = search->keys[i] == KEY_STACK ? KEY_IP : search->keys[i];

        search->family[i] = is_sampled_key(key) ? 0 : keys_value(report->keys, key, fault);
    }
    search->family[search->key_count] = profile_thread(report->profile, fault->thread)->process;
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
    bool filtered = query_filters_by_sample(report->query);
    size_t sampled_keys = 0;

    search.key_count = query_keys(report->query, &search.keys);
    for (size_t i = 0; i < search.key_count; i++)
        sampled_keys += is_sampled_key(search.keys[i]);
    if ((!report->totals.sampled && !report->sampled_out) || (!sampled_keys && !filtered))
        return 0;
    search.only_by_caller = !filtered && sampled_keys == 1 && query_groups_by(report->query, KEY_CALLER);
    report->totals.count_is_estimate = filtered;

    size_t size = (search.key_count + 1) * sizeof(*search.family);
    int r = filter_new(report->profile, report->query, &filter) ?: table_new(size, size, UINT32_MAX, &families)
            ?: collect_families(&search, filter, families);
    for (uint32_t id = 1; r >= 0 && id <= profile_count(report->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(report->profile, id);
        struct sums *sums = &report->shown[place_of_fault[id]].sums;

        if (place_of_fault[id] && !sums->count_is_estimate && !needs_no_sample(&search, fault))
            sums->count_is_estimate = table_find(families, family_of(&search, fault));
    }
    return r;
}
