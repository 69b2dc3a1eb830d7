/*
 * Reads of kernel memory at any address, which give 0 where there is none. A helper call for each costs some
 * 40 ns. Where DIRECT_READS is set, they are plain loads that the kernel guards.
 */
#pragma once

#include "kernel.h"
#include "loading.h"
#include "records.h"

const volatile struct capture_settings settings = {};

/* A build may fix these two settings, so that the compiler drops what they turn off. */
#ifndef DIRECT_READS
#define DIRECT_READS settings.direct_reads
#define MAY_SAMPLE settings.may_sample
#endif

/* For these IDs libbpf would read all of the kernel's types again. It gets only a copy of a few, in which
 * bpf_core_type_id_kernel() is wrong: see daemon/capture/used_types.h. */
#ifdef USES_PLACEHOLDERS
static void *(*const cast_for_reading)(const void *address, __u32 type) = (void *)CAST_PLACEHOLDER;
#define WORDS_TYPE_ID WORDS_TYPE_PLACEHOLDER
#else
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;
#define cast_for_reading bpf_rdonly_cast
#define WORDS_TYPE_ID bpf_core_type_id_kernel(struct pt_regs)
#endif

/* Only with DIRECT_READS, and for up to 15 words: x86's struct pt_regs starts with so many. */
static __always_inline const __u64 *kernel_words_at(const void *address)
{
    return cast_for_reading(address, WORDS_TYPE_ID);
}

static __always_inline void read_kernel(void *to, __u32 size, const void *from)
{
    if (DIRECT_READS && size == sizeof(__u64))
        *(__u64 *)to = *kernel_words_at(from);
    else if (DIRECT_READS && size == sizeof(__u32))
        *(__u32 *)to = *(const __u32 *)kernel_words_at(from);
    else
        bpf_probe_read_kernel(to, size, from);
}

/* BPF_CORE_READ() goes through this. */
#undef bpf_core_read
#define bpf_core_read(to, size, from) \
    read_kernel(to, size, (const void *)__builtin_preserve_access_index(from))

static __always_inline __u64 read_kernel_word(const void *address)
{
    __u64 word = 0;

    read_kernel(&word, sizeof(word), address);
    return word;
}

/* A pointer that the verifier tracks, as a number that it does not. */
static __always_inline __u64 plain_address(const void *pointer)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}
