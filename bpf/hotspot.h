/*
 * Java's frames are on the thread's ordinary stack, so the daemon unwinds them from its copy. What it needs
 * for that is in the JVM's memory, which may be reused or gone by then. So each word of the stack that points
 * into the code cache is described now, unless the daemon knows it as it is. A word that is no return address
 * only costs a record.
 */
#pragma once

#include "hotspot_scopes.h"
#include "stacks.h"

#define JVM_MAX_SEGMENT_HOPS 256
#define JVM_STUB_HEADER_SIZE 112
#define JVM_WORDS_A_STEP 32
#define JVM_FREE_SEGMENT 0xff
#define JVM_MAX_ARGUMENT_BYTES (1 << 19) /* a method has up to 65,535 locals */
#define JVM_POPPED_BYTES 32              /* a method handle's linker drops arguments on the way to a method */

/* A field of the code's header, of which `work` has a copy. */
#define JVM_HEADER(type, name) (*(const type *)&work->header[JVM_ENTRY(name) & (JVM_HEADER_SIZE - 1)])

/* A byte for each segment of a heap says how far back to go, and is 0 at the start of a block. */
static long jvm_segment_step(__u64 index __attribute__((unused)), struct jvm_loop *loop)
{
    __u8 hop = JVM_FREE_SEGMENT;

    if (bpf_probe_read_user(&hop, sizeof(hop), (void *)loop->work->segment_entry) < 0 ||
        hop == JVM_FREE_SEGMENT)
        return 1;
    loop->work->segment_entry -= hop;
    loop->work->is_at_block = !hop;
    return STOP_LOOP_IF(!hop);
}

/* The piece of code that holds `pc`, with its header copied; or 0. */
__noinline __u64 jvm_find_blob(struct hotspot_jvm *jvm, struct jvm_work *work, __u64 pc)
{
    struct jvm_loop loop = {.work = work};

    if (!jvm || !work)
        return 0;
    const struct hotspot_code_heap *heap = jvm->heaps;
    for (int i = 1; i < HOTSPOT_MAX_CODE_HEAPS && pc - heap->start >= heap->size; i++)
        heap++;
    work->heap = *heap;
    KEEP_ORDER();
    if (pc - work->heap.start >= work->heap.size)
        return 0;
    work->segment_entry = work->heap.segment_map + ((pc - work->heap.start) >> work->heap.segment_shift);
    work->is_at_block = false;
    bpf_loop(JVM_MAX_SEGMENT_HOPS, jvm_segment_step, &loop, 0);

    __u64 blob = work->heap.start + JVM_ENTRY(BLOCK_SIZE) +
                 ((work->segment_entry - work->heap.segment_map) << work->heap.segment_shift);
    if (!work->is_at_block)
        return 0;
    /* A small stub may be the last thing on its page. */
    if (bpf_probe_read_user(work->header, JVM_HEADER_SIZE, (void *)blob) < 0)
        bpf_probe_read_user(work->header, JVM_STUB_HEADER_SIZE, (void *)blob);
    return blob;
}

/* Java 25 keeps a compiled method's lists outside the code cache. Returns the number of its pcs. */
__noinline __u64 jvm_locate_lists(const struct hotspot_jvm *jvm, struct jvm_work *work, __u64 blob)
{
    if (!jvm || !work)
        return 0;
    if (jvm->build.release >= 25) {
        __u64 lists = JVM_HEADER(__u64, NMETHOD_IMMUTABLE_DATA);

        work->code_begin = blob + JVM_HEADER(__u32, BLOB_CODE_OFFSET);
        work->pcs = lists + JVM_HEADER(__u32, NMETHOD_PCS);
        work->scopes = lists + JVM_HEADER(__u32, NMETHOD_PCS_END);
        work->metadata = JVM_HEADER(__u64, BLOB_MUTABLE_DATA) + JVM_HEADER(__u32, BLOB_RELOCATION_SIZE);
    } else {
        work->code_begin = JVM_HEADER(__u64, BLOB_CODE_BEGIN);
        work->pcs = blob + JVM_HEADER(__u32, NMETHOD_PCS);
        work->scopes = JVM_HEADER(__u64, NMETHOD_SCOPES_BEGIN);
        work->metadata = blob + JVM_HEADER(__u32, NMETHOD_METADATA);
    }
    work->code.original_pc_offset = JVM_HEADER(__u32, NMETHOD_ORIGINAL_PC);
    if (work->pc - blob >= JVM_HEADER(__u32, NMETHOD_STUBS))
        work->code.kind = HOTSPOT_HANDLER;
    else if ((__s64)(work->pc - work->code_begin) < JVM_HEADER(__s16, BLOB_FRAME_COMPLETE))
        work->code.kind = HOTSPOT_PROLOGUE;
    else
        work->code.kind = HOTSPOT_COMPILED;
    return (JVM_HEADER(__u32, NMETHOD_PCS_END) - JVM_HEADER(__u32, NMETHOD_PCS)) / JVM_ENTRY(PC_SIZE);
}

