#include "stand_ins.h"

#include <errno.h>

int stand_ins_init(struct stand_ins *stand_ins, struct profile *profile)
{
    *stand_ins = (struct stand_ins){
        .profile = profile,
        .frames = calloc(profile_count(profile, TABLE_FRAMES) + 1, sizeof(uint32_t)),
        .stacks = calloc(profile_count(profile, TABLE_STACKS) + 1, sizeof(uint32_t)),
    };
    return stand_ins->frames && stand_ins->stacks ? 0 : -ENOMEM;
}

void stand_ins_release(struct stand_ins *stand_ins)
{
    free(TAKE(stand_ins->frames));
    free(TAKE(stand_ins->stacks));
}

uint32_t stand_in_frame(struct stand_ins *stand_ins, uint32_t frame)
{
    if (frame && !stand_ins->frames[frame]) {
        struct frame_row row = *profile_frame(stand_ins->profile, frame);

        stand_ins->frames[frame] =
            row.place && row.ip
                ? profile_put_frame(stand_ins->profile, &(struct frame_row){.place = row.place})
                : frame;
    }
    return stand_ins->frames[frame];
}

uint32_t stand_in_stack(struct stand_ins *stand_ins, uint32_t stack)
{
    uint32_t missing[PROFILE_MAX_STACK_DEPTH], count = 0;

    for (uint32_t id = stack; id && !stand_ins->stacks[id] && count < ARRAY_SIZE(missing);
         id = profile_stack(stand_ins->profile, id)->caller)
        missing[count++] = id;
    while (count--) {
        struct stack_row row = *profile_stack(stand_ins->profile, missing[count]);

        row.frame = stand_in_frame(stand_ins, row.frame);
        row.caller = stand_ins->stacks[row.caller];
        stand_ins->stacks[missing[count]] = profile_put_stack(stand_ins->profile, &row);
    }
    return stand_ins->stacks[stack];
}

/* A put would also merge what follows the key. */
static uint32_t find_or_put(struct profile *profile, enum table_id table, const void *row)
{
    return profile_find(profile, table, row) ?: profile_put(profile, table, row);
}

uint32_t stand_in_thread(struct stand_ins *stand_ins, struct thread_row like)
{
    if (like.host_tid != profile_process(stand_ins->profile, like.process)->host_pid || !like.host_tid)
        like.host_tid = like.tid = like.tid_aliases = 0;
    return find_or_put(stand_ins->profile, TABLE_THREADS, &like);
}

uint32_t stand_in_mapping(struct stand_ins *stand_ins, struct mapping_row like)
{
    like.anchor = like.first_size = like.file_origin = like.start = like.end = 0;
    return find_or_put(stand_ins->profile, TABLE_MAPPINGS, &like);
}

uint32_t stand_in_release(struct stand_ins *stand_ins, struct release_row like)
{
    like.calls = like.bytes = like.largest_bytes = like.time_ns = 0;
    return find_or_put(stand_ins->profile, TABLE_RELEASES, &like);
}
