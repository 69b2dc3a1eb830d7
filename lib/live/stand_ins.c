#include "stand_ins.h"

#include <errno.h>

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

/* A program lies at another address in each process. */
static uint32_t put_bare_frame(struct profile *profile, uint32_t frame)
{
    uint32_t place = profile_frame(profile, frame)->place;

    return place ? profile_put_frame(profile, &(struct frame_row){.place = place}) : 0;
}

int stand_ins_prepare(struct stand_ins *stand_ins, struct profile *profile)
{
    uint32_t thread_count = profile_count(profile, TABLE_THREADS);

    stand_ins->threads = calloc(thread_count + 1, sizeof(uint32_t));
    stand_ins->frames = calloc(profile_count(profile, TABLE_FRAMES) + 1, sizeof(uint32_t));
    if (!stand_ins->threads || !stand_ins->frames)
        return -ENOMEM;
    for (uint32_t id = 1; id <= thread_count; id++)
        stand_ins->threads[id] = put_stand_in(profile, *profile_thread(profile, id));
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (stand_ins->threads[fault->thread] && !stand_ins->frames[fault->frame])
            stand_ins->frames[fault->frame] = put_bare_frame(profile, fault->frame);
    }
    return 0;
}

void stand_ins_release(struct stand_ins *stand_ins)
{
    free(TAKE(stand_ins->threads));
    free(TAKE(stand_ins->frames));
}

bool stand_ins_apply(const struct stand_ins *stand_ins, struct fault_row *fault)
{
    if (!stand_ins->threads || !stand_ins->threads[fault->thread])
        return false;
    fault->thread = stand_ins->threads[fault->thread];
    fault->frame = stand_ins->frames[fault->frame];
    return true;
}
