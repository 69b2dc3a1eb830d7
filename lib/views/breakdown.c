/* Sorts faults into the cells of a breakdown. */
#include "views/breakdown.h"

#include "base/table.h"
#include "mappings.h"
#include "model/samples.h"
#include "model/words.h"
#include "query/estimate.h"
#include "query/frames.h"
#include "query/report.h"
#include "round_axis.h"
#include "spread.h"

#include <errno.h>

/* Past this, about 15 MB of a page, the steps get longer. */
#define MOST_CELLS 400000
#define FEWEST_STEPS 12

/* A row's number, by the ids that tell it apart. */
struct numbered {
    uint32_t ids[7];
    /* end of key */
    uint32_t number;
};

/* Many fault rows share their code, and naming it is slow. */
struct known_code {
    uint32_t stack, frame;
    text_id comm;
    uint16_t cause, is_folded;
    /* end of key */
    uint32_t site, node;
};

struct builder {
    struct profile *profile;
    const struct query *query;
    struct breakdown *out;
    struct filter *filter;
    struct flame_placer *placer;
    struct table *code, *processes, *sites, *mappings;
    int error;
};

/* Returns the row to fill in if it is new, and else NULL. */
static struct row *number_row(struct builder *builder, struct table *numbers, struct row_list *rows,
                              struct numbered key, uint32_t *number)
{
    uint32_t id = 0;
    int added = table_intern(numbers, &key, &id);

    *number = added < 0 ? 0 : id - 1;
    if (added > 0)
        added = row_list_add(rows, row_new()) ?: 1;
    builder->error = builder->error ?: MIN(added, 0);
    return added > 0 ? row_list_at(rows, *number) : NULL;
}

static uint32_t process_number(struct builder *builder, uint32_t process)
{
    uint32_t number = 0;
    struct row *row = number_row(builder, builder->processes, &builder->out->processes,
                                 (struct numbered){.ids = {process}}, &number);

    if (row) {
        row_set_process(row, builder->profile, process);
        row_set_name(row, FIELD_HOST, builder->profile, profile_process(builder->profile, process)->host);
    }
    return number;
}

static uint32_t mapping_number(struct builder *builder, uint32_t process, uint32_t mapping)
{
    uint32_t number = 0;
    struct row *row = number_row(builder, builder->mappings, &builder->out->mappings,
                                 (struct numbered){.ids = {process, mapping}}, &number);

    if (row) {
        row_set_process(row, builder->profile, process);
        row_set_mapping(row, builder->profile, mapping);
    }
    return number;
}

static uint32_t site_number(struct builder *builder, const struct known_code *code)
{
    struct profile *profile = builder->profile;
    struct shown_frame site = frame_innermost(profile, code->frame);
    struct shown_frame caller = frame_caller(profile, code->stack, code->frame);
    bool is_other = code->is_folded && !(code->comm && site.source && caller.function && code->cause);
    struct numbered key = {.ids = {code->comm, site.function, site.source, caller.function, caller.source,
                                   code->cause, is_other}};
    uint32_t number = 0;
    struct row *row = number_row(builder, builder->sites, &builder->out->sites, key, &number);

    if (row) {
        row_set_name(row, FIELD_COMM, profile, code->comm);
        row_set_name(row, FIELD_FUNCTION, profile, site.function);
        row_set_name(row, FIELD_SOURCE, profile, site.source);
        row_set_name(row, FIELD_CALLER, profile, caller.function);
        row_set_name(row, FIELD_CALLER_SOURCE, profile, caller.source);
        row_set_text(row, FIELD_CAUSE, cause_word(code->cause));
        row_set_flag(row, FIELD_OTHER, is_other);
    }
    return number;
}

static void set_code(struct builder *builder, const struct fault_row *fault, struct breakdown_cell *cell)
{
    struct known_code key = {.stack = fault->stack,
                             .frame = fault->frame,
                             .comm = thread_comm(builder->profile, fault->thread),
                             .cause = fault->cause,
                             .is_folded = fault->flags & FAULT_OTHER};
    struct known_code *code = table_upsert(builder->code, &key);

    if (!code) {
        builder->error = -ENOMEM;
        return;
    }
    if (!code->node) {
        code->node = flame_place(builder->placer, fault);
        code->site = site_number(builder, code);
    }
    cell->node = code->node;
    cell->site = code->site;
}

