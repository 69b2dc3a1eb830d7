/* Simulates guests with few functions and much task migration, and compares the pairs with what happened. */
#include "fixture.h"

#define STEPS 600
#define TASKS 7 /* the first VCPUS are the idle tasks */
#define MAX_DEPTH 6
#define SEEDS 150

struct true_call {
    uint64_t address;
    int64_t start_ns, end_ns;
    uint32_t depth, task;
    bool lost;
};

struct simulation {
    struct fixture *fixture;
    unsigned seed;
    bool classic;
    int loss_percent;
    int losing[VCPUS]; /* records still to drop */
    uint32_t running[VCPUS];
    uint32_t stacks[TASKS][MAX_DEPTH], depths[TASKS];
    struct true_call calls[STEPS + 1]; /* by their guest duration */
    uint32_t count;
};

static uint64_t tid_of(uint32_t task)
{
    return task < VCPUS ? 0 : 100 + task;
}

/* Returns false if the record was lost. */
static bool emit(struct simulation *guest, uint32_t vcpu, uint64_t nr, const uint64_t arguments[4])
{
    if (!guest->losing[vcpu] && rand_r(&guest->seed) % 100 < guest->loss_percent)
        guest->losing[vcpu] = 1 + rand_r(&guest->seed) % 12;
    if (!guest->losing[vcpu]) {
        send_hypercall(guest->fixture, vcpu, nr, arguments);
        return true;
    }
    guest->losing[vcpu]--;
    guest->fixture->lost[vcpu] = true;
    guest->fixture->now_ns++;
    return false;
}

#define EMIT(guest, vcpu, nr, ...) emit(guest, vcpu, nr, (const uint64_t[4]){__VA_ARGS__})

static void enter(struct simulation *guest, uint32_t vcpu)
{
    uint32_t task = guest->running[vcpu], depth = guest->depths[task]++;
    uint64_t address = UINT64_C(0xffffffff81000000) + rand_r(&guest->seed) % 2;
    bool sent = guest->classic ? EMIT(guest, vcpu, 1000, address, 0, vcpu, depth)
                               : EMIT(guest, vcpu, 100, address, depth);

    guest->stacks[task][depth] = ++guest->count;
    guest->calls[guest->count] = (struct true_call){address, guest->fixture->now_ns, 0, depth, task, !sent};
}

static void leave(struct simulation *guest, uint32_t vcpu)
{
    uint32_t task = guest->running[vcpu], id = guest->stacks[task][--guest->depths[task]];
    struct true_call *call = &guest->calls[id];

    call->lost |= !(guest->classic ? EMIT(guest, vcpu, 1000, call->address, 1, id, call->depth)
                                   : EMIT(guest, vcpu, 101, call->address, id, call->depth));
    call->end_ns = guest->fixture->now_ns;
}

static void switch_task(struct simulation *guest, uint32_t vcpu)
{
    uint32_t task = VCPUS + rand_r(&guest->seed) % (TASKS - VCPUS);

    for (uint32_t other = 0; other < VCPUS; other++)
        if (guest->running[other] == task)
            task = vcpu;
    uint64_t previous = tid_of(guest->running[vcpu]), next = tid_of(task);
    if (guest->classic)
        EMIT(guest, vcpu, 1001, previous, previous, next, next);
    else
        EMIT(guest, vcpu, 1000, previous, next);
    guest->running[vcpu] = task;
}

static void simulate(struct simulation *guest)
{
    for (uint32_t vcpu = 0; vcpu < VCPUS; vcpu++)
        guest->running[vcpu] = vcpu;
    for (int step = 0; step < STEPS; step++) {
        uint32_t vcpu = rand_r(&guest->seed) % VCPUS, depth = guest->depths[guest->running[vcpu]];
        int choice = rand_r(&guest->seed) % 10;

        if (choice < 2)
            switch_task(guest, vcpu);
        else if (depth == 0 || (choice < 6 && depth < MAX_DEPTH))
            enter(guest, vcpu);
        else
            leave(guest, vcpu);
    }
    /* A loss shows only in the vCPU's next record. */
    for (uint32_t vcpu = 0; vcpu < VCPUS; vcpu++)
        SEND(guest->fixture, vcpu, 1, 0);
}

/* Checks that every pair really happened, and returns their share of the calls that arrived whole. */
static double share_paired(unsigned seed, int loss_percent)
{
    FIXTURE(fixture);
    struct simulation guest = {
        .fixture = &fixture, .seed = seed, .classic = seed % 2, .loss_percent = loss_percent};
    size_t whole = 0;

    simulate(&guest);
    ck_assert_uint_eq(pair(&fixture)->missed_switches, 0);
    for (size_t i = 0; i < guest_calls_count(fixture.calls); i++) {
        struct guest_call call = guest_calls_at(fixture.calls, i);
        const struct true_call *truth = &guest.calls[call.guest_ns];
        bool task_is_right =
            call.guest_tid == (int64_t)tid_of(truth->task) || (loss_percent && call.guest_tid < 0);

        if (call.address != truth->address || call.depth != truth->depth ||
            call.start_ns != truth->start_ns || (int64_t)call.host_ns != truth->end_ns - truth->start_ns ||
            !task_is_right)
            ck_abort_msg("seed %u: call %zu did not happen", seed, i);
    }
    for (uint32_t id = 1; id <= guest.count; id++)
        whole += guest.calls[id].end_ns && !guest.calls[id].lost;
    return (double)guest_calls_count(fixture.calls) / (double)whole;
}

TEST(without_loss_every_call_is_paired)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        ck_assert(share_paired(seed, 0) == 1);
}

TEST(with_loss_no_pair_is_wrong_and_most_remain)
{
    double sum = 0;

    for (unsigned seed = 0; seed < SEEDS; seed++)
        sum += share_paired(seed, 1 + (int)(seed % 3));
    ck_assert_double_gt(sum / SEEDS, 0.6);
}
