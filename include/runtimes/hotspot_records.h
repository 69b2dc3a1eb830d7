/* What the BPF programs need to know about a HotSpot JVM, and what they copy out of one. */
#pragma once

#include "records.h"

/* The frames that we know are x86-64's. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define READS_HOTSPOT 1
#else
#define READS_HOTSPOT 0
#endif

/*
 * HotSpot lists its own structures in tables, which it completes as it is loaded. Each line is one entry: a
 * field's offset, a static field's address, or with no field, a type's size. Where releases name an entry
 * differently, the line gives two names. `releases` are those that must have it.
 */
#define HOTSPOT_ENTRIES(X) \
    X(CODE_HEAPS, ALL, "CodeCache::_heaps") \
    X(CODE_LOW, ALL, "CodeCache::_low_bound") \
    X(CODE_HIGH, ALL, "CodeCache::_high_bound") \
    X(INTERPRETER_CODE, ALL, "AbstractInterpreter::_code") \
    X(CALL_STUB_RETURN, ALL, "StubRoutines::_call_stub_return_address") \
    X(JAVA_HEAP, ALL, "Universe::_collectedHeap") \
    X(JAVA_HEAP_COLLECTIONS, ALL, "CollectedHeap::_total_collections") \
    X(ARRAY_LENGTH, ALL, "GrowableArrayBase::_len") \
    X(ARRAY_DATA, ALL, "GrowableArray<int>::_data") \
    X(QUEUE_BUFFER, ALL, "StubQueue::_stub_buffer") \
    X(QUEUE_LIMIT, ALL, "StubQueue::_buffer_limit") \
    X(HEAP_MEMORY, ALL, "CodeHeap::_memory") \
    X(HEAP_SEGMENT_MAP, ALL, "CodeHeap::_segmap") \
    X(HEAP_SEGMENT_SHIFT, ALL, "CodeHeap::_log2_segment_size") \
    X(SPACE_LOW, ALL, "VirtualSpace::_low_boundary") \
    X(SPACE_HIGH, ALL, "VirtualSpace::_high_boundary") \
    X(BLOCK_SIZE, ALL, "HeapBlock") \
    X(BLOB_NAME, ALL, "CodeBlob::_name") \
    X(BLOB_HEADER_SIZE, ALL, "CodeBlob::_header_size") \
    X(BLOB_FRAME_WORDS, ALL, "CodeBlob::_frame_size") \
    X(BLOB_FRAME_COMPLETE, ALL, "CodeBlob::_frame_complete_offset") \
    X(BLOB_CODE_BEGIN, TO_21, "CodeBlob::_code_begin") \
    X(BLOB_CODE_OFFSET, FROM_25, "CodeBlob::_code_offset") \
    X(BLOB_MUTABLE_DATA, FROM_25, "CodeBlob::_mutable_data") \
    X(BLOB_RELOCATION_SIZE, FROM_25, "CodeBlob::_relocation_size") \
    X(NMETHOD_SIZE, ALL, "nmethod") \
    X(NMETHOD_METHOD, ALL, "nmethod::_method", "CompiledMethod::_method") \
    X(NMETHOD_ID, ALL, "nmethod::_compile_id") \
    X(NMETHOD_STATE, ALL, "nmethod::_state") \
    X(NMETHOD_STUBS, ALL, "nmethod::_stub_offset") \
    X(NMETHOD_ORIGINAL_PC, ALL, "nmethod::_orig_pc_offset") \
    X(NMETHOD_PCS, ALL, "nmethod::_scopes_pcs_offset") \
    X(NMETHOD_PCS_END, ALL, "nmethod::_scopes_data_offset", "nmethod::_dependencies_offset") \
    X(NMETHOD_SCOPES_BEGIN, TO_21, "CompiledMethod::_scopes_data_begin") \
    X(NMETHOD_METADATA, TO_21, "nmethod::_metadata_offset") \
    X(NMETHOD_IMMUTABLE_DATA, FROM_25, "nmethod::_immutable_data") \
    X(PC_SIZE, ALL, "PcDesc") \
    X(PC_OFFSET, ALL, "PcDesc::_pc_offset") \
    X(PC_SCOPE, ALL, "PcDesc::_scope_decode_offset") \
    X(METHOD_BODY, ALL, "Method::_constMethod") \
    X(BODY_SIZE, ALL, "ConstMethod") \
    X(BODY_WORDS, ALL, "ConstMethod::_constMethod_size") \
    X(BODY_POOL, ALL, "ConstMethod::_constants") \
    X(BODY_FLAGS, ALL, "ConstMethod::_flags._flags", "ConstMethod::_flags") \
    X(BODY_BYTECODE_SIZE, ALL, "ConstMethod::_code_size") \
    X(BODY_NAME, ALL, "ConstMethod::_name_index") \
    X(POOL_SIZE, ALL, "ConstantPool") \
    X(POOL_CLASS, ALL, "ConstantPool::_pool_holder") \
    X(POOL_CACHE, ALL, "ConstantPool::_cache") \
    X(CACHE_POOL, ALL, "ConstantPoolCache::_constant_pool") \
    X(POOL_FILE, ALL, "ConstantPool::_source_file_name_index") \
    X(CLASS_NAME, ALL, "Klass::_name") \
    X(SYMBOL_LENGTH, ALL, "Symbol::_length") \
    X(SYMBOL_TEXT, ALL, "Symbol::_body")

