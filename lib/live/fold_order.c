/* Ranks each owner's details, and turns each rank into the level from which that detail is folded. */
#include "fold_plan.h"

#include "base/table.h"

#include <errno.h>

#define SIZE_CLASSES 64

/* The last level that keeps an owner's busiest one. Each level below it keeps twice as many. */
static const struct {
    enum table_id table;
    uint8_t last_kept;
} details[DETAIL_COUNT] = {
    [DETAIL_RUN] = {TABLE_PROCESSES, 7},
    [DETAIL_THREAD] = {TABLE_THREADS, 10},
    [DETAIL_THREAD_NAME] = {TABLE_THREADS, 11},
    [DETAIL_CGROUP] = {TABLE_THREADS, LAST_LEVEL},
    [DETAIL_MAPPING] = {TABLE_MAPPINGS, 11},
    [DETAIL_MAPPING_NAME] = {TABLE_MAPPINGS, 18},
    [DETAIL_ORIGIN] = {TABLE_MAPPINGS, 11},
    [DETAIL_RELEASER] = {TABLE_RELEASES, 14},
    [DETAIL_FILE] = {TABLE_FILE_READS, 12},
    [DETAIL_STACK] = {TABLE_FAULTS, 15},
    [DETAIL_SITE] = {TABLE_FAULTS, 19},
    [DETAIL_PAGE] = {TABLE_PAGES, 14},
    [DETAIL_SLOW_FAULT] = {TABLE_SLOW_FAULTS, 11},
};

static uint8_t level_of_rank(enum detail detail, uint32_t rank)
{
    int bits = rank ? 32 - __builtin_clz(rank) : 0;

    return MAX(details[detail].last_kept + 1 - bits, 1);
}

static int new_levels(struct plan *plan, enum detail detail)
{
    size_t size = (size_t)plan->counts[details[detail].table] + 1;

    plan->folded_from[detail] = malloc(size);
    if (!plan->folded_from[detail])
        return -ENOMEM;
    memset(plan->folded_from[detail], LAST_LEVEL + 1, size);
    return 0;
}

struct listed {
    uint32_t owner;
    uint32_t id;
    int64_t value;
};

static int compare_listed(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;

    return (a->owner > b->owner) - (a->owner < b->owner)
               ?: (a->value < b->value) - (a->value > b->value) ?: (a->id > b->id) - (a->id < b->id);
}

/* Owners share `most` rows, and each keeps those with the highest value in the field at `offset`. */
static int order_list(struct plan *plan, enum detail detail, size_t offset, uint32_t most)
{
    enum table_id table = details[detail].table;
    uint32_t count = plan->counts[table];
    AUTO_FREE struct listed *list = calloc(count + 1, sizeof(*list));
    AUTO_FREE double *needs = calloc(plan->owner_count, sizeof(*needs));
    AUTO_FREE double *shares = calloc(plan->owner_count, sizeof(*shares));

    if (!list || !needs || !shares || new_levels(plan, detail) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        const char *row = profile_row(plan->profile, table, i + 1);

        list[i] = (struct listed){.owner = fold_owner_of(plan, table, row) - plan->owners, .id = i + 1};
        memcpy(&list[i].value, row + offset, sizeof(list[i].value));
        needs[list[i].owner]++;
    }
    if (count && fold_share_out(plan, needs, most, shares) < 0)
        return -ENOMEM;
    qsort(list, count, sizeof(*list), compare_listed);

    double spare = 1e-6; /* Fractions of a row add up, or many owners of few rows would keep none. */
    for (uint32_t i = 0, rank = 0, kept = 0; i < count; i++, rank++) {
        if (!i || list[i].owner != list[i - 1].owner) {
            rank = 0;
            kept = (uint32_t)(shares[list[i].owner] + spare);
            spare += shares[list[i].owner] - kept;
        }
        plan->folded_from[detail][list[i].id] = rank < kept ? level_of_rank(detail, rank) : 0;
    }
    return 0;
}

int fold_order_lists(struct plan *plan)
{
    return order_list(plan, DETAIL_PAGE, offsetof(struct page_row, span.last_ns), plan->fold->target_pages)
               ?: order_list(plan, DETAIL_SLOW_FAULT, offsetof(struct slow_fault_row, fault.time_ns),
                             plan->fold->target_slow);
}

/* One owner's faults with one value of a detail. */
struct tally {
    uint32_t owner;
    uint32_t value;
    /* end of key */
    uint64_t faults;
};

/* The runs of a program have one stack at many addresses. */
static uint32_t same_stack(struct plan *plan, const struct owner *owner, uint32_t stack)
{
    return owner->is_live ? stack : stand_in_stack(&plan->stand_ins, stack);
}

static uint32_t process_of(const struct profile *profile, enum table_id table, uint32_t id)
{
    switch (table) {
    case TABLE_PROCESSES:
        return id;
    case TABLE_THREADS:
        return profile_thread(profile, id)->process;
    case TABLE_MAPPINGS:
        return profile_mapping(profile, id)->process;
    case TABLE_RELEASES:
        return profile_release(profile, id)->process;
    case TABLE_FILE_READS:
        return profile_thread(profile, profile_file_read(profile, id)->thread)->process;
    default:
        return profile_thread(profile, profile_fault(profile, id)->thread)->process;
    }
}

