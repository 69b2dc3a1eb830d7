/* Builds the call tree. */
#include "views/flame.h"

#include "base/buffer.h"
#include "base/table.h"
#include "query/frames.h"
#include "query/report.h"
#include "views/diff.h"
#include "views/measure.h"

#include <errno.h>

#define ROOT 1

struct flame {
    struct profile *names; /* only its strings */
    struct table *nodes;
    uint32_t *order;
    bool across_builds;
    int error;
};

/* The node at which a stack ends, when it hangs from `base`. */
struct placed_stack {
    uint32_t base;
    uint32_t stack;
    uint32_t node;
};

struct flame_placer {
    struct flame *flame;
    struct profile *profile;
    struct table *placed;
    struct buffer pending; /* stack ids, innermost first */
    struct buffer inlined; /* text ids, innermost first */
};

static struct flame_node *node_with_id(const struct flame *flame, uint32_t id)
{
    return table_row(flame->nodes, id);
}

static uint32_t child(struct flame *flame, uint32_t parent, const char *name, enum flame_layer layer)
{
    size_t length = flame->across_builds ? function_stem_length(name) : strlen(name);
    struct flame_node key = {.parent = parent, .name = profile_string_sized(flame->names, name, length)};
    uint32_t id = 0;
    int r = table_intern(flame->nodes, &key, &id);

    if (r < 0) {
        flame->error = r;
        return parent;
    }
    node_with_id(flame, id)->depth = parent ? node_with_id(flame, parent)->depth + 1 : 0;
    node_with_id(flame, id)->layer = layer;
    return id;
}

int flame_new(bool across_builds, struct flame **out)
{
    AUTO(flame_free) struct flame *flame = calloc(1, sizeof(*flame));

    if (!flame || profile_new(&flame->names) < 0 ||
        table_new(sizeof(struct flame_node), offsetof(struct flame_node, depth), INT32_MAX, &flame->nodes) <
            0 ||
        child(flame, 0, "all", LAYER_LABEL) != ROOT)
        return -ENOMEM;
    flame->across_builds = across_builds;
    *out = TAKE(flame);
    return 0;
}

void flame_free(struct flame *flame)
{
    if (!flame)
        return;
    profile_free(flame->names);
    table_free(flame->nodes);
    free(flame->order);
    free(flame);
}

static void push(struct buffer *stack, uint32_t id)
{
    buffer_append(stack, &id, sizeof(id));
}

static uint32_t pop(struct buffer *stack)
{
    uint32_t id;

    stack->size -= sizeof(id);
    memcpy(&id, stack->data + stack->size, sizeof(id));
    return id;
}

static uint32_t place_frame(struct flame_placer *placer, uint32_t node, uint32_t frame)
{
    struct profile *profile = placer->profile;
    const struct frame_row *row = profile_frame(profile, frame);
    bool in_kernel =
        profile_object(profile, profile_place(profile, row->place)->object)->kind == OBJECT_KERNEL;
    struct frame_walk walk = frame_walk_start(profile, 0, frame);
    struct shown_frame shown;

    while (frame_walk_next(&walk, &shown))
        push(&placer->inlined,
             shown.function ?: profile_stringf(profile, "0x%llx", (unsigned long long)row->ip));
    while (placer->inlined.size)
        node = child(placer->flame, node, profile_text(profile, pop(&placer->inlined)) ?: "?",
                     in_kernel ? LAYER_KERNEL : LAYER_USER);
    return node;
}

static uint32_t place_stack(struct flame_placer *placer, uint32_t base, uint32_t stack)
{
    const struct placed_stack *known = NULL;

    for (; stack && !(known = table_lookup(placer->placed, &(struct placed_stack){base, stack, 0}));
         stack = profile_stack(placer->profile, stack)->caller)
        push(&placer->pending, stack);

    uint32_t node = known ? known->node : base;
    while (placer->pending.size) {
        struct placed_stack key = {base, pop(&placer->pending), 0};
        struct placed_stack *placed = table_upsert(placer->placed, &key);

        node = place_frame(placer, node, profile_stack(placer->profile, key.stack)->frame);
        if (placed)
            placed->node = node;
    }
    return node;
}

uint32_t flame_place(struct flame_placer *placer, const struct fault_row *fault)
{
    const struct profile *profile = placer->profile;
    text_id comm = thread_comm(profile, fault->thread);
    uint32_t node = comm ? child(placer->flame, ROOT, profile_text(profile, comm), LAYER_LABEL) : ROOT;

    if (!fault->frame && !fault->stack)
        return child(placer->flame, node, fault->flags & FAULT_OTHER ? "[other]" : "[unknown]", LAYER_LABEL);
    if (!profile_stack(profile, fault->stack)->complete)
        node = child(placer->flame, node, INCOMPLETE_FRAME, LAYER_LABEL);
    return fault->stack ? place_stack(placer, node, fault->stack) : place_frame(placer, node, fault->frame);
}

