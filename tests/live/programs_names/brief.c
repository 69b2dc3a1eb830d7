/* The shortest life that takes a write fault: no loader and no C library. */
void _start(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static __attribute__((noinline)) void touch(void)
{
    static volatile char pages[3 * 4096];

    pages[8192] = 1;
}

void _start(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
{
    touch();
    __asm__ volatile("syscall" : : "a"(60), "D"(0)); /* exit(0) */
}
