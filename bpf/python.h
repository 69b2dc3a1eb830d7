/*
 * Sends the current thread's Python frames, which are not on its native stack. The thread's state is found
 * among its own thread-specific values, so it does not matter who holds the GIL.
 */
#pragma once

#include "python_code_objects.h"
#include "python_version.h"

#define THREAD_KEYS 32  /* the first ones, which the interpreter's is among */
#define STEPS_A_FRAME 3 /* at most, if its code is new */
#define FRAMES_A_STEP 8
#define GLIBC_KEY_SIZE 16
#define THREAD_BLOCK_SIZE 4096 /* pthread_self() is the thread pointer, or at most this far below it */

struct python_walk {
    struct python_reader reader;
    __u64 frame, c_frame;
    __u64 key, musl_keys; /* addresses of thread-specific values */
    __u64 hash;           /* of the positions */
    __u64 sent_hash;
    __u64 count;
    __u64 last_count, code_generation; /* of the last walk */
    bool needs_code, has_failed;
    struct runtime_frames_record record;
    struct runtime_position positions[RECORD_MAX_RUNTIME_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOT_CALL + 1);
    __type(key, __u32);
    __type(value, struct python_walk);
} python_walks SEC(".maps");

/* True if the value at `key` is this thread's state, and that has a frame. */
__noinline int python_start_at(struct python_walk *walk, __u64 key)
{
    if (!walk)
        return false;
    struct user_view *view = &walk->reader.view;
    const struct python_layout *layout = &walk->reader.layout;
    __u64 state = view_read_word(view, key);

    walk->key = key;
    if (!state)
        return false;
    struct shown shown = view_open_slowly(view, state, layout->thread.thread_id + sizeof(__u64));
    if (!shown.place ||
        thread_pointer(bpf_get_current_task_btf()) - shown_word(shown, layout->thread.thread_id) >=
            THREAD_BLOCK_SIZE)
        return false;
    walk->c_frame = layout->thread.c_frame ? shown_word(shown, layout->thread.c_frame) : 0;
    walk->frame = layout->thread.frame ? shown_word(shown, layout->thread.frame)
                                       : view_read_word(view, walk->c_frame + layout->c_frame.frame);
    return walk->frame != 0;
}

static long python_key_step(__u32 index, struct python_walk **walk)
{
    __u64 glibc_key = glibc_thread_keys(bpf_get_current_task_btf()) + (__u64)index * GLIBC_KEY_SIZE;
    __u64 musl_keys = (*walk)->musl_keys;

    return STOP_LOOP_IF(python_start_at(*walk, glibc_key + sizeof(__u64)) ||
                        (musl_keys && python_start_at(*walk, musl_keys + index * sizeof(__u64))));
}

static __always_inline void python_end_call(struct python_walk *walk, __u64 address)
{
    __u64 last = walk->count - 1;

    walk->hash = mix_into(walk->hash, address);
    OPAQUE(last);
    if (last < RECORD_MAX_RUNTIME_FRAMES && !walk->positions[last].call)
        walk->positions[last].call = (__u32)address ?: RUNTIME_CALL_UNPLACED;
}

/* False for a frame that is still being set up, or that the interpreter made for its own use. */
static __always_inline bool python_frame_offset(const struct python_reader *reader, __u64 instruction,
                                                __u8 owner, __u32 *offset)
{
    if (reader->version <= 10) {
        *offset = (__s32)instruction < 0 ? PYTHON_NOT_STARTED : (__u32)instruction << (reader->version == 10);
        return true;
    }
    __s64 bytes = instruction - reader->code - reader->layout.code.size;

    *offset = bytes < 0 ? PYTHON_NOT_STARTED : bytes;
    return owner == PYTHON_OWNED_BY_GENERATOR || bytes >= 2 * (__s64)reader->first_traceable;
}

/* Two bytes, which lie within one field of four. */
static __always_inline __u16 python_frame_marks(struct shown frame, __u8 offset)
{
    return shown_field(frame, offset & -sizeof(__u32)) >> offset % sizeof(__u32) * 8;
}

/* Whether the last walk had the code in hand at this depth. That is quicker to see than that it was sent. */
static __always_inline bool python_was_here(const struct python_walk *walk)
{
    return walk->count < walk->last_count &&
           walk->positions[walk->count % RECORD_MAX_RUNTIME_FRAMES].code == walk->reader.id;
}

