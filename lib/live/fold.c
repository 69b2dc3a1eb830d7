#include "live/fold.h"

#include "base/clock.h"
#include "base/table.h"
#include "stand_ins.h"

#include <errno.h>

#define LAST_LEVEL 5 /* Level 0 only coarsens time; the last leaves nothing but totals. */
#define WEIGHT_CLASSES 65
#define RECENT_NS (10 * SECOND)
#define KEPT_FLAGS (FAULT_HUGE | FAULT_UNTRACED | FAULT_ESTIMATED)

/* How many faults a process took at one site, or with one stack. */
struct weight {
    uint32_t process;
    uint32_t frame;
    uint32_t stack;
    /* end of key */
    uint32_t wider; /* the weight of a stack's site, or of a site's process */
    uint64_t count;
};

struct coldness {
    bool process;
    bool site;
    bool stack;
};

struct step {
    unsigned level;
    int64_t least_bucket_ns; /* where the fold has a `bucket_ns` */
    bool gathers;            /* small exited processes become their stand-ins, stacks and all */
};

struct pass {
    struct profile *profile;
    const struct fold *fold;
    unsigned level;
    bool gathers;
    int64_t bucket_ns;
    struct stand_ins stand_ins;
    struct table *weights;
    uint32_t *weight_of_fault;
    uint64_t cold_up_to;
    int64_t pages_from_ns;
    int64_t slow_from_ns;
};

/* Each level takes the colder half of what is left. */
static void choose_threshold(struct pass *pass)
{
    uint32_t classes[WEIGHT_CLASSES] = {0}, below = 0;
    unsigned class = 0;

    TABLE_FOREACH (pass->weights, id)
        classes[latency_class(((struct weight *)table_row(pass->weights, id))->count)]++;
    while (class < WEIGHT_CLASSES - 2 && (below += classes[class]) < table_count(pass->weights) / 2)
        class ++;
    pass->cold_up_to = pass->level == LAST_LEVEL ? UINT64_MAX : (UINT64_C(1) << class) - 1;
}

/* Adds each stack's weight to its site's, or else each site's to its process's. */
static int weigh_wider(struct table *weights, bool of_stacks)
{
    TABLE_FOREACH (weights, id) {
        struct weight part = *(struct weight *)table_row(weights, id);
        struct weight key = {.process = part.process, .frame = of_stacks ? part.frame : 0};

        if (!part.frame || of_stacks != !!part.stack)
            continue;
        if (table_intern(weights, &key, &part.wider) < 0)
            return -ENOMEM;
        ((struct weight *)table_row(weights, id))->wider = part.wider;
        ((struct weight *)table_row(weights, part.wider))->count += part.count;
    }
    return 0;
}

static int weigh(struct pass *pass)
{
    pass->weight_of_fault = calloc(profile_count(pass->profile, TABLE_FAULTS) + 1, sizeof(uint32_t));
    if (!pass->weight_of_fault ||
        table_new(sizeof(struct weight), offsetof(struct weight, wider), UINT32_MAX, &pass->weights) < 0)
        return -ENOMEM;
    PROFILE_FOREACH (pass->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(pass->profile, id);
        struct weight key = {.process = profile_thread(pass->profile, fault->thread)->process,
                             .frame = fault->frame,
                             .stack = fault->frame ? fault->stack : 0};

        if (table_intern(pass->weights, &key, &pass->weight_of_fault[id]) < 0)
            return -ENOMEM;
        ((struct weight *)table_row(pass->weights, pass->weight_of_fault[id]))->count += fault->count;
    }
    int r = weigh_wider(pass->weights, true) ?: weigh_wider(pass->weights, false);
    if (r == 0)
        choose_threshold(pass);
    return r;
}

/* A fault without a stack is judged by its site, and one without a site by its process. */
static struct coldness coldness_of(const struct pass *pass, uint32_t fault)
{
    if (!pass->level)
        return (struct coldness){0};

    const struct weight *stack = table_row(pass->weights, pass->weight_of_fault[fault]);
    const struct weight *site = stack->stack ? table_row(pass->weights, stack->wider) : stack;
    const struct weight *process = site->frame ? table_row(pass->weights, site->wider) : site;
    return (struct coldness){process->count <= pass->cold_up_to, site->count <= pass->cold_up_to,
                             stack->count <= pass->cold_up_to};
}

