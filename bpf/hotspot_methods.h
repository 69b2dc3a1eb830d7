/* Copies a Java method's names and line table, as the JVM stores them. A worker decodes them. */
#pragma once

#include "hotspot_state.h"

#define JVM_HAS_LINE_TABLE 0x1

/* Puts a part at `start`, and returns where the next one starts. */
__noinline __u64 jvm_copy_part(struct jvm_work *work, __u64 part, __u64 start, __u64 address, __u64 size)
{
    if (!work || part >= HOTSPOT_METHOD_PARTS || start > 3 * HOTSPOT_MAX_TEXT ||
        size > HOTSPOT_MAX_LINE_TABLE)
        return start;
    if (bpf_probe_read_user(&work->method_parts[start], size, (void *)address) < 0)
        size = 0;
    work->method.part_sizes[part] = size;
    return start + size;
}

static __always_inline __u64 jvm_copy_symbol(const struct hotspot_jvm *jvm, struct jvm_work *work, __u64 part,
                                             __u64 start, __u64 symbol)
{
    __u64 size = JVM_FIELD(__u16, symbol, SYMBOL_LENGTH);

    return jvm_copy_part(work, part, start, symbol + JVM_ENTRY(SYMBOL_TEXT), MIN(size, HOTSPOT_MAX_TEXT));
}

static __always_inline __u64 jvm_constant(const struct hotspot_jvm *jvm, __u64 pool, __u64 index)
{
    return index ? jvm_number_at(pool + JVM_ENTRY(POOL_SIZE) + index * sizeof(__u64), sizeof(__u64)) : 0;
}

/* Returns the parts' size. The line table follows the bytecode, and only decoding finds its end. */
static __always_inline __u64 jvm_copy_method(const struct hotspot_jvm *jvm, struct jvm_work *work, __u64 body,
                                             __u64 pool)
{
    __u64 size = jvm_copy_symbol(jvm, work, HOTSPOT_CLASS_TEXT, 0,
                                 JVM_FIELD(__u64, JVM_FIELD(__u64, pool, POOL_CLASS), CLASS_NAME));
    size = jvm_copy_symbol(jvm, work, HOTSPOT_METHOD_TEXT, size,
                           jvm_constant(jvm, pool, JVM_FIELD(__u16, body, BODY_NAME)));
    size = jvm_copy_symbol(jvm, work, HOTSPOT_FILE_TEXT, size,
                           jvm_constant(jvm, pool, JVM_FIELD(__u16, pool, POOL_FILE)));
    work->method.release = jvm->build.release;
    work->bytecode.start = body + JVM_ENTRY(BODY_SIZE);
    work->bytecode.size = JVM_FIELD(__u16, body, BODY_BYTECODE_SIZE);

    __u64 end = body + JVM_FIELD(__u32, body, BODY_WORDS) * sizeof(__u64);
    end = JVM_FIELD(__u8, body, BODY_FLAGS) & JVM_HAS_LINE_TABLE ? end : 0;
    __u64 table = work->bytecode.start + work->bytecode.size;
    return jvm_copy_part(work, HOTSPOT_LINE_TABLE, size, table,
                         end > table ? MIN(end - table, HOTSPOT_MAX_LINE_TABLE) : 0);
}

/*
 * Sends the method unless the daemon has it. Only a collection that starts later can free a method that is in
 * use now, so until the next one its address stands for it. `method` may be no method at all.
 */
__noinline int jvm_describe_method(const struct hotspot_jvm *jvm, struct jvm_work *work, __u64 method)
{
    if (!jvm || !work)
        return 0;
    work->method_head.id = hotspot_item_id(jvm->seed, HOTSPOT_METHOD, method);
    struct jvm_sent *sent = jvm_sent_slot(work->method_head.id);
    if (!sent || jvm_was_sent(sent, jvm_sent_now(work, work->method_head.id, work->collections)))
        return 0;

    work->bytecode_head.id = hotspot_item_id(jvm->seed, HOTSPOT_BYTECODE, method);
    __u64 body = JVM_FIELD(__u64, method, METHOD_BODY), pool = body ? JVM_FIELD(__u64, body, BODY_POOL) : 0;
    /* Stale words of a stack lead to much that is no method. A real pool's cache points back at it. */
    if (!pool || JVM_FIELD(__u64, JVM_FIELD(__u64, pool, POOL_CACHE), CACHE_POOL) != pool)
        return 0;
    __u64 size = jvm_copy_method(jvm, work, body, pool);
    OPAQUE(size);
    if (size > HOTSPOT_MAX_METHOD_BYTES || !jvm_send(work, &work->method_head, sizeof(work->method) + size) ||
        !jvm_send(work, &work->bytecode_head, sizeof(work->bytecode)))
        return 0;
    if (work->method.part_sizes[HOTSPOT_CLASS_TEXT] && work->method.part_sizes[HOTSPOT_METHOD_TEXT])
        *sent = jvm_sent_now(work, work->method_head.id, work->collections);
    else
        work->has_gaps = true;
    return 0;
}
