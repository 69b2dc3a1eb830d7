/*
 * The faults that are alike are laid end to end, and so are their samples' shares, and the one line is cut
 * where the other is. So counts add up exactly, and the parts are no more than the rows and outcomes
 * together.
 */
#include "estimate_step.h"

#include "base/table.h"
#include "model/samples.h"

#include <errno.h>

#define CAUSE_FLAGS (FAULT_HUGE | FAULT_REREAD)
#define STACK_FLAGS (FAULT_SEQUENTIAL | FAULT_AFTER_FORK | FAULT_OTHER)
#define GOLDEN_RATIO 0x9e3779b9U /* of 2^32: its multiples spread evenly */

/* Where samples are sought, in this order. */
enum scope {
    SCOPE_STACK,
    SCOPE_SITE,
    SCOPE_PROGRAM,
};

static const struct {
    enum scope narrowest, widest;
} scopes[] = {
    [STEP_STACK] = {SCOPE_SITE, SCOPE_SITE},
    [STEP_CAUSE] = {SCOPE_STACK, SCOPE_SITE},
    [STEP_DURATION] = {SCOPE_STACK, SCOPE_PROGRAM},
};

/* Samples count by weight, or by their number in a set where all weights are 0. */
enum basis {
    BY_WEIGHT,
    BY_COUNT,
    BASIS_COUNT,
};

/* Samples of one set that give the same detail. */
struct outcome {
    const struct fault_row *sample; /* the first */
    double share[BASIS_COUNT];
    double amount[BASIS_COUNT]; /* bytes or time for each fault, times the share */
    uint32_t next;
};

/* How far the faults of a set have been split. */
struct split {
    uint32_t source;  /* the set whose samples they take; 0 for none */
    uint32_t outcome; /* the one being handed out */
    uint64_t done;
    double share_so_far; /* up to the end of `outcome` */
    double offset;       /* from 0 to 1: decides which way each cut is rounded */
};

/* The samples in one scope. A set of the narrowest scope also has the faults that need them. */
struct set {
    uint32_t pool;
    uint32_t stack;
    uint8_t scope;
    uint8_t cause;
    uint8_t cause_flags;
    uint8_t was_released;
    /* end of key */
    uint32_t wider;
    uint32_t first_outcome, last_outcome;
    uint32_t splits; /* how many sets have taken its samples */
    double share[BASIS_COUNT];
    uint64_t needed;
    struct split split;
};

struct run {
    enum estimate_step step;
    struct table *sets;
    struct buffer outcomes; /* numbered from 1 */
    struct buffer parts;
};

static void run_release(struct run *run)
{
    table_free(run->sets);
    buffer_release(&run->outcomes);
    buffer_release(&run->parts);
}

static struct set *set_with_id(const struct run *run, uint32_t id)
{
    return table_row(run->sets, id);
}

static struct outcome *outcome_with_id(const struct run *run, uint32_t id)
{
    return (struct outcome *)run->outcomes.data + id - 1;
}

static bool lacks_detail(enum estimate_step step, const struct fault_row *fault)
{
    if (step == STEP_STACK)
        return fault_was_only_counted(fault);
    return step == STEP_CAUSE ? !fault->cause : !fault->latency;
}

static struct set key_of(enum estimate_step step, enum scope scope, const struct fault_row *fault,
                         struct pool pool)
{
    bool by_cause = step == STEP_DURATION;

    return (struct set){
        .pool = scope == SCOPE_PROGRAM ? pool.program : pool.site,
        .stack = scope == SCOPE_STACK ? fault->stack : 0,
        .scope = scope,
        .cause = by_cause ? fault->cause : 0,
        .cause_flags = by_cause ? fault->flags & FAULT_HUGE : 0,
        .was_released = scope == SCOPE_STACK && fault->release,
    };
}

/* Adds the fault to its set, and makes the wider sets that this one may have to draw on. */
static int add_need(struct run *run, const struct pooled_fault *pooled, uint32_t *id)
{
    int r = 1;

    for (uint32_t scope = scopes[run->step].narrowest, narrower = 0, set = 0;
         r > 0 && scope <= scopes[run->step].widest; scope++, narrower = set) {
        struct set key = key_of(run->step, scope, &pooled->fault, pooled->pool);

        r = table_intern(run->sets, &key, &set);
        if (r < 0)
            return r;
        *(narrower ? &set_with_id(run, narrower)->wider : id) = set;
    }
    set_with_id(run, *id)->needed += pooled->fault.count;
    return 0;
}