/* 0 if the row has nothing to fold. */
static uint32_t value_of(struct plan *plan, const struct owner *owner, enum detail detail, uint32_t id)
{
    const struct profile *profile = plan->profile;

    switch (detail) {
    case DETAIL_RUN:
        return owner->is_live || profile_process(profile, id)->stand_in ? 0 : id;
    case DETAIL_THREAD_NAME:
        return profile_thread(profile, id)->name;
    case DETAIL_CGROUP:
        return profile_thread(profile, id)->cgroup;
    case DETAIL_MAPPING_NAME:
        return profile_mapping(profile, id)->name + 1;
    case DETAIL_ORIGIN:
        return same_stack(plan, owner, profile_mapping(profile, id)->origin);
    case DETAIL_RELEASER:
        return same_stack(plan, owner, profile_release(profile, id)->stack);
    case DETAIL_FILE:
        return profile_file_read(profile, id)->object;
    case DETAIL_STACK:
        return same_stack(plan, owner, profile_fault(profile, id)->stack);
    case DETAIL_SITE:
        if (owner->class == CLASS_NAMELESS)
            return fold_common_site(plan, profile_fault(profile, id)->frame);
        return owner->is_live ? profile_fault(profile, id)->frame
                              : stand_in_frame(&plan->stand_ins, profile_fault(profile, id)->frame);
    default:
        return id;
    }
}

static uint64_t faults_of(const struct plan *plan, enum detail detail, uint64_t *const *faults, uint32_t id)
{
    if (detail == DETAIL_FILE)
        return profile_file_read(plan->profile, id)->read_bytes;
    if (details[detail].table != TABLE_FAULTS)
        return faults[details[detail].table][id];

    const struct fault_row *fault = profile_fault(plan->profile, id);
    return fault->count + (detail == DETAIL_STACK ? fault->weight / WEIGHT_ONE : 0);
}

/* A counting sort by powers of two: the busiest first, and among those alike the latest. */
static int rank_tallies(const struct plan *plan, enum detail detail, const struct table *tallies,
                        uint8_t *levels)
{
    uint32_t count = table_count(tallies), starts[SIZE_CLASSES + 2] = {0};
    AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
    AUTO_FREE uint32_t *ranks = calloc(plan->owner_count, sizeof(*ranks));

    if (!order || !ranks)
        return -ENOMEM;
    TABLE_FOREACH (tallies, id)
        starts[latency_class(((struct tally *)table_row(tallies, id))->faults) + 1]++;
    for (size_t i = 1; i < ARRAY_SIZE(starts); i++)
        starts[i] += starts[i - 1];
    TABLE_FOREACH (tallies, id)
        order[starts[latency_class(((struct tally *)table_row(tallies, id))->faults)]++] = id;
    for (uint32_t i = count; i-- > 0;)
        levels[order[i]] =
            level_of_rank(detail, ranks[((struct tally *)table_row(tallies, order[i]))->owner]++);
    return 0;
}

static int order_detail(struct plan *plan, enum detail detail, uint64_t *const *faults)
{
    enum table_id table = details[detail].table;
    AUTO(table_free) struct table *tallies = NULL;
    AUTO_FREE uint32_t *tally_of_row = calloc(plan->counts[table] + 1, sizeof(*tally_of_row));
    AUTO_FREE uint8_t *levels = calloc(plan->counts[table] + 1, sizeof(*levels));

    if (!tally_of_row || !levels || new_levels(plan, detail) < 0 ||
        table_new(sizeof(struct tally), offsetof(struct tally, faults), UINT32_MAX, &tallies) < 0)
        return -ENOMEM;
    for (uint32_t id = 1; id <= plan->counts[table]; id++) {
        const struct owner *owner = owner_of_process(plan, process_of(plan->profile, table, id));
        struct tally key = {owner - plan->owners, owner->is_measured ? value_of(plan, owner, detail, id) : 0,
                            0};

        if (!key.value)
            continue;
        if (table_intern(tallies, &key, &tally_of_row[id]) < 0)
            return -ENOMEM;
        ((struct tally *)table_row(tallies, tally_of_row[id]))->faults += faults_of(plan, detail, faults, id);
    }
    if (rank_tallies(plan, detail, tallies, levels) < 0)
        return -ENOMEM;
    for (uint32_t id = 1; id <= plan->counts[table]; id++)
        if (tally_of_row[id])
            plan->folded_from[detail][id] = levels[tally_of_row[id]];
    return 0;
}

static void count_faults(const struct profile *profile, uint64_t *const *faults)
{
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        faults[TABLE_THREADS][fault->thread] += fault->count;
        faults[TABLE_MAPPINGS][fault->mapping] += fault->count;
        faults[TABLE_RELEASES][fault->release] += fault->count + fault->weight / WEIGHT_ONE;
        faults[TABLE_PROCESSES][profile_thread(profile, fault->thread)->process] += fault->count;
    }
}

int fold_order_details(struct plan *plan)
{
    static const enum table_id counted[] = {TABLE_PROCESSES, TABLE_THREADS, TABLE_MAPPINGS, TABLE_RELEASES};
    uint64_t *faults[TABLE_COUNT] = {0}; /* by table and row */
    int r = 0;

    for (size_t i = 0; i < ARRAY_SIZE(counted); i++) {
        faults[counted[i]] = calloc(plan->counts[counted[i]] + 1, sizeof(uint64_t));
        r = faults[counted[i]] ? r : -ENOMEM;
    }
    if (r == 0)
        count_faults(plan->profile, faults);
    for (enum detail detail = 0; r == 0 && detail <= DETAIL_SITE; detail++)
        r = order_detail(plan, detail, faults);
    for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
        free(faults[counted[i]]);
    return r;
}
