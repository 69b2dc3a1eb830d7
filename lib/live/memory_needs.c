/*
 * File pages join their pool's stack as they are evicted, so a page's depth in it is its distance. No hook
 * sees a page go to swap, so those join as they come in. The top of that stack is then still in memory, and
 * its usual height is taken off.
 */
#include "live/memory_needs.h"

#include "base/clock.h"
#include "base/table.h"

#include <errno.h>
#include <wchar.h>

#define STACK_SIZE 4096
#define SAMPLES_A_LIMIT 512 /* at most, so a stack reaches at least eight times as far as the limit */
#define DEPTHS_A_CLASS 4
#define BEYOND_REACH (STACK_SIZE / DEPTHS_A_CLASS)
#define LEAST_REFAULTS 32
#define REFAULTS_REMEMBERED 4096 /* then the older ones count half */
#define REFAULTS_BETWEEN_ANSWERS 16
#define LEAST_CHANCE 0.125 /* so that one refault cannot stand for more than eight */
#define LIFETIMES 31
#define SHARE_TO_SPARE 0.93
#define HEADROOM 1.1 /* The kernel's order of eviction is rougher than ours, and pages need page tables. */
#define MINOR_KIND_SHARE 32 /* A kind with fewer than one in so many refaults is not worth memory. */
#define IDLE_NS MINUTE
#define BYTES_A_FILE 48

enum page_kind {
    FILE_PAGES,
    SWAP_PAGES,
};

struct stack {
    uint32_t shift; /* one page in 2 to this power is followed */
    uint32_t count;
    bool has_overflowed;
    uint64_t used_at;
    wchar_t keys[STACK_SIZE]; /* the oldest first; the type is for wmemchr() */
    uint32_t times_ms[STACK_SIZE];
    uint32_t refaults, refaults_while_full;
    uint32_t by_depth[BEYOND_REACH + 1];
    uint32_t by_height[BEYOND_REACH + 1]; /* of the stack, at each refault */
    uint32_t lifetime_count;
    uint32_t lifetimes[LIFETIMES]; /* the latest depths at which a page was seen to have left */
};

struct stack_entry {
    uint64_t limit_pages;
    uint32_t pool;
    uint32_t kind; /* enum page_kind */
    /* end of key */
    struct stack *stack;
};

struct file_entry {
    uint32_t file;
    /* end of key */
    struct memory_pool pool; /* of its latest reader */
};

struct memory_needs {
    uint64_t machine_pages;
    struct table *stacks, *files;
};

int memory_needs_new(size_t max_bytes, uint64_t machine_pages, struct memory_needs **out)
{
    AUTO(memory_needs_free) struct memory_needs *needs = calloc(1, sizeof(*needs));
    size_t most_stacks = MAX(max_bytes / 3 * 2 / sizeof(struct stack), 2);
    size_t most_files = MIN(max_bytes / 3 / BYTES_A_FILE, 1 << 20);

    if (!needs ||
        table_new(sizeof(struct stack_entry), offsetof(struct stack_entry, stack), MIN(most_stacks, 1024),
                  &needs->stacks) < 0 ||
        table_new(sizeof(struct file_entry), sizeof(uint32_t), most_files, &needs->files) < 0)
        return -ENOMEM;
    needs->machine_pages = machine_pages;
    *out = TAKE(needs);
    return 0;
}

static struct stack *stack_in_row(const struct memory_needs *needs, uint32_t row)
{
    return ((struct stack_entry *)table_row(needs->stacks, row))->stack;
}

void memory_needs_free(struct memory_needs *needs)
{
    if (!needs)
        return;
    for (uint32_t row = 1; needs->stacks && row <= table_count(needs->stacks); row++)
        free(stack_in_row(needs, row));
    table_free(needs->stacks);
    table_free(needs->files);
    free(needs);
}

static uint64_t limit_of(const struct memory_needs *needs, struct memory_pool pool)
{
    return pool.limit_pages ?: needs->machine_pages;
}

static struct stack *find_stack(const struct memory_needs *needs, struct memory_pool pool,
                                enum page_kind kind)
{
    return stack_in_row(
        needs, table_find(needs->stacks, &(struct stack_entry){pool.limit_pages, pool.id, kind, NULL}));
}

static void forget_idle_stacks(struct memory_needs *needs, uint64_t now)
{
    for (uint32_t row = table_count(needs->stacks); row > 0; row--) {
        if ((int64_t)(now - stack_in_row(needs, row)->used_at) < IDLE_NS)
            continue;
        free(stack_in_row(needs, row));
        table_remove(needs->stacks, row);
    }
}