static uint32_t traits_of(const struct fault_row *fault)
{
    struct sums sums = {0};

    sums_add(&sums, fault);
    return (fault->kind == KIND_READ || fault->kind == KIND_EXEC ? CELL_READ : 0) |
           (fault->kind == KIND_WRITE || fault->kind == KIND_WRPROTECT ? CELL_WRITE : 0) |
           (sums.major ? CELL_MAJOR : 0) | (sums.with_severity ? CELL_HAS_SEVERITY : 0) |
           (sums.timed ? CELL_TIMED : 0) | (sums.with_cause ? CELL_HAS_CAUSE : 0) |
           (sums.sampled ? CELL_SAMPLED : 0) | (fault->flags & FAULT_SKIPPED ? CELL_SKIPPED : 0) |
           (fault_is_ordinary(fault) && !(fault->flags & FAULT_HUGE) ? CELL_TYPICAL : 0) |
           (fault->flags & FAULT_ESTIMATED ? CELL_UNCERTAIN : 0);
}

static void add_fault(struct builder *builder, const struct fault_row *fault, enum cell_scope scope)
{
    const struct time_axis *axis = &builder->out->axis;
    uint32_t process = profile_thread(builder->profile, fault->thread)->process;
    bool is_placed = scope == SCOPE_MEASURED || scope == SCOPE_PROCESS_AND_TIME;
    struct breakdown_cell key = {
        .process = process_number(builder, process), .scope = scope, .traits = CELL_UNTRACED};

    if (is_placed && axis->steps) {
        key.first_step = axis_step(axis, fault->span.first_ns);
        key.last_step = MAX(axis_step(axis, fault->span.last_ns), key.first_step);
    }
    if (!(fault->flags & FAULT_UNTRACED)) {
        set_code(builder, fault, &key);
        key.mapping = is_placed ? mapping_number(builder, process, fault->mapping) : 0;
        key.latency = fault->latency;
        key.traits = traits_of(fault);
    }

    struct breakdown_cell *cell = table_upsert(builder->out->cells, &key);
    if (!cell) {
        builder->error = -ENOMEM;
        return;
    }
    cell->count += fault->count;
    cell->time_ns += fault->time_ns;
    cell->bytes += fault->bytes;
}

