#include "record/runtime_frames.h"

#include <errno.h>

#define KNOWN_POSITION_BITS 12
#define KNOWN_INTERPRETERS 64
#define FRAMES_A_CPU 2 /* a fault can come between a call's frames and the call */
#define LARGEST_NATIVE_FRAME (1 << 20)

struct known_position {
    uint64_t code;
    uint32_t offset;
    uint32_t frame; /* 0: empty */
};

/* A process's, while its code stays as it is. */
struct interpreter {
    uint64_t code_version; /* 0: empty */
    const struct runtime *runtime;
    uint32_t version;
    bool was_announced; /* to the kernel side */
    struct range loop[RUNTIME_LOOP_PARTS];
};

struct cpu_frames {
    struct found_frames found[FRAMES_A_CPU];
};

struct runtime_frames {
    const struct place_finder *finder;
    struct known_position known[1 << KNOWN_POSITION_BITS];
    struct interpreter interpreters[KNOWN_INTERPRETERS];
    uint32_t cpu_count;
    struct cpu_frames cpus[];
};

int runtime_frames_new(const struct place_finder *finder, uint32_t cpu_count, struct runtime_frames **out)
{
    struct runtime_frames *frames = calloc(1, sizeof(*frames) + cpu_count * sizeof(struct cpu_frames));

    if (!frames)
        return -ENOMEM;
    frames->finder = finder;
    frames->cpu_count = cpu_count;
    *out = frames;
    return 0;
}

void runtime_frames_free(struct runtime_frames *frames)
{
    for (uint32_t cpu = 0; frames && cpu < frames->cpu_count; cpu++)
        for (int i = 0; i < FRAMES_A_CPU; i++)
            free(frames->cpus[cpu].found[i].positions);
    free(frames);
}

void runtime_frames_take(struct runtime_frames *frames, const struct runtime_frames_record *record,
                         size_t size, uint32_t cpu)
{
    struct found_frames *found =
        &frames->cpus[cpu].found[record->head.flags & RUNTIME_FRAMES_OF_CALL ? 1 : 0];

    found->positions = found->positions ?: malloc(RECORD_MAX_RUNTIME_FRAMES * sizeof(*found->positions));
    found->head = record->head;
    found->count = found->positions ? (size - sizeof(*record)) / sizeof(*found->positions) : 0;
    if (found->count)
        memcpy(found->positions, record + 1, found->count * sizeof(*found->positions));
    found->id = record->id;
}

void runtime_frames_forget_rows(struct runtime_frames *frames)
{
    for (size_t i = 0; i < ARRAY_SIZE(frames->known); i++)
        if (frames->known[i].frame) /* Pages that were never used stay untouched. */
            frames->known[i].frame = 0;
}

const struct found_frames *runtime_frames_for(const struct runtime_frames *frames, uint64_t id, uint32_t cpu)
{
    for (int i = 0; id && i < FRAMES_A_CPU; i++) {
        const struct found_frames *found = &frames->cpus[cpu].found[i];

        if (found->id == id && found->count)
            return found;
    }
    return NULL;
}

/* The lowest, which is the program itself if that has one: the loader prefers its symbols too. */
static struct interpreter *interpreter_of(struct runtime_frames *frames, const struct process *process)
{
    struct interpreter *known = &frames->interpreters[process->space.code_version % KNOWN_INTERPRETERS];

    if (known->code_version == process->space.code_version)
        return known;
    RANGES_FOREACH (&process->space.pieces, const struct piece, piece) {
        const struct runtime_build *build = piece->file ? file_runtime(piece->file) : NULL;

        if (!build || build->kind != OBJECT_PYTHON || !(piece->flags & MAPPING_EXEC))
            continue;
        *known = (struct interpreter){.code_version = process->space.code_version,
                                      .runtime = runtime_of_kind(build->kind),
                                      .version = build->version};
        for (int i = 0; i < RUNTIME_LOOP_PARTS; i++) {
            uint64_t start = piece->file_origin + build->loop[i].offset;

            known->loop[i] = (struct range){start, start + build->loop[i].size};
        }
        return known;
    }
    return NULL;
}