/* NULL at the cap. A new limit starts a new stack. */
static struct stack *open_stack(struct memory_needs *needs, struct memory_pool pool, enum page_kind kind,
                                uint64_t now)
{
    const struct stack_entry key = {pool.limit_pages, pool.id, kind, NULL};
    struct stack_entry *entry = table_upsert(needs->stacks, &key);

    if (!entry) {
        forget_idle_stacks(needs, now);
        entry = table_upsert(needs->stacks, &key);
    }
    if (!entry)
        return NULL;
    if (!entry->stack && !(entry->stack = calloc(1, sizeof(struct stack)))) {
        table_remove(needs->stacks, table_find(needs->stacks, &key));
        return NULL;
    }
    struct stack *stack = entry->stack;
    while (stack->shift < SAMPLE_GROUP_SHIFT || limit_of(needs, pool) >> stack->shift > SAMPLES_A_LIMIT)
        stack->shift++;
    stack->used_at = now;
    return stack;
}

/* The one page that the stack follows in this block of 2 to the `shift`. The kernel side samples it too. */
static uint64_t followed_page(const struct stack *stack, uint64_t block, uint32_t owner)
{
    return sampled_member(sampled_member(block, owner, stack->shift - SAMPLE_GROUP_SHIFT), owner,
                          SAMPLE_GROUP_SHIFT);
}

static wchar_t key_of(uint64_t page, uint32_t owner)
{
    return (wchar_t)(inode_hash(page, owner, 0) ^ owner);
}

static void remove_keys(struct stack *stack, uint32_t first, uint32_t count)
{
    stack->count -= count;
    memmove(stack->keys + first, stack->keys + first + count, (stack->count - first) * sizeof(*stack->keys));
    memmove(stack->times_ms + first, stack->times_ms + first + count,
            (stack->count - first) * sizeof(*stack->times_ms));
}

/* Returns the depth that it had, or -1. */
static int take_out(struct stack *stack, wchar_t key)
{
    const wchar_t *found = wmemchr(stack->keys, key, stack->count);

    if (!found)
        return -1;
    remove_keys(stack, found - stack->keys, 1);
    return (int)(stack->count - (found - stack->keys));
}

static void push(struct stack *stack, wchar_t key, uint64_t now)
{
    if (stack->count == STACK_SIZE) {
        remove_keys(stack, 0, STACK_SIZE / 16);
        stack->has_overflowed = true;
    }
    stack->keys[stack->count] = key;
    stack->times_ms[stack->count++] = now / MILLISECOND;
}

/* Returns whether it is time for a new answer. A page that has fallen out of the stack has no depth. */
static bool count_refault(struct stack *stack, int depth, bool is_full)
{
    if (depth < 0 && !stack->has_overflowed)
        return false;
    if (stack->refaults >= REFAULTS_REMEMBERED) {
        stack->refaults = 0;
        stack->refaults_while_full /= 2;
        for (size_t i = 0; i < ARRAY_SIZE(stack->by_depth); i++) {
            stack->refaults += stack->by_depth[i] /= 2;
            stack->by_height[i] /= 2;
        }
    }
    stack->by_depth[depth < 0 ? BEYOND_REACH : depth / DEPTHS_A_CLASS]++;
    stack->by_height[stack->has_overflowed ? BEYOND_REACH : stack->count / DEPTHS_A_CLASS]++;
    stack->refaults_while_full += is_full;
    return ++stack->refaults % REFAULTS_BETWEEN_ANSWERS == 0;
}