/* Samples move faults between stacks, never between processes: above depth 2 a count stays exact. */
static void mark_estimate(struct flame *flame, struct flame_node *node, size_t series, bool up_to_root)
{
    for (; !node->is_estimate[series] && (up_to_root || node->depth > 1);
         node = node_with_id(flame, node->parent)) {
        node->is_estimate[series] = true;
        if (!node->parent)
            return;
    }
}

int flame_placer_new(struct flame *flame, struct profile *profile, struct flame_placer **out)
{
    AUTO(flame_placer_free) struct flame_placer *placer = malloc(sizeof(*placer));

    if (!placer)
        return -ENOMEM;
    *placer = (struct flame_placer){.flame = flame, .profile = profile};

    int r = table_new(sizeof(struct placed_stack), offsetof(struct placed_stack, node), INT32_MAX,
                      &placer->placed);
    if (r == 0)
        *out = TAKE(placer);
    return r;
}

int flame_placer_error(const struct flame_placer *placer)
{
    return placer->flame->error ?: placer->pending.error ?: placer->inlined.error ?: profile_error(placer->flame->names);
}

void flame_placer_free(struct flame_placer *placer)
{
    if (!placer)
        return;
    table_free(placer->placed);
    buffer_release(&placer->pending);
    buffer_release(&placer->inlined);
    free(placer);
}

int flame_add(struct flame *flame, struct profile *profile, const struct query *query, size_t first_series,
              const enum query_sort *measures, size_t measure_count)
{
    AUTO(flame_placer_free) struct flame_placer *placer = NULL;
    AUTO(query_free) struct query *by_stack = NULL;
    AUTO(report_free) struct report *report = NULL;
    int r = query_regroup(query, KEYS(KEY_COMM, KEY_STACK), &by_stack);

    if (r < 0)
        return r;
    query_set_limit(by_stack, query_limit(query));
    r = report_new(profile, by_stack, &report) ?: flame_placer_new(flame, profile, &placer);
    for (size_t i = 0; r == 0 && i < report_count(report); i++) {
        const struct group *group = report_group(report, i);
        struct flame_node *node = node_with_id(flame, flame_place(placer, group->fault));

        for (size_t m = 0; m < measure_count; m++) {
            node->self[first_series + m] += sums_measure(&group->sums, measures[m]);
            if (sums_is_estimate(&group->sums, measures[m]))
                mark_estimate(flame, node, first_series + m,
                              sums_is_estimate(report_totals(report), measures[m]));
        }
    }
    return r ?: flame_placer_error(placer);
}

static int compare_siblings(const void *left, const void *right, void *flame)
{
    const struct flame_node *a = node_with_id(flame, *(const uint32_t *)left);
    const struct flame_node *b = node_with_id(flame, *(const uint32_t *)right);

    return compare_descending(b->parent, a->parent)
               ?: strcmp(flame_name(flame, a->name), flame_name(flame, b->name));
}

/* A parent's id is below its children's, so one pass in each direction does the work of a recursion. */
int flame_finish(struct flame *flame)
{
    uint32_t count = table_count(flame->nodes);
    AUTO_FREE uint32_t *sorted = calloc(count, sizeof(*sorted));
    AUTO_FREE uint32_t *descendants = calloc(count + 1, sizeof(*descendants));
    AUTO_FREE uint32_t *next_place = calloc(count + 1, sizeof(*next_place));

    flame->order = calloc(count, sizeof(*flame->order));
    if (!sorted || !descendants || !next_place || !flame->order)
        return -ENOMEM;
    for (uint32_t id = count; id > 0; id--) {
        struct flame_node *node = node_with_id(flame, id);

        for (size_t series = 0; series < FLAME_SERIES; series++) {
            node->total[series] += node->self[series];
            if (node->parent)
                node_with_id(flame, node->parent)->total[series] += node->total[series];
        }
        descendants[node->parent] += descendants[id] + 1;
        sorted[id - 1] = id;
    }
    qsort_r(sorted, count, sizeof(*sorted), compare_siblings, flame);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = sorted[i], *place = &next_place[node_with_id(flame, id)->parent];

        flame->order[*place] = id;
        next_place[id] = *place + 1;
        *place += descendants[id] + 1;
    }
    return 0;
}

size_t flame_count(const struct flame *flame)
{
    return table_count(flame->nodes);
}

const struct flame_node *flame_node(const struct flame *flame, size_t index)
{
    return node_with_id(flame, flame->order[index]);
}

uint32_t flame_node_id(const struct flame *flame, size_t index)
{
    return flame->order[index];
}

uint32_t flame_name_count(const struct flame *flame)
{
    return profile_string_count(flame->names);
}

const char *flame_name(const struct flame *flame, text_id name)
{
    return profile_text(flame->names, name) ?: "";
}