static long jvm_level_step(__u64 index, struct jvm_loop *loop)
{
    OPAQUE(index);
    jvm_describe_method(loop->jvm, loop->work,
                        loop->work->levels[index & (2 * HOTSPOT_MAX_LEVELS - 1)].method);
    return 0;
}

/* Sends the methods of its levels. Returns the size of those levels. */
static __always_inline __u64 jvm_describe_compiled(struct jvm_loop *loop, __u64 blob)
{
    struct hotspot_jvm *jvm = loop->jvm;
    struct jvm_work *work = loop->work;
    __u64 pc_count = jvm_locate_lists(jvm, work, blob);

    /* The wrapper of a native method has no pcs. */
    if (work->code.kind != HOTSPOT_COMPILED || pc_count < 2 || !jvm_find_levels(jvm, work, pc_count)) {
        work->levels[0] = (struct hotspot_level){JVM_HEADER(__u64, NMETHOD_METHOD), HOTSPOT_NO_BYTECODE};
        work->code.level_counts[0] = 1;
        work->code.level_counts[1] = 0;
    }
    KEEP_ORDER();
    __u64 count = work->code.level_counts[0] + work->code.level_counts[1];
    bpf_loop(count, jvm_level_step, loop, 0);
    return count * sizeof(struct hotspot_level);
}

/* Returns the size of its name. */
__noinline __u64 jvm_describe_stub(const struct hotspot_jvm *jvm, struct jvm_work *work)
{
    if (!jvm || !work)
        return 0;
    work->code.kind = work->pc == JVM_STATIC(CALL_STUB_RETURN) ? HOTSPOT_CALL_STUB : HOTSPOT_STUB;
    long size =
        bpf_probe_read_user_str(work->levels, HOTSPOT_STUB_NAME_SIZE, (void *)JVM_HEADER(__u64, BLOB_NAME));
    return MAX(size, 0);
}

/* What tells the code at `blob` from other code that was there. 0 while it is being written. */
__noinline __u64 jvm_stamp_of(const struct hotspot_jvm *jvm, struct jvm_work *work, __u64 blob)
{
    if (!jvm || !work || !blob)
        return 0;
    work->is_compiled = JVM_HEADER(__u16, BLOB_HEADER_SIZE) == JVM_ENTRY(NMETHOD_SIZE);
    if (!work->is_compiled)
        return mix_into(mix_into(blob, JVM_HEADER(__u64, BLOB_NAME)), JVM_HEADER(__u32, BLOB_FRAME_WORDS));
    return JVM_HEADER(__s8, NMETHOD_STATE) < 0 ? 0 : mix_into(blob, JVM_HEADER(__u32, NMETHOD_ID));
}

/* Sends a record for an address in the code cache, unless the daemon has it. */
__noinline int jvm_describe_code(struct hotspot_jvm *jvm, struct jvm_work *work, __u64 pc)
{
    struct jvm_loop loop = {jvm, work};

    if (!jvm || !work)
        return 0;
    work->blob = pc - work->interpreter < work->interpreter_size ? 0 : jvm_find_blob(jvm, work, pc);
    work->stamp = pc - work->interpreter < work->interpreter_size ?: jvm_stamp_of(jvm, work, work->blob);
    KEEP_ORDER();
    work->code_head.id = hotspot_item_id(jvm->seed, HOTSPOT_CODE, pc);
    struct jvm_sent *sent = jvm_sent_slot(work->code_head.id);
    if (!work->stamp || !sent || jvm_was_sent(sent, jvm_sent_now(work, work->code_head.id, work->stamp)))
        return 0;

    __u64 size = 0;
    work->pc = pc;
    work->code = (struct hotspot_code){.kind = HOTSPOT_INTERPRETER};
    work->has_gaps = false;
    if (work->blob) {
        work->code.frame_size = MAX(JVM_HEADER(__s32, BLOB_FRAME_WORDS), 0) * sizeof(__u64);
        size = work->is_compiled ? jvm_describe_compiled(&loop, work->blob) : jvm_describe_stub(jvm, work);
    }
    OPAQUE(size);
    if (size <= sizeof(work->levels) && !work->ring_is_full &&
        jvm_send(work, &work->code_head, sizeof(work->code) + size) && !work->has_gaps)
        *sent = jvm_sent_now(work, work->code_head.id, work->stamp);
    return 0;
}

