/* One VM's hypercall log, and what pairing makes of it. */
#pragma once

#include "hypercalls/calls.h"
#include "unit.h"

#define VCPUS 3

struct fixture {
    struct profile *profile;
    struct query *query;
    struct pairing_options options;
    struct guest_calls *calls;
    int64_t now_ns;
    bool lost[VCPUS]; /* flags the vCPU's next record */
};

static inline struct fixture fixture_new(void)
{
    struct fixture fixture = {0};

    ck_assert_ok(profile_new(&fixture.profile));
    ck_assert_ok(query_new(&fixture.query));
    uint32_t process = profile_put_process(fixture.profile, &(struct process_row){.host_pid = 10, .pid = 10});
    for (uint32_t tid = 11; tid < 11 + VCPUS; tid++)
        profile_put_thread(fixture.profile,
                           &(struct thread_row){.process = process, .host_tid = tid, .tid = tid});
    return fixture;
}

static inline void fixture_release(struct fixture *fixture)
{
    guest_calls_free(fixture->calls);
    query_free(fixture->query);
    profile_free(fixture->profile);
}

#define FIXTURE(name) __attribute__((cleanup(fixture_release))) struct fixture name = fixture_new()

/* The first is sent at 1 ns, the next at 2 ns, and so on. */
static inline void send_hypercall(struct fixture *fixture, uint32_t vcpu, uint64_t nr,
                                  const uint64_t arguments[4])
{
    struct hypercall_log_row row = {.time_ns = ++fixture->now_ns,
                                    .thread = 1 + vcpu,
                                    .vcpu_plus_one = 1 + vcpu,
                                    .nr = nr,
                                    .after_loss = fixture->lost[vcpu]};

    memcpy(row.arguments, arguments, sizeof(row.arguments));
    fixture->lost[vcpu] = false;
    profile_add_hypercall(fixture->profile, &row, 0, true);
}

#define SEND(fixture, vcpu, nr, ...) send_hypercall(fixture, vcpu, nr, (const uint64_t[4]){__VA_ARGS__})

static inline const struct pairing_totals *pair(struct fixture *fixture)
{
    ck_assert_ok(guest_calls_pair(fixture->profile, fixture->query, &fixture->options, &fixture->calls));
    return guest_calls_totals(fixture->calls);
}