static bool give_the_same(enum estimate_step step, const struct fault_row *a, const struct fault_row *b)
{
    if (step == STEP_DURATION)
        return a->latency == b->latency;
    return a->cause == b->cause && !((a->flags ^ b->flags) & CAUSE_FLAGS) && !a->bytes == !b->bytes;
}

/* Stacks are too many to search. They stay in the order of their rows, so early faults get early samples. */
static struct outcome *find_outcome(struct run *run, struct set *set, const struct fault_row *sample)
{
    for (uint32_t id = set->first_outcome; id && run->step != STEP_STACK; id = outcome_with_id(run, id)->next)
        if (give_the_same(run->step, outcome_with_id(run, id)->sample, sample))
            return outcome_with_id(run, id);
    if (buffer_append(&run->outcomes, &(struct outcome){.sample = sample}, sizeof(struct outcome)) < 0)
        return NULL;

    uint32_t id = run->outcomes.size / sizeof(struct outcome);
    *(set->last_outcome ? &outcome_with_id(run, set->last_outcome)->next : &set->first_outcome) = id;
    set->last_outcome = id;
    return outcome_with_id(run, id);
}

static int add_sample(struct run *run, const struct pooled_sample *pooled)
{
    const struct fault_row *sample = pooled->fault;
    const double shares[] = {[BY_WEIGHT] = (double)sample->weight, [BY_COUNT] = (double)sample->count};
    double each = (double)(run->step == STEP_DURATION ? sample->time_ns : sample->bytes) / shares[BY_COUNT];
    uint32_t id = 0;

    for (enum scope scope = scopes[run->step].narrowest; !id && scope <= scopes[run->step].widest; scope++) {
        struct set key = key_of(run->step, scope, sample, pooled->pool);

        id = table_find(run->sets, &key);
    }
    for (; id; id = set_with_id(run, id)->wider) {
        struct set *set = set_with_id(run, id);
        struct outcome *outcome = find_outcome(run, set, sample);

        if (!outcome)
            return -ENOMEM;
        for (int basis = 0; basis < BASIS_COUNT; basis++) {
            set->share[basis] += shares[basis];
            outcome->share[basis] += shares[basis];
            outcome->amount[basis] += shares[basis] * each;
        }
    }
    return 0;
}

static enum basis basis_of(const struct set *set)
{
    return set->share[BY_WEIGHT] > 0 ? BY_WEIGHT : BY_COUNT;
}

/* Sets that draw on one source round differently, or many small ones would all take its commonest outcome. */
static void start_split(const struct run *run, uint32_t id)
{
    uint32_t source_id = id;

    while (source_id && !set_with_id(run, source_id)->first_outcome)
        source_id = set_with_id(run, source_id)->wider;
    if (!source_id)
        return;

    struct set *source = set_with_id(run, source_id);
    set_with_id(run, id)->split = (struct split){
        .source = source_id,
        .outcome = source->first_outcome,
        .share_so_far = outcome_with_id(run, source->first_outcome)->share[basis_of(source)],
        .offset = (uint32_t)((1U << 31) + source->splits++ * GOLDEN_RATIO) / 0x1p32,
    };
}

/* The values may come from an untrusted file. */
static uint64_t round_down(double value)
{
    return value < 0x1p62 ? (uint64_t)value : UINT64_C(1) << 62;
}

/* Moves on to an outcome that has some of its share left, and returns how many faults that is. */
static uint64_t next_share(const struct run *run, struct set *set)
{
    struct split *split = &set->split;
    const struct set *source = set_with_id(run, split->source);
    enum basis basis = basis_of(source);

    for (;;) {
        uint32_t next = outcome_with_id(run, split->outcome)->next;

        /* The last outcome with a share takes the rest, so rounding cannot lose a fault. */
        if (!next || split->share_so_far >= source->share[basis])
            return UINT64_MAX;

        uint64_t end =
            round_down((double)set->needed * (split->share_so_far / source->share[basis]) + split->offset);
        if (end > split->done)
            return end - split->done;
        split->outcome = next;
        split->share_so_far += outcome_with_id(run, next)->share[basis];
    }
}

