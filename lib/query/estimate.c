/* Sorts a question's faults into pools, runs the steps of an estimate on them, and makes the view. */
#include "query/estimate.h"

#include "base/table.h"
#include "estimate_step.h"
#include "model/programs.h"
#include "model/samples.h"

#include <errno.h>

/* The key of a pool. That of a whole program has only `row`, `program` and `is_any_site`. */
struct pool_row {
    uint64_t row;
    uint32_t program;
    uint32_t place;
    uint32_t frame; /* where there is no place */
    uint8_t kind, mode, mapping_kind, is_any_site;
    /* end of key */
    uint32_t whole_program;
};

/* Fault rows that the answer cannot tell apart. */
struct joined_row {
    uint64_t row;
    uint32_t process, frame, stack, release;
    uint8_t kind, mode, mapping_kind, cause, latency, flags;
    uint16_t padding;
    /* end of key */
    struct fault_row fault;
};

struct estimate {
    struct profile *profile;
    struct grouping grouping;
    struct filter *filter;
    uint32_t *programs; /* by process */
    struct table *pools;
    struct table *joined;
    struct buffer samples; /* struct pooled_sample */
    struct buffer skipped; /* struct pooled_fault */
    struct profile *view;
};

static void estimate_release(struct estimate *estimate)
{
    filter_free(estimate->filter);
    free(estimate->programs);
    table_free(estimate->pools);
    table_free(estimate->joined);
    buffer_release(&estimate->samples);
    buffer_release(&estimate->skipped);
    profile_free(estimate->view);
}

/* Unknown, or else a file or not, and shared or not. */
static uint8_t mapping_kind_of(const struct profile *profile, uint32_t id)
{
    const struct mapping_row *mapping = profile_mapping(profile, id);

    return id ? 1 | (mapping->object ? 2 : 0) | (mapping->perms & PERM_SHARED) : 0;
}

static uint64_t row_of(const struct estimate *estimate, const struct fault_row *fault)
{
    return estimate->grouping.row_of ? estimate->grouping.row_of(estimate->grouping.context, fault) : 0;
}

static int find_pool(struct estimate *estimate, const struct fault_row *fault, struct pool *pool)
{
    const struct profile *profile = estimate->profile;
    uint32_t place = profile_frame(profile, fault->frame)->place;
    struct pool_row site = {
        .row = row_of(estimate, fault),
        .program = estimate->programs[profile_thread(profile, fault->thread)->process],
        .place = place,
        .frame = place ? 0 : fault->frame,
        .kind = fault->kind,
        .mode = fault->mode,
        .mapping_kind = mapping_kind_of(profile, fault->mapping),
    };
    int r = table_intern(estimate->pools, &site, &pool->site);

    if (r > 0) {
        struct pool_row program = {.row = site.row, .program = site.program, .is_any_site = true};

        r = table_intern(estimate->pools, &program, &pool->program);
        ((struct pool_row *)table_row(estimate->pools, pool->site))->whole_program = pool->program;
    }
    if (r < 0)
        return r;
    pool->program = ((struct pool_row *)table_row(estimate->pools, pool->site))->whole_program;
    return 0;
}

bool estimate_may_need(struct filter *filter, const struct fault_row *fault)
{
    struct fault_row uncertain = *fault;

    uncertain.flags |= FAULT_ESTIMATED;
    return (fault_is_sample(fault) || fault_was_only_counted(fault)) &&
           filter_judges_by_sample(filter, &uncertain);
}

/* Faults whose process was forgotten have no program, so they neither give nor take detail. */
static bool is_pooled(const struct estimate *estimate, const struct fault_row *fault)
{
    return fault->thread && (estimate->filter ? estimate_may_need(estimate->filter, fault)
                                              : fault_is_sample(fault) || fault_was_only_counted(fault));
}

static bool is_wanted(const struct estimate *estimate, const struct fault_row *fault)
{
    struct filter *filter = estimate->filter;

    return !filter || filter_fault(filter, fault) || filter_cannot_judge(filter, fault) ||
           filter_judges_by_sample(filter, fault);
}

