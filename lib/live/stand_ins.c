#include "live/stand_ins.h"

#include <xxhash.h>

void stand_ins_release(struct stand_ins *stand_ins)
{
    buffer_release(&stand_ins->frames_by_place);
    buffer_release(&stand_ins->stacks);
}

static uint32_t recall(const struct buffer *known, uint32_t id)
{
    return id < known->size / sizeof(uint32_t) ? ((const uint32_t *)known->data)[id] : 0;
}

/* Without memory it is only worked out again. Returns `stand_in`. */
static uint32_t remember(struct buffer *known, uint32_t id, uint32_t stand_in)
{
    size_t size = MAX(((size_t)id + 1) * sizeof(uint32_t), known->size);

    if (buffer_reserve(known, size - known->size) < 0)
        return stand_in;
    memset(known->data + known->size, 0, size - known->size);
    known->size = size;
    return ((uint32_t *)known->data)[id] = stand_in;
}

/* A put would also merge what follows the key. */
static uint32_t find_or_put(struct profile *profile, enum table_id table, const void *row)
{
    return profile_find(profile, table, row) ?: profile_put(profile, table, row);
}

uint32_t stand_in_frame_at(struct stand_ins *stand_ins, uint32_t place)
{
    return recall(&stand_ins->frames_by_place, place)
               ?: remember(&stand_ins->frames_by_place, place,
                           profile_put_frame(stand_ins->profile, &(struct frame_row){.place = place}));
}

uint32_t stand_in_frame(struct stand_ins *stand_ins, uint32_t frame)
{
    uint32_t place = profile_frame(stand_ins->profile, frame)->place;

    return place ? stand_in_frame_at(stand_ins, place) : frame;
}

uint32_t stand_in_function(struct stand_ins *stand_ins, uint32_t frame)
{
    struct profile *profile = stand_ins->profile;
    uint32_t symbol = profile_place(profile, profile_frame(profile, frame)->place)->symbol;
    struct symbol_row plain = {.function = profile_symbol(profile, symbol)->function};
    const char *name = profile_text(profile, plain.function);

    if (!name)
        return stand_in_frame(stand_ins, frame);

    /* The key must be the same in every profile that this one is merged with. */
    struct place_row place = {.offset = XXH3_64bits(name, strlen(name)) >> 1,
                              .symbol = profile_put_symbol(profile, &plain)};
    return stand_in_frame_at(stand_ins, find_or_put(profile, TABLE_PLACES, &place));
}

uint32_t stand_in_stack(struct stand_ins *stand_ins, uint32_t stack)
{
    uint32_t missing[PROFILE_MAX_STACK_DEPTH], count = 0;

    for (; stack && !recall(&stand_ins->stacks, stack) && count < ARRAY_SIZE(missing);
         stack = profile_stack(stand_ins->profile, stack)->caller)
        missing[count++] = stack;

    uint32_t stand_in = recall(&stand_ins->stacks, stack);
    while (count--) {
        struct stack_row row = *profile_stack(stand_ins->profile, missing[count]);

        row.frame = stand_in_frame(stand_ins, row.frame);
        row.caller = stand_in;
        stand_in = remember(&stand_ins->stacks, missing[count], profile_put_stack(stand_ins->profile, &row));
    }
    return stand_in;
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
