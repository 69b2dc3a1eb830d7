/* Two functions with the same code, for a linker to fold into one. Tests look for the marked lines. */
#include <stddef.h>

void wipe_accounts(volatile char *pages, size_t count);
void reset_sessions(volatile char *pages, size_t count);

static inline __attribute__((always_inline)) void wipe_one(volatile char *byte)
{
    *byte = 1; /* line: wipe_one */
}

__attribute__((noinline)) void wipe_accounts(volatile char *pages, size_t count)
{
    for (size_t page = 0; page < count; page++)
        wipe_one(pages + page * 4096); /* line: wipe_accounts */
}

static inline __attribute__((always_inline)) void reset_one(volatile char *byte)
{
    *byte = 1; /* line: reset_one */
}

__attribute__((noinline)) void reset_sessions(volatile char *pages, size_t count)
{
    for (size_t page = 0; page < count; page++)
        reset_one(pages + page * 4096); /* line: reset_sessions */
}

int main(int argc, char **argv)
{
    wipe_accounts(argv[0], (size_t)argc);
    reset_sessions(argv[0], (size_t)argc);
    return 0;
}