static void add_faults(struct builder *builder, const struct profile *faults, enum cell_scope scope)
{
    for (uint32_t id = 1; !builder->error && id <= profile_count(faults, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(faults, id);

        if (fault->count && !(fault->flags & FAULT_SKIPPED) == (scope == SCOPE_MEASURED) &&
            filter_fault(builder->filter, fault))
            add_fault(builder, fault, scope);
    }
}

static uint64_t by_process(void *context, const struct fault_row *fault)
{
    return profile_thread(((const struct builder *)context)->profile, fault->thread)->process;
}

/* Steps may be shorter than buckets, and a bucket's samples stand for all of it. */
static uint64_t by_process_and_time(void *context, const struct fault_row *fault)
{
    const struct time_axis *axis = &((const struct builder *)context)->out->axis;

    return grouping_add(grouping_add(0, by_process(context, fault)),
                        axis->steps ? axis_step(axis, fault->bucket_ns) : 0);
}

static int add_estimates(struct builder *builder, enum cell_scope scope)
{
    const struct grouping groupings[] = {
        [SCOPE_WHOLE] = {NULL, builder, .by_cause = true, .joins_rows = true},
        [SCOPE_PROCESS] = {by_process, builder, .by_cause = true, .joins_rows = true},
        [SCOPE_PROCESS_AND_TIME] = {by_process_and_time, builder, .by_cause = true},
    };
    AUTO(profile_free) struct profile *view = NULL;
    int r = profile_estimate(builder->profile, builder->query, groupings[scope], &view);

    if (view)
        add_faults(builder, view, scope);
    return r;
}

/* The times of the faults that pass, or may once they are estimated. */
static struct span span_of_faults(const struct builder *builder)
{
    struct span span = {INT64_MAX, INT64_MIN};
    bool has_clock = false;

    PROFILE_FOREACH (builder->profile, TABLE_SOURCES, id)
        has_clock |= profile_source(builder->profile, id)->clock != SOURCE_CLOCK_NONE;
    for (uint32_t id = 1; has_clock && id <= profile_count(builder->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(builder->profile, id);

        if (fault->count && (filter_fault(builder->filter, fault) ||
                             (fault->flags & FAULT_SKIPPED && estimate_may_need(builder->filter, fault))))
            span = span_union(span, fault->span);
    }
    return span;
}

static int add_cells(struct builder *builder)
{
    struct breakdown *out = builder->out;
    struct span span = span_of_faults(builder);
    int r = 0;

    for (uint32_t most_steps = BREAKDOWN_MOST_STEPS; r == 0; most_steps /= 3) {
        table_clear(out->cells);
        out->axis = round_axis(span, most_steps);
        add_faults(builder, builder->profile, SCOPE_MEASURED);
        for (enum cell_scope scope = SCOPE_WHOLE; r == 0 && scope <= SCOPE_PROCESS_AND_TIME; scope++)
            r = add_estimates(builder, scope);
        r = r ?: builder->error;
        /* Steps shorter than a bucket add no cells. */
        if (table_count(out->cells) <= MOST_CELLS || most_steps / 3 < FEWEST_STEPS ||
            out->axis.step_ns < SECOND)
            break;
    }
    return r;
}

static int builder_start(struct builder *builder)
{
    struct breakdown *out = builder->out;
    struct table **numbers[] = {&builder->processes, &builder->sites, &builder->mappings};
    int r = filter_new(builder->profile, builder->query, &builder->filter) ?: flame_new(false, &out->flame);

    r = r ?: flame_placer_new(out->flame, builder->profile, &builder->placer);
    r = r
            ?: table_new(sizeof(struct breakdown_cell), offsetof(struct breakdown_cell, count), INT32_MAX,
                         &out->cells);
    r = r
            ?: table_new(sizeof(struct known_code), offsetof(struct known_code, site), INT32_MAX,
                         &builder->code);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(numbers); i++)
        r = table_new(sizeof(struct numbered), offsetof(struct numbered, number), INT32_MAX, numbers[i]);
    return r;
}

static void builder_release(struct builder *builder)
{
    filter_free(builder->filter);
    flame_placer_free(builder->placer);
    table_free(builder->code);
    table_free(builder->processes);
    table_free(builder->sites);
    table_free(builder->mappings);
}

static int add_heat_maps(struct builder *builder)
{
    struct breakdown *out = builder->out;
    AUTO(profile_free) struct profile *view = NULL;
    struct grouping grouping = {by_process_and_time, builder, .by_cause = true};
    int r = query_filters_by_sample(builder->query)
                ? profile_estimate(builder->profile, builder->query, grouping, &view)
                : 0;

    r = r ?: heat_maps_fill(view ?: builder->profile, builder->query, out->axis, &out->heat_maps);
    for (size_t i = 0; r == 0 && i < out->heat_maps.count; i++) {
        uint32_t mapping = out->heat_maps.maps[i].mapping;

        out->heat_map_rows[i] =
            mapping_number(builder, profile_mapping(builder->profile, mapping)->process, mapping);
    }
    return r ?: builder->error;
}

int breakdown_fill(struct profile *profile, const struct query *query, struct breakdown *out)
{
    __attribute__((cleanup(builder_release))) struct builder builder = {
        .profile = profile, .query = query, .out = out};
    int r = builder_start(&builder) ?: add_cells(&builder) ?: add_heat_maps(&builder);

    return r ?: flame_placer_error(builder.placer) ?: flame_finish(out->flame);
}

void breakdown_release(struct breakdown *breakdown)
{
    table_free(breakdown->cells);
    flame_free(breakdown->flame);
    row_list_release(&breakdown->processes);
    row_list_release(&breakdown->sites);
    row_list_release(&breakdown->mappings);
    heat_maps_release(&breakdown->heat_maps);
    *breakdown = (struct breakdown){0};
}
