#include "base/clock.h"
#include "live/fold.h"
#include "model/programs.h"
#include "unit.h"

#define SITES 100
#define SECONDS 150
#define OLD_SECONDS 140

static void add_seconds(struct profile *profile, uint32_t process)
{
    uint32_t thread = profile_put_thread(profile, &(struct thread_row){.process = process});

    for (int64_t time = 0; time < SECONDS * SECOND; time += SECOND)
        for (uint64_t ip = 1; ip <= SITES; ip++)
            profile_add_faults(
                profile,
                &(struct fault_row){.bucket_ns = time,
                                    .thread = thread,
                                    .frame = profile_put_frame(profile, &(struct frame_row){ip, 0}),
                                    .span = {time + 1, time + 2},
                                    .count = ip,
                                    .weight = 2 * ip},
                1);
}

TEST(only_the_old_seconds_of_joined_runs_are_folded_and_each_site_keeps_its_count)
{
    AUTO(profile_free) struct profile *profile = NULL;
    uint64_t counts[2][SITES + 1] = {0}, rows[2] = {0};

    ck_assert_int_eq(profile_new(&profile), 0);
    add_seconds(profile, stand_in_put(profile, &(struct process_row){.exited_ns = 1}));
    add_seconds(profile, profile_put_process(profile, &(struct process_row){.host_pid = 1, .exited_ns = 1}));
    profile_fold_seconds_of_programs(profile, OLD_SECONDS * SECOND);

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        uint64_t ip = profile_frame(profile, fault->frame)->ip;
        bool is_joined = fault_has_stand_in(profile, fault);

        rows[is_joined]++;
        counts[is_joined][ip] += fault->count;
        ck_assert_uint_eq(profile_find(profile, TABLE_FAULTS, fault), id);
        ck_assert_uint_eq(fault->weight, 2 * fault->count);
        ck_assert_int_eq(fault->span.first_ns, fault->bucket_ns + 1);
        ck_assert_int_eq(fault->span.last_ns, fault->bucket_ns + (fault->count / ip - 1) * SECOND + 2);
    }
    ck_assert_uint_eq(rows[false], SECONDS * SITES);
    ck_assert_uint_eq(rows[true], (3 + SECONDS - OLD_SECONDS) * SITES);
    for (uint64_t ip = 1; ip <= SITES; ip++)
        ck_assert(counts[false][ip] == SECONDS * ip && counts[true][ip] == SECONDS * ip);
}
