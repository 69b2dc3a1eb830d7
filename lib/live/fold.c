#include "live/fold.h"

#include "base/clock.h"
#include "base/table.h"

#include <errno.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LAST_LEVEL 5 /* Level 0 only coarsens time; the last leaves nothing but totals. */
#define WEIGHT_CLASSES 65

/* How many faults a process took at one site, or with one stack. */
struct weight {
    uint32_t process;
    uint32_t frame;
    uint32_t stack;
    uint64_t count;
};

struct pass {
    const struct profile *profile;
    const struct fold *fold;
    unsigned level;
    struct table *weights;
    uint64_t cold_up_to;
    int64_t pages_from_ns;
};

static struct weight weight_key(const struct pass *pass, const struct fault_row *fault, int detail)
{
    return (struct weight){profile_thread(pass->profile, fault->thread)->process,
                           detail > 0 ? fault->frame : 0, detail > 1 ? fault->stack : 0, 0};
}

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

static int weigh(struct pass *pass)
{
    int r = table_new(sizeof(struct weight), 3 * sizeof(uint32_t), UINT32_MAX, &pass->weights);

    for (uint32_t id = 1; r == 0 && id <= profile_count(pass->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(pass->profile, id);

        for (int detail = 0; detail <= !!fault->frame + (fault->frame && fault->stack); detail++) {
            struct weight key = weight_key(pass, fault, detail), *weight = table_upsert(pass->weights, &key);

            if (!weight)
                return -ENOMEM;
            weight->count += fault->count;
        }
    }
    if (r == 0)
        choose_threshold(pass);
    return r;
}

static bool is_cold(const struct pass *pass, const struct fault_row *fault, int detail)
{
    struct weight key = weight_key(pass, fault, detail);
    const struct weight *weight = pass->level ? table_lookup(pass->weights, &key) : NULL;

    return weight && weight->count <= pass->cold_up_to;
}

static bool has_exited(const struct pass *pass, uint32_t process)
{
    return profile_process(pass->profile, process)->exited_ns != 0;
}

static void coarsen(const struct pass *pass, int64_t *bucket_ns)
{
    int64_t age = pass->fold->now_ns - *bucket_ns, width = SECOND;

    if (pass->level >= LAST_LEVEL - 1) {
        *bucket_ns = 0;
        return;
    }
    age = MIN(MAX(age, 0), 3 * DAY) << 2 * pass->level;
    if (age > 2 * MINUTE)
        width = age > 2 * DAY ? DAY : age > 2 * HOUR ? HOUR : MINUTE;
    *bucket_ns -= *bucket_ns % width;
}

static void fold_fault(const struct pass *pass, struct fault_row *fault)
{
    bool process_is_cold = is_cold(pass, fault, 0), site_is_cold = is_cold(pass, fault, 1);

    coarsen(pass, &fault->bucket_ns);
    if (!is_cold(pass, fault, 2) && !site_is_cold)
        return;
    fault->flags = FAULT_OTHER | (fault->flags & (FAULT_HUGE | FAULT_UNTRACED | FAULT_ESTIMATED));
    fault->stack = fault->release = fault->release_gap_ns = 0;
    if (site_is_cold) {
        fault->frame = fault->mapping = 0;
        fault->bucket_ns -= fault->bucket_ns % MINUTE;
    }
    if (pass->level == LAST_LEVEL ||
        (site_is_cold && has_exited(pass, profile_thread(pass->profile, fault->thread)->process) &&
         (process_is_cold || pass->level > 1)))
        fault->thread = 0;
}

static bool keeps_page(const struct pass *pass, const struct page_row *page)
{
    return page->span.last_ns >= pass->pages_from_ns;
}

static bool keep_row(void *context, enum table_id table, void *row)
{
    const struct pass *pass = context;
    struct hypercall_row *calls = row;
    struct guest_fault_row *guest = row;

    switch (table) {
    case TABLE_FAULTS:
        fold_fault(pass, row);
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

/* The most recently faulted pages stay. */
static int choose_pages(struct pass *pass)
{
    uint32_t count = profile_count(pass->profile, TABLE_PAGES);
    uint32_t kept = pass->level == LAST_LEVEL ? 0 : pass->fold->target_pages >> pass->level;

    pass->pages_from_ns = INT64_MIN;
    if (count <= kept)
        return 0;
    AUTO_FREE int64_t *times = calloc(count, sizeof(*times));
    if (!times)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        times[i] = profile_page(pass->profile, i + 1)->span.last_ns;
    qsort(times, count, sizeof(*times), compare_times);
    pass->pages_from_ns = times[kept] + 1;
    return 0;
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

static int fold_once(struct profile **profile, const struct fold *fold, unsigned level)
{
    AUTO(profile_free) struct profile *smaller = NULL;
    struct pass pass = {.profile = *profile, .fold = fold, .level = level};
    int r = profile_new(&smaller) ?: choose_pages(&pass) ?: level ? weigh(&pass) : 0;

    if (r == 0) {
        count_dropped_pages(&pass, smaller);
        r = profile_copy_with_roots(smaller, *profile, &(struct row_selector){keep_row, &pass}, &fold->roots);
    }
    table_free(pass.weights);
    if (r < 0)
        return r;
    profile_free(*profile);
    *profile = TAKE(smaller);
    return 0;
}

int profile_fold(struct profile **profile, const struct fold *fold)
{
    int r = fold_once(profile, fold, 0);

    for (unsigned level = 1; r == 0 && level <= LAST_LEVEL && profile_bytes(*profile) > fold->target_bytes;
         level++)
        r = fold_once(profile, fold, level);
    return r;
}