static void coarsen(const struct pass *pass, int64_t *bucket_ns)
{
    if (pass->bucket_ns || pass->level >= LAST_LEVEL - 1) {
        *bucket_ns -= pass->bucket_ns ? *bucket_ns % pass->bucket_ns : *bucket_ns;
        return;
    }
    int64_t age = pass->fold->now_ns - *bucket_ns, width = SECOND;

    age = MIN(MAX(age, 0), 3 * DAY) << 2 * pass->level;
    if (age > 2 * MINUTE)
        width = age > 2 * DAY ? DAY : age > 2 * HOUR ? HOUR : MINUTE;
    *bucket_ns -= *bucket_ns % width;
}

/* The latest seconds keep their buckets for a while, because rates are read from them. */
static void forget_mapping(const struct pass *pass, struct fault_row *fault)
{
    bool is_recent = pass->fold->bucket_ns || fault->bucket_ns > pass->fold->now_ns - RECENT_NS;

    fault->flags = FAULT_OTHER | (fault->flags & KEPT_FLAGS);
    fault->mapping = fault->release = fault->release_gap_ns = 0;
    if (!is_recent || pass->level > 1)
        fault->bucket_ns -= fault->bucket_ns % MINUTE;
}

static void fold_fault(const struct pass *pass, struct coldness cold, struct fault_row *fault)
{
    coarsen(pass, &fault->bucket_ns);
    if (pass->gathers &&
        (stand_ins_apply(&pass->stand_ins, fault) || fault_has_stand_in(pass->profile, fault)))
        forget_mapping(pass, fault);
    if (!cold.stack && !cold.site)
        return;
    fault->flags = FAULT_OTHER | (fault->flags & KEPT_FLAGS);
    fault->stack = fault->release = fault->release_gap_ns = 0;
    if (!cold.site)
        return;
    forget_mapping(pass, fault);
    /* A site that is cold in each of many short processes may be hot in all of them together. */
    if (pass->level < LAST_LEVEL && (cold.process || pass->level > 1) &&
        stand_ins_apply(&pass->stand_ins, fault))
        return;
    fault->frame = 0;
    if (pass->level == LAST_LEVEL ||
        (cold.process && pass->level > 2 && fault_has_stand_in(pass->profile, fault)))
        fault->thread = 0;
}

static bool keeps_page(const struct pass *pass, const struct page_row *page)
{
    return page->span.last_ns >= pass->pages_from_ns;
}

static bool keep_row(void *context, enum table_id table, uint32_t id, void *row)
{
    const struct pass *pass = context;
    struct hypercall_row *calls = row;
    struct guest_fault_row *guest = row;

    switch (table) {
    case TABLE_FAULTS:
        fold_fault(pass, coldness_of(pass, id), row);
        return true;
    case TABLE_LOSSES:
        coarsen(pass, &((struct loss_row *)row)->bucket_ns);
        return true;
    case TABLE_HYPERCALLS:
        coarsen(pass, &calls->bucket_ns);
        if (pass->level >= LAST_LEVEL - 1 && (calls->count < 16 || pass->level == LAST_LEVEL))
            *calls = (struct hypercall_row){.thread = pass->level == LAST_LEVEL ? 0 : calls->thread,
                                            .other = true,
                                            .span = calls->span,
                                            .count = calls->count};
        return true;
    case TABLE_GUEST_FAULTS:
        coarsen(pass, &guest->bucket_ns);
        if (pass->level >= LAST_LEVEL - 1)
            *guest = (struct guest_fault_row){.thread = pass->level == LAST_LEVEL ? 0 : guest->thread,
                                              .other = true,
                                              .span = guest->span,
                                              .count = guest->count};
        return true;
    case TABLE_PAGES:
        return keeps_page(pass, row);
    case TABLE_SLOW_FAULTS:
        return (int64_t)((struct slow_fault_row *)row)->fault.time_ns >= pass->slow_from_ns;
    case TABLE_HYPERCALL_LOG:
        return pass->level == 0;
    case TABLE_MAPPINGS:
    case TABLE_RELEASES:
        return false; /* They stay while a fault or a live process refers to them. */
    default:
        return true;
    }
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a < b) - (a > b);
}

