/*
 * stack_shapes SHAPE [DEPTH [grown]]: after each of two steps, takes 20 faults under a call stack of that
 * shape. With `grown`, the stack has its pages before the first step.
 */
#include "touch_pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum {
    FAULTS = 20,
    ALTERNATE_STACK_SIZE = 64 * 1024
};

SITE static void leaf(void)
{
    touch_pages(fresh_pages(FAULTS), FAULTS, page_size());
}

/* Each frame is 512 bytes, the return address included. */
SITE static void descend(size_t depth)
{
    volatile char frame[488];

    frame[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        leaf();
    (void)frame[0];
}

/* The two paths differ in one return address, above frames and a stack pointer that are the same. */
SITE static void from_left(size_t depth)
{
    descend(depth);
}

SITE static void from_right(size_t depth)
{
    descend(depth);
}

SITE static void two_callers(size_t depth)
{
    from_left(depth);
    from_right(depth);
    from_right(depth);
}

/* Its frame's size changes from call to call, so only the frame pointer finds its caller. */
SITE static void variable_frame(size_t size)
{
    volatile char *frame = __builtin_alloca(size);

    frame[0] = 0;
    leaf();
}

SITE static void variable_frames(size_t depth)
{
    for (size_t i = 1; i <= depth; i++)
        variable_frame(i * 200);
}

static inline __attribute__((always_inline)) void inlined_inner(void)
{
    leaf();
}

static inline __attribute__((always_inline)) void inlined_outer(void)
{
    inlined_inner();
}

SITE static void inlining(void)
{
    inlined_outer();
}

SITE static void on_signal(int number)
{
    (void)number;
    leaf();
}

SITE static void interrupted(int flags)
{
    stack_t stack = {.ss_sp = malloc(ALTERNATE_STACK_SIZE), .ss_size = ALTERNATE_STACK_SIZE};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};

    MUST(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
}

SITE static void *thread_main(void *unused)
{
    leaf();
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, thread_main, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* The vDSO answers for the coarse clock whatever the clock source is. */
SITE static void ask_vdso(char *pages, size_t page)
{
    for (size_t i = 0; i < FAULTS; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)(pages + i * page));
}

SITE static void read_zeros(char *pages, size_t size)
{
    MUST(read(open("/dev/zero", O_RDONLY), pages, size) == (ssize_t)size);
}

SITE static void crash(volatile char *pages)
{
    mprotect((void *)pages, page_size(), PROT_NONE);
    pages[0] = 1;
}

/*
 * Neither has unwind data, and adding a register to the stack pointer keeps anyone from tracing them to their
 * return. The first keeps a frame pointer, as JIT code does; the second leaves no trail.
 */
void with_frame_pointer(void (*callee)(void));
void without_trail(void (*callee)(void));
#ifdef __x86_64__
#define BARE_FUNCTION(name, set_frame_pointer) \
    __asm__(".pushsection .text\n.type " #name ", @function\n" #name ":\npush %rbp\n" set_frame_pointer \
            "\nxor %eax, %eax\nsub %rax, %rsp\ncall *%rdi\nxor %eax, %eax\nadd %rax, %rsp\npop %rbp\nret\n" \
            ".size " #name ", . - " #name "\n.popsection")
BARE_FUNCTION(with_frame_pointer, "mov %rsp, %rbp");
BARE_FUNCTION(without_trail, "mov $0x1234, %ebp");
#else
#define BARE_FUNCTION(name, set_frame_pointer) \
    __asm__(".pushsection .text\n.type " #name ", %function\n" #name \
            ":\nstp x29, x30, [sp, -48]!\n" set_frame_pointer \
            "\nblr x0\nadd sp, sp, xzr\nldp x29, x30, [sp], 48\nret\n.size " #name ", . - " #name \
            "\n.popsection")
BARE_FUNCTION(with_frame_pointer, "mov x29, sp");
BARE_FUNCTION(without_trail, "mov x29, 0x1234");
#endif

/* On arm64, a frame of unknown size leads only to a caller that keeps a frame pointer too. */
SITE static void under_frame_pointer(void)
{
    void *volatile frame = __builtin_frame_address(0);

    with_frame_pointer(leaf);
    (void)frame;
}

/* An entry with no access is what NUMA balancing leaves, too. */
SITE static void hide_outer_frames(char *outer)
{
    volatile char *gap = __builtin_alloca(2 * page_size());
    char *page = outer - (uintptr_t)outer % page_size();

    gap[0] = 0;
    MUST(mprotect(page, page_size(), PROT_NONE) == 0);
    leaf();
    MUST(mprotect(page, page_size(), PROT_READ | PROT_WRITE) == 0);
}

#define SHAPE(name, call) \
    if (strcmp(shape, name) == 0) \
    return (void)(call)

SITE static void take_shape(const char *shape, size_t depth)
{
    SHAPE("deep", descend(depth));
    SHAPE("two-callers", two_callers(depth));
    SHAPE("variable-frames", variable_frames(depth));
    SHAPE("inlined", inlining());
    SHAPE("signal", interrupted(0));
    SHAPE("alternate-stack", interrupted(SA_ONSTACK));
    SHAPE("thread", in_thread());
    SHAPE("vdso", ask_vdso(fresh_pages(FAULTS), page_size()));
    SHAPE("system-call", read_zeros(fresh_pages(FAULTS), FAULTS * page_size()));
    SHAPE("crash", crash(fresh_pages(1)));
    SHAPE("frame-pointer", under_frame_pointer());
    SHAPE("hidden", hide_outer_frames(__builtin_frame_address(0)));
    SHAPE("no-trail", without_trail(leaf));
    MUST(!"a known shape");
}

int main(int argc, char **argv)
{
    MUST(argc > 1);
    prefault_code();
    if (argc > 3)
        descend(number_argument(argc, argv, 2, 1));
    for (int round = 0; round < 2; round++) {
        step("round %d", round);
        take_shape(argv[1], number_argument(argc, argv, 2, 1));
    }
    step("done");
    return 0;
}