static int compare_depths(const void *left, const void *right)
{
    return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

static uint32_t median_lifetime(const struct stack *stack)
{
    uint32_t sorted[LIFETIMES], count = MIN(stack->lifetime_count, LIFETIMES);

    memcpy(sorted, stack->lifetimes, sizeof(sorted));
    qsort(sorted, count, sizeof(*sorted), compare_depths);
    return count ? sorted[count / 2] : 0;
}

/*
 * While a stack still grows, its depths have had fewer chances of a refault than its top. Each depth is
 * scaled up to what it would have had all along. Returns the sum.
 */
static double weigh_depths(const struct stack *stack, double weights[BEYOND_REACH + 1])
{
    double all = 0, chances = 0, sum = 0;

    for (int class = 0; class <= BEYOND_REACH; class ++)
        all += stack->by_height[class];
    for (int class = BEYOND_REACH; class >= 0; class --) {
        chances += stack->by_height[class];
        sum += weights[class] = stack->by_depth[class] / MAX(chances / MAX(all, 1), LEAST_CHANCE);
    }
    return sum;
}

/* The pages that would have spared most of the stack's refaults, or -1 if that is beyond its reach. */
static int64_t missing_pages(const struct stack *stack)
{
    double weights[BEYOND_REACH + 1], all = weigh_depths(stack, weights), spared = weights[0];
    uint32_t class = 0;

    while (spared < SHARE_TO_SPARE * all && class < BEYOND_REACH)
        spared += weights[++class];
    if (class == BEYOND_REACH)
        return -1;
    return MAX((int64_t)(class + 1) * DEPTHS_A_CLASS - median_lifetime(stack), 0) << stack->shift;
}

/* Files and anonymous memory share the limit, so what each lacks adds up. */
static uint64_t needed_pages(const struct memory_needs *needs, struct memory_pool pool, uint64_t now)
{
    const struct stack *stacks[] = {find_stack(needs, pool, FILE_PAGES), find_stack(needs, pool, SWAP_PAGES)};
    uint64_t refaults = 0, while_full = 0, pages = limit_of(needs, pool);

    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
        if (stacks[i] && (int64_t)(now - stacks[i]->used_at) >= IDLE_NS)
            stacks[i] = NULL;
        refaults += stacks[i] ? stacks[i]->refaults : 0;
        while_full += stacks[i] ? stacks[i]->refaults_while_full : 0;
    }
    /* Below its limit, it lost its pages to others, and a higher limit would not help. */
    if (refaults < LEAST_REFAULTS || while_full < refaults / 2)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
        int64_t missing =
            stacks[i] && stacks[i]->refaults >= refaults / MINOR_KIND_SHARE ? missing_pages(stacks[i]) : 0;

        if (missing < 0)
            return 0;
        pages += missing;
    }
    return (uint64_t)((double)pages * HEADROOM);
}

#define FOLLOWED_PAGES_FOREACH(stack, record, page) \
    for (uint64_t block = (record)->first_page >> (stack)->shift, page; \
         ((page) = followed_page(stack, block, (record)->file)) < \
         (record)->first_page + (record)->page_count; \
         block++) \
        if ((page) >= (record)->first_page)

void memory_needs_take_eviction(struct memory_needs *needs, const struct file_pages_record *record)
{
    const struct file_entry *file = table_lookup(needs->files, &record->file);
    struct stack *stack = file ? open_stack(needs, file->pool, FILE_PAGES, record->head.time) : NULL;

    if (!stack)
        return;
    FOLLOWED_PAGES_FOREACH(stack, record, page)
    {
        take_out(stack, key_of(page, record->file)); /* A process that is not watched may have read it. */
        push(stack, key_of(page, record->file), record->head.time);
    }
}

uint64_t memory_needs_take_read(struct memory_needs *needs, const struct file_pages_record *record,
                                bool is_reread)
{
    struct file_entry *file = table_upsert(needs->files, &record->file);
    struct stack *stack = find_stack(needs, record->pool, FILE_PAGES);
    bool is_due = false;

    if (file)
        file->pool = record->pool;
    else
        table_clear(needs->files);
    if (!stack)
        return 0;
    FOLLOWED_PAGES_FOREACH(stack, record, page)
    {
        int depth = take_out(stack, key_of(page, record->file));

        if (depth >= 0 || is_reread)
            is_due |= count_refault(stack, depth, record->pool.is_full);
    }
    return is_due ? needed_pages(needs, record->pool, record->head.time) : 0;
}

static void note_lifetime(struct stack *stack, uint64_t came_at)
{
    uint32_t depth = 0, came_ms = came_at / MILLISECOND;

    while (depth < stack->count && (int32_t)(stack->times_ms[stack->count - 1 - depth] - came_ms) > 0)
        depth++;
    stack->lifetimes[stack->lifetime_count++ % LIFETIMES] = depth;
}

uint64_t memory_needs_take_swap_in(struct memory_needs *needs, const struct swap_in_record *record,
                                   uint32_t pid)
{
    struct stack *stack = open_stack(needs, record->pool, SWAP_PAGES, record->head.time);

    if (stack && record->evicted_came_at)
        note_lifetime(stack, record->evicted_came_at);
    if (!stack || followed_page(stack, record->page >> stack->shift, pid) != record->page)
        return 0;

    bool is_due = count_refault(stack, take_out(stack, key_of(record->page, pid)), record->pool.is_full);
    push(stack, key_of(record->page, pid), record->head.time);
    return is_due ? needed_pages(needs, record->pool, record->head.time) : 0;
}
