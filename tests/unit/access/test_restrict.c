#include "access/restrict.h"
#include "model/random_profile.h"
#include "unit.h"

#define USER 1000

/* A random profile whose processes are the user's, the user's but protected, another's, or nobody's. */
static struct profile *mixed_profile(unsigned seed)
{
    struct profile *profile = random_profile(seed, 40);

    PROFILE_FOREACH (profile, TABLE_PROCESSES, id) {
        static const uint32_t owners[] = {USER + 1, USER + 1, USER + 1, USER, USER + 2, 0};

        profile_process(profile, id)->uid_plus_one = owners[rand_r(&seed) % ARRAY_SIZE(owners)];
        profile_process(profile, id)->protected = rand_r(&seed) % 4 == 0;
    }
    return profile;
}

static struct profile *restricted(struct profile *profile, uint32_t uid)
{
    AUTO(query_free) struct query *query = NULL;
    struct profile *result = NULL;

    ck_assert_ok(query_new(&query));
    ck_assert_ok(profile_restrict(profile, uid, query, &result));
    return result;
}

static uint64_t faults_of_user(const struct profile *profile, bool or_anyone)
{
    uint64_t count = 0;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id)
        if (or_anyone || user_sees_thread(profile, profile_fault(profile, id)->thread, USER))
            count += profile_fault(profile, id)->count;
    return count;
}

static void assert_nothing_hidden(const struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id)
        ck_assert(user_sees_process(profile_process(profile, id), USER));
    PROFILE_FOREACH (profile, TABLE_FRAMES, id)
        ck_assert(!is_kernel_address(profile_frame(profile, id)->ip));
    PROFILE_FOREACH (profile, TABLE_SLOW_FAULTS, id)
        ck_assert(!is_kernel_address(profile_slow_fault(profile, id)->address));
    PROFILE_FOREACH (profile, TABLE_PLACES, id) {
        const struct place_row *place = profile_place(profile, id);

        if (profile_object(profile, place->object)->kind == OBJECT_KERNEL)
            ck_assert(!is_kernel_address(place->offset) && !place->address && !place->instruction);
    }
}

TEST(whatever_refers_to_what_only_own_rows_stay_and_all_of_them)
{
    uint64_t seen = 0;

    for (unsigned seed = 1; seed <= 100; seed++) {
        AUTO(profile_free) struct profile *profile = mixed_profile(seed), *own = restricted(profile, USER);

        assert_nothing_hidden(own);
        ck_assert_uint_eq(faults_of_user(own, true), faults_of_user(profile, false));
        seen += faults_of_user(own, true);
    }
    ck_assert_uint_gt(seen, 0);
}

TEST(a_process_of_unknown_owner_is_nobodys)
{
    ck_assert(!user_sees_process(&(struct process_row){0}, 0));
    ck_assert(!user_sees_process(&(struct process_row){0}, UINT32_MAX));
}

static struct fault_row hidden_kernel_fault(struct profile *profile, uint64_t ip, const char *function)
{
    struct object_row kernel = {.path = profile_string(profile, "[kernel]"), .kind = OBJECT_KERNEL};
    struct symbol_row symbol = {.function = profile_string(profile, function)};
    struct place_row place = {ip,
                              profile_put_object(profile, &kernel),
                              false,
                              ip,
                              function ? profile_put_symbol(profile, &symbol) : 0,
                              0};
    uint32_t frame = profile_put_frame(profile, &(struct frame_row){ip, profile_put_place(profile, &place)});
    struct fault_row fault = {.frame = frame, .stack = profile_stack_of(profile, &frame, 1, true)};

    fault_hide_kernel(profile, &fault);
    ck_assert_uint_eq(profile_stack(profile, fault.stack)->frame, fault.frame);
    return fault;
}

TEST(a_hidden_frame_depends_on_its_name_alone)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint32_t copy = hidden_kernel_fault(profile, 0xffffffff81000010, "copy").frame;
    uint32_t unnamed = hidden_kernel_fault(profile, 0xffffffff81000020, NULL).frame;
    const struct place_row *place = profile_place(profile, profile_frame(profile, unnamed)->place);

    ck_assert_str_eq(profile_text(profile, profile_symbol(profile, place->symbol)->function), "[kernel]");
    ck_assert_uint_eq(hidden_kernel_fault(profile, 0xffffffff93000044, "copy").frame, copy);
    ck_assert_uint_eq(hidden_kernel_fault(profile, 0xffffffff93000055, NULL).frame, unnamed);
    ck_assert_uint_ne(hidden_kernel_fault(profile, 0xffffffff81000066, "clear").frame, copy);
}
