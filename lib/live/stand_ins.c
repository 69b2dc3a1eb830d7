#include "stand_ins.h"

#include <errno.h>

#define SMALL_PROCESS_FAULTS 2048
#define SMALL_PROCESS_SHARE 50 /* of all faults */

/* The owner is part of the key, because it decides who may see the faults. */
static uint32_t put_stand_in(struct profile *profile, struct thread_row thread)
{
    struct process_row process = *profile_process(profile, thread.process);

    if (!process.exited_ns || process.stand_in)
        return 0;
    struct process_row stand_in = {
        .host = process.host,
        .stand_in = profile_stringf(profile, "%u %u %s", process.uid_plus_one, process.protected,
                                    profile_text(profile, process.comm) ?: ""),
        .exited_ns = process.exited_ns,
        .comm = process.comm,
        .uid_plus_one = process.uid_plus_one,
        .protected = process.protected,
    };
    return profile_put_thread(profile,
                              &(struct thread_row){.process = profile_put_process(profile, &stand_in),
                                                   .name = thread.name,
                                                   .cgroup = thread.cgroup});
}

/* A program lies at another address in each process, so the stand-in is the place alone. */
static uint32_t bare_frame(struct stand_ins *stand_ins, struct profile *profile, uint32_t frame)
{
    uint32_t place = profile_frame(profile, frame)->place;

    if (!stand_ins->frames[frame])
        stand_ins->frames[frame] =
            place ? profile_put_frame(profile, &(struct frame_row){.place = place}) : frame;
    return stand_ins->frames[frame];
}

/* Those of the faults are marked. A stack's caller is an earlier row. */
static void put_bare_stacks(struct stand_ins *stand_ins, struct profile *profile, uint32_t count)
{
    for (uint32_t id = count; id > 0; id--)
        if (stand_ins->stacks[id])
            stand_ins->stacks[profile_stack(profile, id)->caller] = true;
    stand_ins->stacks[0] = 0;
    for (uint32_t id = 1; id <= count; id++) {
        struct stack_row stack = *profile_stack(profile, id);

        if (!stand_ins->stacks[id])
            continue;
        stack.frame = bare_frame(stand_ins, profile, stack.frame);
        stack.caller = stand_ins->stacks[stack.caller];
        stand_ins->stacks[id] = profile_put_stack(profile, &stack);
    }
}

static int put_threads(struct stand_ins *stand_ins, struct profile *profile, bool only_small)
{
    AUTO_FREE uint64_t *counts = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(*counts));
    uint32_t thread_count = profile_count(profile, TABLE_THREADS);
    uint64_t total = 0;

    if (!counts)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        counts[profile_thread(profile, fault->thread)->process] += fault->count;
        total += fault->count;
    }
    uint64_t most = only_small ? MIN(total / SMALL_PROCESS_SHARE, SMALL_PROCESS_FAULTS) : UINT64_MAX;
    for (uint32_t id = 1; id <= thread_count; id++) {
        if (counts[profile_thread(profile, id)->process] <= most)
            stand_ins->threads[id] = put_stand_in(profile, *profile_thread(profile, id));
        stand_ins->is_needed |= stand_ins->threads[id] != 0;
    }
    return 0;
}

int stand_ins_prepare(struct stand_ins *stand_ins, struct profile *profile, bool whole)
{
    uint32_t stack_count = profile_count(profile, TABLE_STACKS);

    stand_ins->threads = calloc(profile_count(profile, TABLE_THREADS) + 1, sizeof(uint32_t));
    stand_ins->frames = calloc(profile_count(profile, TABLE_FRAMES) + 1, sizeof(uint32_t));
    stand_ins->stacks = calloc(stack_count + 1, sizeof(uint32_t));
    if (!stand_ins->threads || !stand_ins->frames || !stand_ins->stacks ||
        put_threads(stand_ins, profile, whole) < 0)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (!stand_ins->threads[fault->thread])
            continue;
        bare_frame(stand_ins, profile, fault->frame);
        stand_ins->stacks[fault->stack] = whole;
    }
    put_bare_stacks(stand_ins, profile, stack_count);
    return 0;
}

void stand_ins_release(struct stand_ins *stand_ins)
{
    free(TAKE(stand_ins->threads));
    free(TAKE(stand_ins->frames));
    free(TAKE(stand_ins->stacks));
}

bool stand_ins_apply(const struct stand_ins *stand_ins, struct fault_row *fault)
{
    if (!stand_ins->threads || !stand_ins->threads[fault->thread])
        return false;
    fault->thread = stand_ins->threads[fault->thread];
    fault->frame = stand_ins->frames[fault->frame];
    fault->stack = stand_ins->stacks[fault->stack];
    return true;
}