/* False after the last frame, or if this one `needs_code` first. */
static __always_inline bool python_take_frame(struct python_walk *walk, bool is_direct)
{
    struct python_reader *reader = &walk->reader;
    const struct python_layout *layout = &reader->layout;
    struct user_view *view = &reader->view;
    struct shown shown = view_open(view, walk->frame, layout->frame.size, is_direct);

    if (!shown.place || walk->count >= RECORD_MAX_RUNTIME_FRAMES)
        return false;
    __u64 frame = walk->frame, previous = shown_word(shown, layout->frame.previous);
    __u64 code = shown_word(shown, layout->frame.code) & ~PYTHON_POINTER_TAGS;
    __u64 instruction = shown_word(shown, layout->frame.instruction);
    __u16 marks = layout->frame.owner ? python_frame_marks(shown, layout->frame.owner - 1) : 0;
    __u8 owner = marks >> 8;
    bool ends_call = reader->version <= 10 || (reader->version == 11 && (__u8)marks);

    if (reader->version >= 12 && owner >= PYTHON_OWNED_BY_C_STACK) {
        python_end_call(walk, frame);
        return (walk->frame = previous) != 0;
    }
    if (code != reader->code) {
        reader->frame = frame;
        if (!python_identify_code(reader, code, layout->function.version ? shown_word(shown, 0) : 0,
                                  is_direct))
            return false;
        walk->needs_code = !python_was_here(walk) && !code_was_sent(reader->id);
        if (walk->needs_code)
            return false;
    }

    __u32 offset = 0;
    __u64 index = walk->count;
    OPAQUE(index);
    if (index < RECORD_MAX_RUNTIME_FRAMES && python_frame_offset(reader, instruction, owner, &offset)) {
        walk->positions[index] = (struct runtime_position){reader->id, offset, 0};
        walk->hash = mix_into(walk->hash + offset, reader->id);
        walk->count++;
    }
    if (ends_call) {
        python_end_call(walk, walk->c_frame);
        if (walk->c_frame)
            walk->c_frame = view_word_at(view, walk->c_frame + layout->c_frame.previous, is_direct);
    }
    return (walk->frame = previous) != 0;
}

__noinline int python_step(struct python_walk *walk)
{
    return walk && (settings.direct_reads ? python_take_frame(walk, true) : python_take_frame(walk, false));
}

/* Takes a few frames, since a step of bpf_loop() is a call too. False once there is no more to do. */
static __always_inline bool python_take_frames(struct python_walk *walk)
{
#pragma nounroll
    for (int i = 0; i < FRAMES_A_STEP; i++)
        if (!python_step(walk))
            return walk->needs_code;
    return true;
}

static long python_frame_step(__u32 index __attribute__((unused)), struct python_walk **walk)
{
    /* Sending the code from here, and not from python_step(), leaves room on the BPF stack. */
    if (!(*walk)->needs_code)
        return STOP_LOOP_IF(!python_take_frames(*walk));
    (*walk)->needs_code = false;
    (*walk)->has_failed = !python_send_code(&(*walk)->reader);
    return STOP_LOOP_IF((*walk)->has_failed);
}

static __always_inline bool python_find_first_frame(struct python_walk *walk, struct thread *thread)
{
    walk->frame = 0;
    if (thread->python.key && python_start_at(walk, thread->python.key))
        return true;
    walk->musl_keys = view_read_word(&walk->reader.view, musl_thread_keys(bpf_get_current_task_btf()));
    bpf_loop(THREAD_KEYS, python_key_step, &walk, 0);
    if (walk->frame)
        thread->python.key = walk->key;
    return walk->frame != 0;
}

static __always_inline __u64 python_object_size(struct user_view *view, __u64 object)
{
    return view_read_word(view, view_read_word(view, object + PYTHON_TYPE_OFFSET) + PYTHON_TYPE_SIZE_OFFSET);
}

/* Whether the first frame bears out the version that is being tried. No two have objects of the same sizes.
 */
