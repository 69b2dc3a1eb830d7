/*
 * Finds which methods are running at an address in a compiled method. The compiler leaves a sorted list of
 * pcs, each with a scope: a method, a place in its bytecode, and the scope that it was inlined into.
 */
#pragma once

#include "hotspot_methods.h"

#define JVM_MAX_SEARCH_STEPS 32
#define JVM_MAX_SCOPES 256

static __always_inline __s64 jvm_pc_offset(const struct hotspot_jvm *jvm, const struct jvm_work *work,
                                           __u64 index)
{
    return JVM_FIELD(__s32, work->pcs + index * JVM_ENTRY(PC_SIZE), PC_OFFSET);
}

static long jvm_search_step(__u64 index __attribute__((unused)), struct jvm_loop *loop)
{
    struct jvm_work *work = loop->work;
    __u64 middle = (work->low + work->high) / 2;

    if (work->low >= work->high)
        return 1;
    if (jvm_pc_offset(loop->jvm, work, middle) < work->wanted_offset)
        work->low = middle + 1;
    else
        work->high = middle;
    return 0;
}

/* The first pc at `address` or after it. The list starts and ends with one that has no scope. */
__noinline __u64 jvm_find_pc(struct hotspot_jvm *jvm, struct jvm_work *work, __u64 address, __u64 count)
{
    struct jvm_loop loop = {jvm, work};

    if (!jvm || !work)
        return 0;
    work->low = 1;
    work->high = count - 1;
    work->wanted_offset = (__s64)(address - work->code_begin);
    bpf_loop(JVM_MAX_SEARCH_STEPS, jvm_search_step, &loop, 0);
    return work->low;
}

__noinline __u64 jvm_read_number(struct jvm_work *work, __u64 bias)
{
    __u64 bytes = 0, number = 0;

    if (!work)
        return 0;
    bpf_probe_read_user(&bytes, HOTSPOT_NUMBER_MAX_BYTES, (void *)work->cursor);
    for (int i = 0; i < HOTSPOT_NUMBER_MAX_BYTES; i++, bytes >>= 8) {
        number += ((bytes & 0xff) - bias) << 6 * i;
        work->cursor++;
        if ((bytes & 0xff) < HOTSPOT_NUMBER_LAST_BYTES)
            break;
    }
    return (__u32)number;
}

/*
 * A scope starts with three numbers: its outer scope, its method counted from 1, and its bytecode index
 * plus 1. In a chain that is too long, the outermost method takes the last level.
 */
static long jvm_scope_step(__u64 index, struct jvm_loop *loop)
{
    struct jvm_work *work = loop->work;
    const __u64 bias = HOTSPOT_NUMBER_BIAS(loop->jvm->build.release);

    if (!work->next_scope)
        return 1;
    work->cursor = work->scopes + work->next_scope;
    work->next_scope = jvm_read_number(work, bias);
    work->level_count = MIN(index + 1, HOTSPOT_MAX_LEVELS);
    __u64 method = jvm_number_at(work->metadata + (jvm_read_number(work, bias) - 1) * sizeof(__u64), 8);
    __s64 bytecode_index = (__s64)jvm_read_number(work, bias) - 1;
    __u64 place = work->first_level + work->level_count - 1;
    OPAQUE(place);
    work->levels[place & (2 * HOTSPOT_MAX_LEVELS - 1)] = (struct hotspot_level){method, bytecode_index};
    return 0;
}

/* Puts a pc's levels from `first_level` on, and returns their number. */
__noinline __u64 jvm_read_scopes(struct hotspot_jvm *jvm, struct jvm_work *work, __u64 pc, __u64 first_level)
{
    struct jvm_loop loop = {jvm, work};

    if (!jvm || !work)
        return 0;
    work->next_scope = JVM_FIELD(__u32, work->pcs + pc * JVM_ENTRY(PC_SIZE), PC_SCOPE);
    work->first_level = first_level;
    work->level_count = 0;
    bpf_loop(JVM_MAX_SCOPES, jvm_scope_step, &loop, 0);
    return work->next_scope ? 0 : work->level_count;
}

/* Looks for `cmp REGISTER, [r15 + OFFSET]` and then `ja` or `jae`. With rsp, that would be a safepoint. */
static long jvm_allocation_step(__u64 index, struct jvm_loop *loop)
{
    struct jvm_work *work = loop->work;
    __u64 back = index + 9, start = JVM_LOOK_BACK_SIZE - back;

    OPAQUE(start);
    const __u8 *code = &work->code_before[start & (JVM_HEADER_SIZE - 1)];
    __u32 compare = *(const __u32 *)code & 0xffffff;
    __u64 jump = *(const __u64 *)(code + 7), after_compare = work->pc - back + 7;
    if ((compare & 0xc7fffb) != 0x873b49 || compare == 0xa73b49)
        return 0;
    if ((jump & 0xfbff) == 0x830f)
        work->slow_path = after_compare + 6 + (__s32)(jump >> 16);
    else if ((jump & 0xfb) == 0x73)
        work->slow_path = after_compare + 2 + (__s8)(jump >> 8);
    return 1;
}

/*
 * Most faults in compiled code are the first stores to a new object, which have no pc in the list. But just
 * before them the code checks the thread's allocation buffer, and jumps to a slow path if that is full. The
 * call there has the allocation's scope. Returns that path, or 0 if there is no check since `earliest`.
 */
__noinline __u64 jvm_find_slow_path(struct jvm_work *work, __u64 earliest)
{
    struct jvm_loop loop = {.work = work};

    if (!work)
        return 0;
    __u64 distance = MIN(work->pc - earliest, JVM_LOOK_BACK_SIZE);
    work->slow_path = 0;
    bpf_probe_read_user(work->code_before, JVM_LOOK_BACK_SIZE, (void *)(work->pc - JVM_LOOK_BACK_SIZE));
    if (distance > 8)
        bpf_loop(distance - 8, jvm_allocation_step, &loop, 0);
    return work->slow_path;
}

/* Fills in the levels of `work->code`, for a method with `count` pcs. False if it has none there. */
static __always_inline bool jvm_find_levels(struct hotspot_jvm *jvm, struct jvm_work *work, __u64 count)
{
    __u64 next = jvm_find_pc(jvm, work, work->pc, count);
    if (jvm_pc_offset(jvm, work, next) != work->wanted_offset) {
        __u64 slow_path = jvm_find_slow_path(work, work->code_begin + jvm_pc_offset(jvm, work, next - 1));

        if (slow_path) {
            next = jvm_find_pc(jvm, work, slow_path + 1, count);
        } else {
            work->code.level_counts[0] = jvm_read_scopes(jvm, work, next - 1, 0);
            work->code.level_counts[1] = jvm_read_scopes(jvm, work, next, work->code.level_counts[0]);
            return work->code.level_counts[0] && work->code.level_counts[1];
        }
    }
    work->code.level_counts[0] = jvm_read_scopes(jvm, work, next, 0);
    return work->code.level_counts[0] != 0;
}
