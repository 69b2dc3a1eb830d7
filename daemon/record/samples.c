#include "record/samples.h"

#include <errno.h>
#include <xxhash.h>

#define OWN_SAMPLE_BITS 11
#define MEMORY_KIND_FLAGS \
    (MAPPING_FILE | MAPPING_SHARED | MAPPING_MEMORY_FILE | MAPPING_HUGETLB | MAPPING_DEVICE)

struct kept_sample {
    struct sample sample;
    uint16_t memory_kind;
};

/* A thread's own samples come first. One that a collision pushes out is still among the shared. */
struct own_sample {
    uint32_t thread;
    uint32_t frame;
    uint8_t error_code;
    struct kept_sample kept;
};

/* For short processes, which take few faults at any one site. Only runs of one user's one program share. */
struct shared_sample {
    uint64_t key;
    uint64_t code_version;      /* of the process that it is from */
    uint32_t callers_elsewhere; /* the stack's callers without their addresses; 0 until needed */
    struct kept_sample kept;
};

struct samples {
    struct table *shared;
    uint32_t evictions;
    struct own_sample own[1 << OWN_SAMPLE_BITS];
    uint32_t frames[PROFILE_MAX_STACK_DEPTH];
};

int samples_new(uint32_t most, struct samples **out)
{
    AUTO_FREE struct samples *samples = calloc(1, sizeof(*samples));

    if (!samples || table_new(sizeof(struct shared_sample), sizeof(uint64_t), most, &samples->shared) < 0)
        return -ENOMEM;
    *out = TAKE(samples);
    return 0;
}

void samples_free(struct samples *samples)
{
    if (samples)
        table_free(samples->shared);
    free(samples);
}

void samples_visit(struct samples *samples, root_visitor *visitor, void *state)
{
    memset(samples->own, 0, sizeof(samples->own));
    TABLE_FOREACH (samples->shared, row) {
        struct shared_sample *shared = table_row(samples->shared, row);

        shared->callers_elsewhere = 0;
        visitor(state, TABLE_STACKS, &shared->kept.sample.stack);
    }
}

static struct own_sample *own_slot(struct samples *samples, const struct open_fault *open)
{
    const struct fault_row *fault = &open->single.fault;
    uint64_t key = (uint64_t)fault->thread << 36 ^ (uint64_t)fault->frame << 8 ^ open->setting.error_code;

    return &samples->own[key * GOLDEN_RATIO >> (64 - OWN_SAMPLE_BITS)];
}

/* Made of no row ids, so that it outlasts a fold. Code in no file is its process's own. */
static uint64_t shared_key(const struct profile *profile, const struct thread *thread)
{
    const struct frame_row *frame = profile_frame(profile, thread->open.single.fault.frame);
    const struct place_row *place = profile_place(profile, frame->place);
    uint64_t parts[] = {
        frame->place ? profile_object(profile, place->object)->instance : thread->process->started,
        frame->place ? place->offset : frame->ip, thread->process->lineage, thread->open.setting.error_code};

    return XXH3_64bits(parts, sizeof(parts));
}

/* Faults that wait, take many pages or do not succeed are never skipped, so they stand for no others. */
void samples_offer(struct recorder *recorder, const struct thread *thread, const struct fault_end_record *end)
{
    const struct open_fault *open = &thread->open;
    const struct fault_row *fault = &open->single.fault;
    struct kept_sample kept = {{*end, fault->stack}, open->setting.mapping_flags & MEMORY_KIND_FLAGS};

    if (end->head.detail != OUTCOME_MINOR || end->wait || end->pages > 1)
        return;
    *own_slot(recorder->samples, open) =
        (struct own_sample){fault->thread, fault->frame, open->setting.error_code, kept};

    struct table *table = recorder->samples->shared;
    uint64_t key = shared_key(recorder->profile, thread);
    struct shared_sample *shared = table_upsert(table, &key);
    if (!shared && table_count(table)) {
        table_remove(table, 1 + recorder->samples->evictions++ % table_count(table));
        shared = table_upsert(table, &key);
    }
    if (shared)
        *shared = (struct shared_sample){key, thread->process->code_version, 0, kept};
}

/* Another process has the same code at other addresses. */
static uint32_t without_addresses(struct recorder *recorder, uint32_t stack)
{
    struct profile *profile = recorder->profile;
    uint32_t *frames = recorder->samples->frames;
    size_t count = 0;

    for (uint32_t id = stack; id && count < PROFILE_MAX_STACK_DEPTH;
         id = profile_stack(profile, id)->caller) {
        struct frame_row frame = *profile_frame(profile, profile_stack(profile, id)->frame);

        frame.ip = (int64_t)frame.ip < 0 ? frame.ip : 0;
        frames[count++] = profile_put_frame(profile, &frame);
    }
    return profile_stack_of(profile, frames, count, profile_stack(profile, stack)->complete);
}

static bool find_shared(struct recorder *recorder, const struct thread *thread, struct kept_sample *kept)
{
    uint64_t key = shared_key(recorder->profile, thread);
    struct shared_sample *shared = table_lookup(recorder->samples->shared, &key);

    if (!shared)
        return false;
    *kept = shared->kept;

    struct stack_row stack = *profile_stack(recorder->profile, kept->sample.stack);
    uint32_t frame = thread->open.single.fault.frame;
    if (!kept->sample.stack ||
        (shared->code_version == thread->process->code_version && stack.frame == frame))
        return true;
    shared->callers_elsewhere = shared->callers_elsewhere ?: without_addresses(recorder, stack.caller);
    kept->sample.stack = profile_put_stack(
        recorder->profile, &(struct stack_row){frame, shared->callers_elsewhere, stack.complete});
    return true;
}

bool samples_find(struct recorder *recorder, const struct thread *thread, struct sample *sample)
{
    const struct open_fault *open = &thread->open;
    const struct own_sample *own = own_slot(recorder->samples, open);
    struct kept_sample kept = own->kept;

    if ((own->thread != open->single.fault.thread || own->frame != open->single.fault.frame ||
         own->error_code != open->setting.error_code) &&
        !find_shared(recorder, thread, &kept))
        return false;
    *sample = kept.sample;
    /* What the kernel did for one kind of memory says nothing of another. */
    if (kept.memory_kind != (open->setting.mapping_flags & MEMORY_KIND_FLAGS)) {
        sample->end.head.flags = 0;
        sample->end.pages =
            open->setting.error_code & ACCESS_WRITE && !(open->setting.mapping_flags & MAPPING_SHARED);
    }
    return true;
}