void runtime_frames_missed(struct runtime_frames *frames, const struct process *process)
{
    struct interpreter *interpreter = interpreter_of(frames, process);

    if (!interpreter || !interpreter->version || interpreter->was_announced)
        return;
    interpreter->was_announced = true;
    capture_add_python_program(frames->finder->capture, process_rows_process(process->rows)->binary,
                               interpreter->version);
}

static uint32_t frame_at(struct runtime_frames *frames, const struct runtime *runtime,
                         const struct runtime_position *position)
{
    uint64_t hash = (position->code + position->offset) * GOLDEN_RATIO;
    struct known_position *known = &frames->known[hash >> (64 - KNOWN_POSITION_BITS)];

    if (known->frame && known->code == position->code && known->offset == position->offset)
        return known->frame;

    struct profile *profile = live_rows(frames->finder->live);
    struct frame_row row = {.place = files_runtime_place(frames->finder->files, runtime, position, 1)};
    uint32_t frame = profile_put_frame(profile, &row);
    if (profile_place(profile, row.place)->offset)
        *known = (struct known_position){position->code, position->offset, frame};
    return frame;
}

static bool is_in_loop(const struct interpreter *interpreter, const struct native_frame *frame)
{
    for (int i = 0; i < RUNTIME_LOOP_PARTS; i++)
        if (frame->address >= interpreter->loop[i].start && frame->address < interpreter->loop[i].end)
            return true;
    return false;
}

/* The first native frame from `from` on that is this call, or `count`. */
static size_t find_call(const struct interpreter *interpreter, uint32_t call,
                        const struct native_frame *native, size_t from, size_t count)
{
    for (size_t i = from; call && i < count; i++) {
        uint64_t size = i + 1 < count ? native[i + 1].sp - native[i].sp : 0;

        if (call == RUNTIME_CALL_UNPLACED
                ? is_in_loop(interpreter, &native[i])
                : size < LARGEST_NATIVE_FRAME && (uint32_t)(call - native[i].sp) < size)
            return i;
    }
    return count;
}

/* A call may fault before it has made its frame the current one. Only counting the calls shows that. */
static bool innermost_call_has_no_frame(const struct interpreter *interpreter,
                                        const struct found_frames *found, const struct native_frame *native,
                                        size_t count)
{
    size_t calls = 0;

    if (!is_in_loop(interpreter, &native[0]) || found->head.flags & RUNTIME_FRAMES_CUT)
        return false;
    for (size_t i = 0; i < count; i++)
        calls += is_in_loop(interpreter, &native[i]);
    return calls > found->count;
}

static void add_frame(struct frame_list *list, uint32_t frame)
{
    list->complete &= list->count < list->capacity;
    if (list->count < list->capacity)
        list->frames[list->count++] = frame;
}

bool runtime_frames_merge(struct runtime_frames *frames, const struct process *process,
                          const struct found_frames *found, const struct native_frame *native, size_t count,
                          struct frame_list *out)
{
    const struct interpreter *interpreter = interpreter_of(frames, process);

    if (!interpreter || !interpreter->runtime || interpreter->version != found->head.detail)
        return false;
    size_t added = 1, searched = innermost_call_has_no_frame(interpreter, found, native, count);

    out->count = 0;
    add_frame(out, native[0].frame);
    for (size_t first = 0, last = 0; first < found->count; first = ++last) {
        while (last + 1 < found->count && !found->positions[last].call)
            last++;
        size_t call = find_call(interpreter, found->positions[last].call, native, searched, count);

        /* Without its call, a frame goes at the end of a stack that broke off, and else next in line. */
        for (size_t end = call < count || !out->complete ? call : added; added < end; added++)
            add_frame(out, native[added].frame);
        if (call < count)
            added = call + 1;
        if (call < count || !out->complete)
            searched = added;
        for (size_t i = first; i <= last; i++)
            add_frame(out, frame_at(frames, interpreter->runtime, &found->positions[i]));
    }
    if (found->head.flags & RUNTIME_FRAMES_CUT)
        out->complete = false;
    for (; added < count && !(found->head.flags & RUNTIME_FRAMES_CUT); added++)
        add_frame(out, native[added].frame);
    return true;
}
