/* arm64_ways: after a step, takes 20 faults in each of the ways that only arm64 has. */
#include "../workloads/touch_pages.h"

#include <stdint.h>

#define FAULTS 20
#define TAG (UINT64_C(0x5a) << 56)

#define EACH_PAGE(name, instruction) \
    SITE static void name(char *pages, size_t page) \
    { \
        for (size_t i = 0; i < FAULTS; i++) \
            __asm__ volatile(instruction : : "r"(pages + i * page) : "x8", "x9", "memory"); \
    }
EACH_PAGE(zero_lines, "dc zva, %0")
EACH_PAGE(add_atomically, "stadd xzr, [%0]")
EACH_PAGE(load_pairs, "ldp x8, x9, [%0]")
EACH_PAGE(write_tagged, "strb wzr, [%0]")

/* Returns its return address as it lies on the stack. */
SITE static uint64_t sign_return_address(void)
{
    touch_pages(fresh_pages(FAULTS), FAULTS, page_size());
    return ((volatile uint64_t *)__builtin_frame_address(0))[1];
}

/* The second round faults on pages that a call with a tagged address gave back. */
SITE static void use_tags(void)
{
    char *pages = (char *)((uintptr_t)fresh_pages(FAULTS) | TAG);

    write_tagged(pages, page_size());
    MUST(madvise(pages, FAULTS * page_size(), MADV_DONTNEED) == 0);
    write_tagged(pages, page_size());
}

int main(void)
{
    prefault_code();
    step("ready");
    zero_lines(fresh_pages(FAULTS), page_size());
    add_atomically(fresh_pages(FAULTS), page_size());
    load_pairs(fresh_pages(FAULTS), page_size());
    use_tags();
    /* One signature in 128 is zero; each of these calls has another. */
    uint64_t signatures = sign_return_address();
    signatures |= sign_return_address();
    signatures |= sign_return_address();
    step("%s", signatures >> 48 ? "signed" : "unsigned");
    return 0;
}
