/* Finds the costliest stack of each finding, which is the one that it shows. */
#include "finding.h"
#include "query/estimate.h"

#include <errno.h>

struct site_cost {
    uint32_t finding;
    text_id mapping;
    uint64_t stack;
    uint64_t release;
    /* end of key */
    double time_ns;
};

int study_start_sites(struct study *study)
{
    return table_new(sizeof(struct site_cost), offsetof(struct site_cost, time_ns), UINT32_MAX,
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

int study_add_to_site(struct study *study, uint32_t id, const struct fault_row *fault, double lost_ns)
{
    const struct profile *profile = study->profile;
    struct finding *finding = table_row(study->findings, id);
    struct site site = {fault->stack, fault->frame, fault->release,
                        profile_mapping(profile, fault->mapping)->name, 0};
    struct site_cost key = {.finding = id, .mapping = site.mapping};

    if (profile_process(profile, finding->process)->stand_in) {
        key.stack = code_of_stack(profile, fault->stack, fault->frame);
        key.release = code_of_stack(profile, profile_release(profile, fault->release)->stack, 0);
    } else {
        key.stack = (uint64_t)fault->stack << 32 | fault->frame;
        key.release = fault->release;
    }

    struct site_cost *cost = table_upsert(study->site_costs, &key);
    if (!cost)
        return -ENOMEM;
    site.time_ns = cost->time_ns += lost_ns;

    int better = evidence_of(study, &site) - evidence_of(study, &finding->site);
    if (better ? better > 0 : site.time_ns >= finding->site.time_ns)
        finding->site = site;
    return 0;
}