static void give_detail(enum estimate_step step, const struct outcome *outcome, enum basis basis,
                        struct fault_row *part)
{
    const struct fault_row *sample = outcome->sample;
    double count = (double)part->count;
    uint64_t amount = round_down(outcome->amount[basis] / MAX(outcome->share[basis], 1) * count + 0.5);

    if (step == STEP_DURATION) {
        part->latency = sample->latency;
        part->time_ns = amount;
        return;
    }
    part->cause = sample->cause;
    part->bytes = amount;
    part->flags |= sample->flags & CAUSE_FLAGS;
    if (step == STEP_CAUSE)
        return;
    /* A stack starts with its row's frame. Another run of the program has the same site at another address.
     */
    part->frame = sample->frame;
    part->stack = sample->stack;
    part->release = sample->release;
    part->release_gap_ns = round_down((double)sample->release_gap_ns / (double)sample->count * count + 0.5);
    part->flags |= sample->flags & STACK_FLAGS;
}

/* Takes from `*sum`, which is over `of` faults, the part of `count` of them. */
static uint64_t take_part(uint64_t *sum, uint64_t count, uint64_t of)
{
    uint64_t part = count == of ? *sum : (uint64_t)((unsigned __int128)*sum * count / of);

    *sum -= part;
    return part;
}

static int split_fault(struct run *run, const struct pooled_fault *whole, struct set *set)
{
    struct fault_row rest = whole->fault;

    if (!set->split.source)
        return buffer_append(&run->parts, whole, sizeof(*whole));
    while (rest.count) {
        struct pooled_fault part = *whole;
        uint64_t share = next_share(run, set);

        part.fault.count = MIN(rest.count, share);
        ASSERT(part.fault.count);
        part.fault.bytes = take_part(&rest.bytes, part.fault.count, rest.count);
        part.fault.release_gap_ns = take_part(&rest.release_gap_ns, part.fault.count, rest.count);
        give_detail(run->step, outcome_with_id(run, set->split.outcome),
                    basis_of(set_with_id(run, set->split.source)), &part.fault);
        set->split.done += part.fault.count;
        rest.count -= part.fault.count;
        if (buffer_append(&run->parts, &part, sizeof(part)) < 0)
            return -ENOMEM;
    }
    return 0;
}

int estimate_step_run(enum estimate_step step, const struct buffer *samples, struct buffer *faults)
{
    __attribute__((cleanup(run_release))) struct run run = {.step = step};
    const struct pooled_sample *sample = (const struct pooled_sample *)samples->data;
    const struct pooled_fault *fault = (const struct pooled_fault *)faults->data;
    size_t count = faults->size / sizeof(*fault);
    AUTO_FREE uint32_t *set_of_fault = calloc(count + 1, sizeof(*set_of_fault));
    int r = set_of_fault ? table_new(sizeof(struct set), offsetof(struct set, wider), UINT32_MAX, &run.sets)
                         : -ENOMEM;

    for (size_t i = 0; r == 0 && i < count; i++)
        if (lacks_detail(step, &fault[i].fault))
            r = add_need(&run, &fault[i], &set_of_fault[i]);
    if (r < 0 || !table_count(run.sets))
        return r;
    for (size_t i = 0; r == 0 && i < samples->size / sizeof(*sample); i++)
        if (!lacks_detail(step, sample[i].fault))
            r = add_sample(&run, &sample[i]);
    TABLE_FOREACH (run.sets, id)
        if (set_with_id(&run, id)->needed)
            start_split(&run, id);
    r = r ?: buffer_reserve(&run.parts, faults->size);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = split_fault(&run, &fault[i], set_with_id(&run, set_of_fault[i]));
    if (r < 0)
        return -ENOMEM;
    buffer_release(faults);
    *faults = run.parts;
    run.parts = (struct buffer){0};
    return 0;
}
