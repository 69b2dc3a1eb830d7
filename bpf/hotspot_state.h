/* What the programs know about each HotSpot JVM, and what they have told the daemon about its code. */
#pragma once

#include "runtime_code.h"
#include "runtimes/hotspot_records.h"
#include "scratch.h"

#define JVM_SENT_BITS 15
#define JVM_HEADER_SIZE 512    /* at least that of a compiled method */
#define JVM_LOOK_BACK_SIZE 320 /* from an object's last store to the start of its allocation */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, HOTSPOT_MAX_JVMS);
    __type(key, __u32);
    __type(value, struct hotspot_jvm);
} jvms SEC(".maps");

struct jvm_sent {
    __u64 hash; /* of an id, and of what was at its address */
    __u64 time;
};

/* A collision only makes a record go again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << JVM_SENT_BITS);
    __type(key, __u32);
    __type(value, struct jvm_sent);
} jvms_sent SEC(".maps");

/* The state of the loops is here and not on the stack, where the verifier would follow each of its values. */
struct jvm_work {
    struct record head;
    __u64 interpreter, interpreter_size;
    __u64 collections;
    __u64 generation;
    __u64 word_address, stack_end;
    __u64 first_page; /* the shadow page of an address, plus that address's page number */
    __u64 frame[3];
    __u64 pc, blob, stamp;
    bool is_compiled;
    bool is_at_block;
    bool ring_is_full;
    bool has_gaps; /* some of the code's methods could not be read */

    struct hotspot_code_heap heap;
    __u64 segment_entry;
    __u64 code_begin;
    __u64 pcs, scopes, metadata;
    __u64 low, high; /* of the search among the pcs */
    __s64 wanted_offset;
    __u64 slow_path;
    __u64 cursor, next_scope, level_count, first_level;

    __u8 header[JVM_HEADER_SIZE + sizeof(__u64)];
    __u8 code_before[JVM_HEADER_SIZE + 2 * sizeof(__u64)];
    /* Three records. */
    struct runtime_code_record code_head;
    struct hotspot_code code;
    struct hotspot_level levels[2 * HOTSPOT_MAX_LEVELS];
    struct runtime_code_record bytecode_head;
    struct hotspot_bytecode bytecode;
    struct runtime_code_record method_head;
    struct hotspot_method method;
    __u8 method_parts[HOTSPOT_MAX_METHOD_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOT_CALL + 1);
    __type(key, __u32);
    __type(value, struct jvm_work);
} jvm_works SEC(".maps");

/* What a loop's steps get. */
struct jvm_loop {
    struct hotspot_jvm *jvm;
    struct jvm_work *work;
};

#define JVM_ENTRY(name) (jvm->entries[HOTSPOT_##name])

/* 0 where nothing is mapped, so a broken chain of pointers ends in 0. */
static __always_inline __u64 jvm_number_at(__u64 address, __u64 size)
{
    __u64 number = 0;

    bpf_probe_read_user(&number, size, (void *)address);
    return number;
}

#define JVM_FIELD(type, object, name) ((type)jvm_number_at((object) + JVM_ENTRY(name), sizeof(type)))
#define JVM_STATIC(name) JVM_FIELD(__u64, 0, name)

static __always_inline struct jvm_sent *jvm_sent_slot(__u64 id)
{
    return bpf_map_lookup_elem(&jvms_sent, &(__u32){id >> (64 - JVM_SENT_BITS)});
}

static __always_inline struct jvm_sent jvm_sent_now(const struct jvm_work *work, __u64 id, __u64 stamp)
{
    return (struct jvm_sent){mix_into(id + work->generation, stamp), work->head.time};
}

/* The daemon reads records by their time, so one that another CPU sent after ours began is too late. */
static __always_inline bool jvm_was_sent(const struct jvm_sent *sent, struct jvm_sent now)
{
    return sent->hash == now.hash && sent->time <= now.time;
}

/* `size` is that of what follows the record. */
static __always_inline bool jvm_send(struct jvm_work *work, struct runtime_code_record *record, __u64 size)
{
    struct ring ring;

    record->head = work->head;
    if (ring_open(&ring) && ring_has_room_for_detail(&ring, size) &&
        ring_send(&ring, record, sizeof(*record) + size))
        return true;
    work->ring_is_full = true;
    return false;
}

static long jvm_entry_step(__u64 index, struct jvm_loop *loop)
{
    struct hotspot_jvm *jvm = loop->jvm;

    OPAQUE(index);
    if (index < HOTSPOT_ENTRY_COUNT && jvm->build.cells[index])
        jvm->entries[index] = jvm_number_at(jvm->base + jvm->build.cells[index], sizeof(__u64));
    return 0;
}

static long jvm_heap_step(__u64 index, struct jvm_loop *loop)
{
    struct hotspot_jvm *jvm = loop->jvm;
    __u64 list = JVM_STATIC(CODE_HEAPS);

    OPAQUE(index);
    if (index >= HOTSPOT_MAX_CODE_HEAPS || index >= JVM_FIELD(__u32, list, ARRAY_LENGTH))
        return 1;
    __u64 heap = jvm_number_at(JVM_FIELD(__u64, list, ARRAY_DATA) + index * sizeof(__u64), sizeof(__u64));
    struct hotspot_code_heap *out = &jvm->heaps[index];
    out->start = JVM_FIELD(__u64, heap + JVM_ENTRY(HEAP_MEMORY), SPACE_LOW);
    out->size = JVM_FIELD(__u64, heap + JVM_ENTRY(HEAP_MEMORY), SPACE_HIGH) - out->start;
    out->segment_map = JVM_FIELD(__u64, heap + JVM_ENTRY(HEAP_SEGMENT_MAP), SPACE_LOW);
    out->segment_shift = JVM_FIELD(__u32, heap, HEAP_SEGMENT_SHIFT);
    return 0;
}

/* False until the JVM has its interpreter. By then its tables are complete, and its heaps exist. */
__noinline int jvm_find_layout(struct hotspot_jvm *jvm)
{
    struct jvm_loop loop = {.jvm = jvm};

    if (!jvm)
        return false;
    __u64 interpreter = jvm_number_at(jvm->base + jvm->build.cells[HOTSPOT_INTERPRETER_CODE], sizeof(__u64));
    if (!jvm_number_at(interpreter, sizeof(__u64)))
        return false;
    bpf_loop(HOTSPOT_ENTRY_COUNT, jvm_entry_step, &loop, 0);
    bpf_loop(HOTSPOT_MAX_CODE_HEAPS, jvm_heap_step, &loop, 0);
    jvm->interpreter_queue = JVM_STATIC(INTERPRETER_CODE);
    jvm->collections = JVM_STATIC(JAVA_HEAP) + JVM_ENTRY(JAVA_HEAP_COLLECTIONS);
    jvm->code_start = JVM_STATIC(CODE_LOW);
    KEEP_ORDER();
    jvm->code_size = JVM_STATIC(CODE_HIGH) - jvm->code_start;
    return true;
}