enum hotspot_entry {
#define X(name, ...) HOTSPOT_##name,
    HOTSPOT_ENTRIES(X)
#undef X
    HOTSPOT_ENTRY_COUNT
};

/* What a worker reads from a libjvm.so. */
struct hotspot_build {
    __u32 release;                    /* 17, 21 or 25 */
    __u32 cells[HOTSPOT_ENTRY_COUNT]; /* where each entry's value is, from the base; or 0 */
};

/* HotSpot stores numbers as UNSIGNED5: six bits a byte, lowest first. After Java 17, each byte is higher. */
#define HOTSPOT_NUMBER_BIAS(release) ((release) > 17)
#define HOTSPOT_NUMBER_MAX_BYTES 5
#define HOTSPOT_NUMBER_LAST_BYTES 192 /* a byte below this ends a number */

#define HOTSPOT_STUBS_OBJECT "[jvm]"
#define HOTSPOT_MAX_JVMS 4096
#define HOTSPOT_MAX_CODE_HEAPS 4
/* Its bit in `shared_state.jvm_mask`. */
#define HOTSPOT_PID_BIT(pid) (1ULL << ((pid)&63))

struct hotspot_code_heap {
    __u64 start, size;
    __u64 segment_map;
    __u64 segment_shift;
};

/* One JVM, under its PID in the map `jvms`. */
struct hotspot_jvm {
    struct hotspot_build build;
    __u64 base; /* where file offset 0 would be, by the mapping of libjvm.so's code */
    __u64 seed; /* random, so that no other process can have its ids */
    /* The programs find the rest. */
    __u64 code_start, code_size; /* of the code cache */
    __u64 interpreter_queue;
    __u64 collections; /* the address of their count */
    __u64 entries[HOTSPOT_ENTRY_COUNT];
    struct hotspot_code_heap heaps[HOTSPOT_MAX_CODE_HEAPS];
};

/* What a runtime_code_record holds. */
enum hotspot_item {
    HOTSPOT_CODE,     /* a struct hotspot_code, for an address in the code cache */
    HOTSPOT_METHOD,   /* a struct hotspot_method, for the address of a method */
    HOTSPOT_BYTECODE, /* a struct hotspot_bytecode, for the same */
};

static inline __u64 hotspot_item_id(__u64 seed, enum hotspot_item item, __u64 address)
{
    __u64 hash = (seed ^ address ^ (__u64)item << 62) * GOLDEN_RATIO;

    return (hash ^ hash >> 32) * GOLDEN_RATIO;
}

enum hotspot_code_kind {
    HOTSPOT_INTERPRETER,
    HOTSPOT_COMPILED,
    HOTSPOT_PROLOGUE,  /* of a compiled method, whose frame is not built yet */
    HOTSPOT_HANDLER,   /* of a compiled method; a deoptimized frame returns to it */
    HOTSPOT_STUB,      /* the JVM's own code */
    HOTSPOT_CALL_STUB, /* through which native code calls Java */
    HOTSPOT_CODE_KINDS,
};

#define HOTSPOT_MAX_LEVELS 32
#define HOTSPOT_STUB_NAME_SIZE 64
#define HOTSPOT_NO_BYTECODE (-2) /* -1 is a method's entry */

/* A place in a method. */
struct hotspot_level {
    __u64 method;
    __s64 bytecode_index;
};

/*
 * One address in the code cache. It comes before the first stack or run that has the address, and again once
 * other code is there. A stub's name or the levels follow.
 *
 * The levels are the methods that are running, innermost first. The JVM notes them only at calls and
 * safepoints. For an address between those, the levels of the one before it are followed by those of the one
 * after it.
 */
struct hotspot_code {
    __u32 frame_size;         /* in bytes, with the return address; 0 if the frame pointer leads on */
    __u32 original_pc_offset; /* where a deoptimized frame keeps its real return address */
    __u32 kind;               /* enum hotspot_code_kind */
    __u16 level_counts[2];
};

enum hotspot_method_part {
    HOTSPOT_CLASS_TEXT,
    HOTSPOT_METHOD_TEXT,
    HOTSPOT_FILE_TEXT,
    HOTSPOT_LINE_TABLE,
    HOTSPOT_METHOD_PARTS,
};

#define HOTSPOT_MAX_TEXT 512
#define HOTSPOT_MAX_LINE_TABLE 4096
#define HOTSPOT_MAX_METHOD_BYTES (3 * HOTSPOT_MAX_TEXT + HOTSPOT_MAX_LINE_TABLE)

/*
 * One method. It comes before its first use, and again after a collection, which may have put another method
 * at its address. The parts follow, as the JVM stores them.
 */
struct hotspot_method {
    __u16 part_sizes[HOTSPOT_METHOD_PARTS];
    __u64 release;
};

/* Kept apart from the method, whose copy is then the same in every process. */
struct hotspot_bytecode {
    __u64 start, size;
};