/* Moves past the stack's next word that points into the code cache, and returns it; or moves a step. */
__noinline __u64 jvm_next_code_word(const struct hotspot_jvm *jvm, struct jvm_work *work)
{
    if (!jvm || !work)
        return 0;
    __u64 address = work->word_address, start = jvm->code_start, size = jvm->code_size;
    const struct shadow_page *page =
        bpf_map_lookup_elem(&shadows, &(__u32){work->first_page - (address >> SHADOW_PAGE_SHIFT)});

    for (int i = 0; page && i < JVM_WORDS_A_STEP; i++) {
        OPAQUE(address);
        __u64 word = *(const __u64 *)((const void *)page + (address & (SHADOW_PAGE_SIZE - sizeof(word))));

        work->word_address = address += sizeof(word);
        if (word - start < size)
            return word;
        if (address % (JVM_WORDS_A_STEP * sizeof(word)) == 0)
            break;
    }
    return 0;
}

/* Under its return address, an interpreted frame has the frame pointer, its caller's stack pointer, one more
 * word, and its method. */
static __always_inline void jvm_describe_interpreted(const struct jvm_loop *loop)
{
    struct jvm_work *work = loop->work;
    __u64 above = work->word_address;

    bpf_probe_read_user(work->frame, sizeof(work->frame), (void *)(above - 5 * sizeof(__u64)));
    if (work->frame[2] + JVM_POPPED_BYTES - above <= JVM_MAX_ARGUMENT_BYTES && work->frame[0] >= PAGE_SIZE &&
        work->frame[0] % sizeof(__u64) == 0)
        jvm_describe_method(loop->jvm, work, work->frame[0]);
}

static long jvm_stack_step(__u64 index __attribute__((unused)), struct jvm_loop *loop)
{
    struct jvm_work *work = loop->work;
    __u64 pc = jvm_next_code_word(loop->jvm, work);

    if (pc && work->word_address <= work->stack_end) {
        jvm_describe_code(loop->jvm, work, pc);
        jvm_describe_interpreted(loop);
    }
    return STOP_LOOP_IF(work->word_address >= work->stack_end || work->ring_is_full);
}

/* Describes `ip`, and all in `segment` if there is one. False if the ring had no room. */
__noinline int jvm_describe(const struct stack_segment *segment, __u64 ip, __u64 now, __u32 slot)
{
    struct hotspot_jvm *jvm = bpf_map_lookup_elem(&jvms, &(__u32){bpf_get_current_pid_tgid() >> 32});
    struct jvm_work *work = bpf_map_lookup_elem(&jvm_works, &slot);
    const struct shared_state *state = shared_state();
    struct jvm_loop loop = {jvm, work};

    if (!jvm || !work || !state || (!jvm->code_size && !jvm_find_layout(jvm)) ||
        (!segment && ip - jvm->code_start >= jvm->code_size))
        return true;
    work->head = (struct record){RECORD_RUNTIME_CODE, 0, 0, bpf_get_current_pid_tgid(), now};
    work->ring_is_full = false;
    work->generation = state->code_generation;
    work->collections = jvm_number_at(jvm->collections, sizeof(__u32));
    /* The interpreter gives back the room that it did not need. */
    work->interpreter = JVM_FIELD(__u64, jvm->interpreter_queue, QUEUE_BUFFER);
    work->interpreter_size = JVM_FIELD(__u32, jvm->interpreter_queue, QUEUE_LIMIT);
    if (ip - jvm->code_start < jvm->code_size)
        jvm_describe_code(jvm, work, ip);
    if (segment) {
        work->word_address = segment->low;
        work->stack_end = segment->low + segment->size;
        work->first_page = bpf_get_smp_processor_id() * SHADOW_PAGES + segment->low_page +
                           (segment->low >> SHADOW_PAGE_SHIFT);
        bpf_loop(segment->size / sizeof(__u64), jvm_stack_step, &loop, 0);
    }
    return !work->ring_is_full;
}

static __always_inline bool may_be_jvm(const struct task_struct *task)
{
    const struct shared_state *state = shared_state();

    return READS_HOTSPOT && state && state->jvm_mask & HOTSPOT_PID_BIT(task->tgid);
}

/* Without its descriptions a stack could get the names of code that is gone, so it is dropped. */
static __always_inline void describe_java_stack(struct user_stack *stack, const struct task_struct *task,
                                                __u64 now, __u32 slot)
{
    if (may_be_jvm(task) && stack->ip && !jvm_describe(&stack->segments[0], stack->ip, now, slot))
        stack->ip = 0;
}

/* For a fault that gets no stack. */
static __always_inline void describe_java_site(const struct task_struct *task, __u64 ip, __u64 now)
{
    if (may_be_jvm(task))
        jvm_describe(NULL, ip, now, SLOT_FAULT);
}
