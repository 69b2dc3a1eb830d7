/* Finds the costliest stack of each finding, which is the one that it shows. */
#include "finding.h"
#include "query/estimate.h"

#include <errno.h>

#define ANY_RELEASE UINT64_MAX

/* Each stack has a row for each release before its faults, and one for all of them. */
struct site_cost {
    uint32_t finding;
    text_id mapping;
    uint64_t stack;
    uint64_t release;
    /* end of key */
    struct site site;
};

int study_start_sites(struct study *study)
{
    return table_new(sizeof(struct site_cost), offsetof(struct site_cost, site), UINT32_MAX,
                     &study->site_costs);
}

/* A site with stacks is better evidence than a costlier one without. */
static int evidence_of(const struct study *study, const struct site *site)
{
    return 2 * (site->stack != 0) + has_releasing_stack(study, site->release);
}

/* The runs of a program have one stack at many addresses. This is equal for all of them. */
static uint64_t code_of_stack(const struct profile *profile, uint32_t stack, uint32_t frame)
{
    uint64_t code = 0;

    do {
        const struct frame_row *row =
            profile_frame(profile, stack ? profile_stack(profile, stack)->frame : frame);

        code = grouping_add(code, row->place ?: row->ip);
        stack = profile_stack(profile, stack)->caller;
    } while (stack);
    return code;
}

static int add_cost(struct study *study, const struct site_cost *key, struct site site)
{
    struct site_cost *cost = table_upsert(study->site_costs, key);

    if (!cost)
        return -ENOMEM;
    site.time_ns += cost->site.time_ns;
    cost->site = site;
    return 0;
}

int study_add_to_site(struct study *study, uint32_t id, const struct fault_row *fault, double lost_ns)
{
    const struct profile *profile = study->profile;
    const struct finding *finding = table_row(study->findings, id);
    const struct mapping_row *mapping = profile_mapping(profile, fault->mapping);
    struct site site = {fault->stack,  fault->frame,    fault->release,
                        mapping->name, mapping->origin, .time_ns = lost_ns};
    struct site_cost key = {.finding = id, .mapping = site.mapping};

    if (profile_process(profile, finding->process)->stand_in) {
        key.stack = code_of_stack(profile, fault->stack, fault->frame);
        key.release = code_of_stack(profile, profile_release(profile, fault->release)->stack, 0);
    } else {
        key.stack = (uint64_t)fault->stack << 32 | fault->frame;
        key.release = fault->release;
    }

    int r = add_cost(study, &key, site);
    key.release = ANY_RELEASE;
    return r ?: add_cost(study, &key, site);
}

static bool is_better(const struct study *study, const struct site *site, const struct site *best)
{
    int evidence = evidence_of(study, site) - evidence_of(study, best);

    if (evidence)
        return evidence > 0;
    return site->time_ns != best->time_ns ? site->time_ns > best->time_ns
                                          : site->after_release_ns >= best->after_release_ns;
}

/* Most releases in a storm lack their stack, so a stack's cost is that after any release. */
void study_choose_sites(struct study *study)
{
    TABLE_FOREACH (study->site_costs, id) {
        struct site_cost cost = *(struct site_cost *)table_row(study->site_costs, id);
        struct finding *finding = table_row(study->findings, cost.finding);

        if (cost.release == ANY_RELEASE)
            continue;
        cost.release = ANY_RELEASE;
        cost.site.after_release_ns = cost.site.time_ns;
        cost.site.time_ns = ((const struct site_cost *)table_lookup(study->site_costs, &cost))->site.time_ns;
        if (is_better(study, &cost.site, &finding->site))
            finding->site = cost.site;
    }
}
