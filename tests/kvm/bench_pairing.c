/* bench_pairing SHAPE ROUNDS: for each round, the CPU ns of pairing 1 and 10 million hypercalls. */
#include "base/clock.h"
#include "base/parse.h"
#include "hypercalls/calls.h"

#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#define SMALL 1000000
#define FACTOR 10
#define VCPUS 4
#define TASKS_PER_VCPU 50
#define FUNCTIONS 5000
#define DEPTH 16
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

/* Each vCPU goes DEPTH calls down, switches to another task and back, and returns. */
static void fill_typical(struct hypercall_log_row *row, uint64_t index)
{
    uint64_t vcpu = index % VCPUS, round = index / VCPUS / (2 * DEPTH + 2),
             step = index / VCPUS % (2 * DEPTH + 2);
    uint64_t task = 1 + vcpu, other = 1 + vcpu + VCPUS * (1 + round % TASKS_PER_VCPU);
    uint64_t depth = step < DEPTH ? step : 2 * DEPTH + 1 - step;
    const uint64_t away[] = {task, task, other, other}, back[] = {other, other, task, task};
    const uint64_t call[] = {KERNEL_TEXT + 64 * ((round * DEPTH + depth) % FUNCTIONS), step > DEPTH, 100,
                             depth};

    row->thread = 1 + vcpu;
    row->nr = depth < DEPTH ? 1000 : 1001;
    memcpy(row->arguments, depth < DEPTH ? call : (step == DEPTH ? away : back), sizeof(row->arguments));
}

/* Recursion that never returns, and exits that match nothing: quadratic for a search down the stack. */
static void fill_unmatched(struct hypercall_log_row *row, uint64_t index)
{
    row->thread = 1;
    row->nr = 2000;
    row->arguments[0] = 0x401000 + 64 * (index % 2);
    row->arguments[1] = index % 2;
}

static struct profile *make_log(bool typical, uint64_t count)
{
    struct profile *profile = NULL;

    if (profile_new(&profile) < 0)
        errx(1, "out of memory");
    for (uint32_t vcpu = 0; vcpu < VCPUS; vcpu++)
        profile_put_thread(profile, &(struct thread_row){.host_tid = 1 + vcpu});
    for (uint64_t index = 0; index < count; index++) {
        struct hypercall_log_row row = {.time_ns = (int64_t)index * 100, .sequence = index};

        (typical ? fill_typical : fill_unmatched)(&row, index);
        profile_put_hypercall_log(profile, &row);
    }
    return profile;
}

static int64_t time_pairing(struct profile *profile, const struct query *query, bool typical, int times)
{
    const struct pairing_options options = {0};
    int64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

    for (int i = 0; i < times; i++) {
        AUTO(guest_calls_free) struct guest_calls *calls = NULL;

        if (profile_error(profile) || guest_calls_pair(profile, query, &options, &calls) < 0)
            errx(1, "out of memory");
        uint64_t found = typical ? guest_calls_count(calls) : guest_calls_totals(calls)->exits_without_entry;
        if (found * 100 < UINT64_C(47) * profile_count(profile, TABLE_HYPERCALL_LOG))
            errx(1, "the pairing is wrong");
    }
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
}

int main(int argc, char **argv)
{
    AUTO(query_free) struct query *query = NULL;
    uint64_t rounds = 0;

    if (argc != 3 || parse_unsigned(argv[2], UINT32_MAX, &rounds) < 0 || query_new(&query) < 0)
        errx(2, "usage: bench_pairing typical|unmatched ROUNDS");
    /* Otherwise only the large log would pay for fresh memory each time. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);

    bool typical = streq(argv[1], "typical");
    AUTO(profile_free) struct profile *small = make_log(typical, SMALL);
    AUTO(profile_free) struct profile *large = make_log(typical, (uint64_t)SMALL * FACTOR);
    while (rounds--) {
        int64_t small_ns = time_pairing(small, query, typical, FACTOR / 2);
        int64_t large_ns = time_pairing(large, query, typical, 1);

        small_ns += time_pairing(small, query, typical, FACTOR / 2);
        printf("%" PRId64 " %" PRId64 "\n", small_ns / FACTOR, large_ns);
    }
    return 0;
}