static int add_to_pool(struct estimate *estimate, const struct fault_row *fault)
{
    struct pooled_fault pooled = {.fault = *fault};
    int r = find_pool(estimate, fault, &pooled.pool);

    if (r == 0 && fault_is_sample(fault))
        r = buffer_append(&estimate->samples, &(struct pooled_sample){fault, pooled.pool},
                          sizeof(struct pooled_sample));
    if (r < 0)
        return r;
    if (!(fault->flags & FAULT_SKIPPED)) {
        profile_append(estimate->view, TABLE_FAULTS, fault);
        return 0;
    }
    pooled.is_uncertain = fault_was_only_counted(fault) || (estimate->grouping.by_cause && !fault->cause);
    return buffer_append(&estimate->skipped, &pooled, sizeof(pooled));
}

static int join_row(struct estimate *estimate, const struct fault_row *fault)
{
    struct joined_row key = {
        .row = row_of(estimate, fault),
        .process = profile_thread(estimate->profile, fault->thread)->process,
        .frame = fault->frame,
        .stack = fault->stack,
        .release = fault->release,
        .kind = fault->kind,
        .mode = fault->mode,
        .mapping_kind = mapping_kind_of(estimate->profile, fault->mapping),
        .cause = fault->cause,
        .latency = fault->latency,
        .flags = fault->flags,
    };
    struct joined_row *joined = table_upsert(estimate->joined, &key);

    if (!joined)
        return -ENOMEM;

    struct fault_row *sum = &joined->fault;
    if (!sum->count) {
        *sum = *fault;
        return 0;
    }
    fault_add(sum, fault);
    return 0;
}

/* Puts each fault into a pool, or straight into the view. */
static int sort_faults(struct estimate *estimate, struct span reach)
{
    uint32_t count = profile_count(estimate->profile, TABLE_FAULTS);
    const struct fault_row *faults = profile_fault(estimate->profile, 0);
    int r = 0;

    for (const struct fault_row *fault = faults + 1; r == 0 && fault <= faults + count; fault++) {
        if (fault->span.last_ns < reach.first_ns || fault->span.first_ns > reach.last_ns)
            continue;
        if (is_pooled(estimate, fault))
            r = estimate->grouping.joins_rows ? join_row(estimate, fault) : add_to_pool(estimate, fault);
        else if (is_wanted(estimate, fault))
            profile_append(estimate->view, TABLE_FAULTS, fault);
    }
    for (uint32_t id = 1; r == 0 && id <= table_count(estimate->joined); id++)
        r = add_to_pool(estimate, &((struct joined_row *)table_row(estimate->joined, id))->fault);
    return r;
}

int profile_estimate(struct profile *profile, const struct query *query, struct grouping grouping,
                     struct profile **view)
{
    __attribute__((cleanup(estimate_release))) struct estimate estimate = {.profile = profile,
                                                                           .grouping = grouping};
    struct span reach = query ? query_reach(query) : (struct span){INT64_MIN, INT64_MAX};

    *view = NULL;
    if (!profile_has_skipped_faults(profile))
        return 0;
    estimate.programs = programs_of_processes(profile);

    int r = estimate.programs ? profile_new_view(profile, &estimate.view) : -ENOMEM;
    r = r
            ?: table_new(sizeof(struct pool_row), offsetof(struct pool_row, whole_program), UINT32_MAX,
                         &estimate.pools);
    if (r == 0 && query)
        r = filter_new(profile, query, &estimate.filter);
    r = r
            ?: table_new(sizeof(struct joined_row), offsetof(struct joined_row, fault), UINT32_MAX,
                         &estimate.joined);
    r = r ?: sort_faults(&estimate, reach);
    for (enum estimate_step step = STEP_STACK; r == 0 && step <= STEP_DURATION; step++)
        r = estimate_step_run(step, &estimate.samples, &estimate.skipped);
    if (r < 0)
        return -ENOMEM;

    struct pooled_fault *parts = (struct pooled_fault *)estimate.skipped.data;
    for (size_t i = 0; i < estimate.skipped.size / sizeof(*parts); i++) {
        parts[i].fault.flags |= parts[i].is_uncertain ? FAULT_ESTIMATED : 0;
        profile_append(estimate.view, TABLE_FAULTS, &parts[i].fault);
    }
    if (profile_error(estimate.view))
        return -ENOMEM;
    *view = TAKE(estimate.view);
    return 0;
}
