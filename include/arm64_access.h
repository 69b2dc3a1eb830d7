/* Whether an arm64 instruction reads or writes memory. The kernel tells BPF programs of a fault, but not
 * that. */
#pragma once

#include <linux/types.h>

enum arm64_access {
    ARM64_UNKNOWN, /* no access, or one instruction that copies */
    ARM64_READS,
    ARM64_WRITES,
    ARM64_UPDATES, /* an atomic operation, which the CPU may first report as a read */
};

#define ARM64_BIT(word, number) ((word) >> (number)&1)

static inline enum arm64_access arm64_loads_if(__u32 is_load)
{
    return is_load ? ARM64_READS : ARM64_WRITES;
}

static inline enum arm64_access arm64_single_access(__u32 word)
{
    if ((word & 0x3ffffc00) == 0x38bfc000 || (word & 0x05200400) == 0x00200400) /* ldapr; ldraa */
        return ARM64_READS;
    if ((word & 0x01200c00) == 0x00200000) /* ldadd, swp and their like; ld64b and st64b are for devices */
        return ARM64_BIT(word, 15) && word & 0x7000 ? ARM64_UNKNOWN : ARM64_UPDATES;
    return arm64_loads_if(ARM64_BIT(word, 22) || (ARM64_BIT(word, 23) && !ARM64_BIT(word, 26)));
}

static inline enum arm64_access arm64_access_of(__u32 word)
{
    if ((word & 0x3a000000) == 0x38000000)
        return arm64_single_access(word);
    if ((word & 0x3a000000) == 0x28000000 || (word & 0xbe000000) == 0x0c000000) /* pairs; vectors */
        return arm64_loads_if(ARM64_BIT(word, 22));
    if ((word & 0x3f000000) == 0x08000000) { /* exclusive, ordered, and compare-and-swap */
        int compares = ARM64_BIT(word, 21) && (ARM64_BIT(word, 23) || !ARM64_BIT(word, 31));

        return compares ? ARM64_UPDATES : arm64_loads_if(ARM64_BIT(word, 22));
    }
    if ((word & 0x3b000000) == 0x18000000) /* literals */
        return ARM64_READS;
    if ((word & 0x3f200c00) == 0x19000000) /* ldapur, stlur */
        return arm64_loads_if(word & 0x00c00000);
    if ((word & 0xfbe00c00) == 0x19c00400) /* set, the memset instruction */
        return ARM64_WRITES;
    if ((word & 0xff200000) == 0xd9200000) /* tags */
        return arm64_loads_if(ARM64_BIT(word, 22) && !(word & 0xc00));
    if ((word & 0x9e000000) == 0x84000000) /* SVE */
        return arm64_loads_if(word >> 29 != 7);
    if ((word & 0xfe000000) == 0xe0000000) /* SME */
        return arm64_loads_if(!ARM64_BIT(word, 21));
    if ((word & 0xfffff000) == 0xd50b7000) /* `dc zva` zeroes; Linux counts other cache operations as reads */
        return arm64_loads_if((word & 0xf00) != 0x400);
    return ARM64_UNKNOWN;
}
