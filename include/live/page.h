/* This machine's pages. On x86-64 their size is a constant, which keeps divisions off the per-fault path. */
#pragma once

#include <stdint.h>
#include <unistd.h>

static inline unsigned page_shift(void)
{
#ifdef __x86_64__
    return 12;
#else
    return (unsigned)__builtin_ctz((unsigned)getpagesize());
#endif
}

static inline uint64_t page_size(void)
{
    return UINT64_C(1) << page_shift();
}

/* What one entry of the last page table but one maps. */
static inline uint64_t huge_page_size(void)
{
    return page_size() / sizeof(uint64_t) * page_size();
}

static inline uint64_t page_start(uint64_t address)
{
    return address & ~(page_size() - 1);
}