__noinline int python_version_fits(struct python_walk *walk, struct thread *thread)
{
    if (!walk || !thread)
        return false;
    struct user_view *view = &walk->reader.view;
    const struct python_layout *layout = &walk->reader.layout;
    __u64 code = view_read_word(view, walk->frame + layout->frame.code) & ~PYTHON_POINTER_TAGS;

    if (python_object_size(view, code) != layout->code.size ||
        (layout->frame.object_size && python_object_size(view, walk->frame) != layout->frame.object_size))
        return false;
    python_keep_version(thread, walk->reader.version);
    return true;
}

/* Leaves `walk->count` frames in `walk->positions`. */
static __always_inline void python_walk_frames(struct python_walk *walk, struct thread *thread,
                                               const struct stack_segment *stack,
                                               const struct shared_state *state)
{
    struct python_reader *reader = &walk->reader;

    reader->code = reader->hashed_file = 0;
    reader->search.at = stack->low;
    reader->search.end = stack->low + stack->size;
    reader->search.words_left = PYTHON_SEARCHED_WORDS;
    walk->last_count = walk->code_generation == state->code_generation ? walk->count : 0;
    walk->code_generation = state->code_generation;
    walk->count = walk->hash = 0;
    walk->needs_code = walk->has_failed = false;
    view_begin(&reader->view, state);
    if (python_find_first_frame(walk, thread) &&
        (thread->python.version != PYTHON_UNTOLD || python_version_fits(walk, thread)))
        bpf_loop(STEPS_A_FRAME * RECORD_MAX_RUNTIME_FRAMES, python_frame_step, &walk, 0);
    walk->hash += walk->frame;
}

/* False if the ring had no room. */
static __always_inline bool python_send_result(struct python_walk *walk, struct thread *thread, __u32 slot)
{
    __u64 count = walk->count;
    struct ring ring;

    OPAQUE(count);
    if (count > RECORD_MAX_RUNTIME_FRAMES || !ring_open(&ring))
        return false;
    __u64 size = sizeof(walk->record) + count * sizeof(struct runtime_position);
    walk->record = (struct runtime_frames_record){walk->reader.head, walk->hash};
    walk->record.head.flags =
        (walk->frame ? RUNTIME_FRAMES_CUT : 0) | (slot == SLOT_CALL ? RUNTIME_FRAMES_OF_CALL : 0);
    if (!ring_has_room_for_detail(&ring, size) || !ring_send(&ring, &walk->record, size))
        return false;
    thread->new_stack_bytes += size;
    walk->sent_hash = walk->hash;
    return true;
}

/* Follows send_user_stack(), in the same slot. False if the ring had no room. */
__noinline int send_python_frames(struct user_stack *stack, struct thread *thread, __u64 now, __u32 slot)
{
    __u32 version = thread ? python_version_of(thread) : 0;
    __u32 index = (thread && version == PYTHON_UNTOLD ? python_next_try(thread) : version) - PYTHON_OLDEST;

    OPAQUE(index);
    if (!stack || !thread || index > PYTHON_NEWEST - PYTHON_OLDEST)
        return true;
    struct python_walk *walk = bpf_map_lookup_elem(&python_walks, &slot);
    const struct shared_state *state = shared_state();
    if (!walk || !state)
        return true;

    struct python_reader *reader = &walk->reader;
    struct task_struct *task = bpf_get_current_task_btf();
    reader->layout = python_layouts[index];
    reader->version = index + PYTHON_OLDEST;
    reader->head = (struct record){RECORD_RUNTIME_FRAMES, reader->version, 0, task->pid, now};
    reader->slot = slot;
    reader->seed = code_id_seed(state);
    reader->sent_bytes = 0;

    python_walk_frames(walk, thread, &stack->segments[0], state);
    if (walk->has_failed || !walk->count)
        return !walk->has_failed;
    /* For the budget: the walk takes about as long as a long stack's copy. */
    thread->stack_bytes += SHORT_STACK_BYTES;
    thread->new_stack_bytes += reader->sent_bytes;
    stack->runtime_frames = walk->hash;
    return walk->hash == walk->sent_hash || python_send_result(walk, thread, slot);
}

/* A stack without its Python frames would be put down to the interpreter, so it is dropped. */
static __always_inline void add_python_frames(struct user_stack *stack, struct thread *thread, __u64 now,
                                              __u32 slot)
{
    if (stack->ip && python_may_run(thread) && !send_python_frames(stack, thread, now, slot))
        stack->ip = 0;
}