/* Finds the least value of the field at `offset` that leaves at most `kept` rows, fewer at each level. */
static int choose_least(const struct pass *pass, enum table_id table, size_t offset, uint32_t kept,
                        int64_t *least)
{
    uint32_t count = profile_count(pass->profile, table);

    kept = pass->level == LAST_LEVEL ? 0 : kept >> pass->level;
    *least = INT64_MIN;
    if (count <= kept)
        return 0;
    AUTO_FREE int64_t *times = calloc(count, sizeof(*times));
    if (!times)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        memcpy(&times[i], (const char *)profile_row(pass->profile, table, i + 1) + offset, sizeof(*times));
    qsort(times, count, sizeof(*times), compare_times);
    *least = times[kept] + (times[kept] < INT64_MAX);
    return 0;
}

/* The most recently faulted pages stay, and the slowest faults. */
static int choose_details(struct pass *pass)
{
    return choose_least(pass, TABLE_PAGES, offsetof(struct page_row, span.last_ns), pass->fold->target_pages,
                        &pass->pages_from_ns)
               ?: choose_least(pass, TABLE_SLOW_FAULTS, offsetof(struct slow_fault_row, fault.time_ns),
                               pass->fold->target_slow, &pass->slow_from_ns);
}

static void count_dropped_pages(const struct pass *pass, struct profile *to)
{
    PROFILE_FOREACH (pass->profile, TABLE_PAGES, id) {
        const struct page_row *page = profile_page(pass->profile, id);
        struct loss_row loss = {page->span.first_ns - page->span.first_ns % MINUTE, LOSS_PAGES, page->span,
                                page->count};

        if (!keeps_page(pass, page))
            profile_put_loss(to, &loss);
    }
}

static int fold_once(struct profile **profile, const struct fold *fold, struct step step)
{
    AUTO(profile_free) struct profile *smaller = NULL;
    struct pass pass = {
        .profile = *profile,
        .fold = fold,
        .level = step.level,
        .gathers = step.gathers,
        .bucket_ns = fold->bucket_ns ? MAX(fold->bucket_ns, step.least_bucket_ns) : 0,
    };
    int r = profile_new(&smaller) ?: choose_details(&pass);

    if (r == 0 && step.level)
        r = weigh(&pass);
    if (r == 0 && (step.level || step.gathers))
        r = stand_ins_prepare(&pass.stand_ins, *profile, step.gathers);
    bool is_idle = step.gathers && !pass.stand_ins.is_needed;
    if (r == 0 && !is_idle) {
        count_dropped_pages(&pass, smaller);
        r = profile_copy_by_id(smaller, *profile, &(struct id_selector){keep_row, &pass},
                               fold->roots.visit ? &fold->roots : NULL);
    }
    table_free(pass.weights);
    free(pass.weight_of_fault);
    stand_ins_release(&pass.stand_ins);
    if (r < 0 || is_idle)
        return r;
    profile_free(*profile);
    *profile = TAKE(smaller);
    return 0;
}

int profile_fold(struct profile **profile, const struct fold *fold)
{
    static const struct step by_age[] = {
        {.level = 0}, {.gathers = true}, {.level = 1},          {.level = 2},
        {.level = 3}, {.level = 4},      {.level = LAST_LEVEL},
    };
    /* More and smaller steps, which give up time last. */
    static const struct step by_width[] = {
        {.level = 0},
        {.gathers = true},
        {.level = 1},
        {.level = 2},
        {.level = 3},
        {.level = 3, .least_bucket_ns = MINUTE},
        {.level = 3, .least_bucket_ns = MINUTE},
        {.level = 4, .least_bucket_ns = MINUTE},
        {.level = 4, .least_bucket_ns = 10 * MINUTE},
        {.level = LAST_LEVEL, .least_bucket_ns = 10 * MINUTE},
        {.level = LAST_LEVEL, .least_bucket_ns = INT64_MAX},
    };
    const struct step *steps = fold->bucket_ns ? by_width : by_age;
    size_t count = fold->bucket_ns ? ARRAY_SIZE(by_width) : ARRAY_SIZE(by_age);
    int r = fold_once(profile, fold, steps[fold->is_urgent]);

    for (size_t i = fold->is_urgent + 1; r == 0 && i < count && profile_bytes(*profile) > fold->target_bytes;
         i++)
        r = fold_once(profile, fold, steps[i]);
    return r;
}
