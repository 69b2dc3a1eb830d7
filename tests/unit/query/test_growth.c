/* Which shapes of memory over time are growth. */
#include "../unit.h"

#include "base/clock.h"
#include "live/fold.h"
#include "query/growth.h"

#include <math.h>
#include <stdio.h>

#define MIB 1048576.0
#define START_NS (1700000000 * SECOND)
#define STEPS 200

/* MiB, at a time from 0 to 1. */
typedef double shape(double time);

struct scene {
    shape *first, *second, *unattributed;
    int64_t length_ns;
    uint64_t limit;
    size_t folded_bytes; /* 0 to keep every census */
};

struct verdict {
    bool grows;
    char caller[16];
    double mib; /* over the whole time, at its rate */
    int64_t time_left_ns;
};

static uint32_t frame_named(struct profile *profile, const char *name)
{
    uint32_t symbol =
        profile_put_symbol(profile, &(struct symbol_row){.function = profile_string(profile, name)});
    uint32_t object =
        profile_put_object(profile, &(struct object_row){.path = profile_string(profile, "/app")});
    uint32_t place = profile_put_place(profile, &(struct place_row){symbol, object, .symbol = symbol});

    return profile_put_frame(profile, &(struct frame_row){symbol, place});
}

static void add_census(struct profile *profile, uint32_t thread, const struct scene *scene, double time)
{
    const uint64_t bytes[] = {scene->first ? (uint64_t)(scene->first(time) * MIB) : 0,
                              scene->second ? (uint64_t)(scene->second(time) * MIB) : 0,
                              scene->unattributed ? (uint64_t)(scene->unattributed(time) * MIB) : 0};
    uint32_t census = profile_put_census(
        profile,
        &(struct census_row){START_NS + (int64_t)(time * (double)scene->length_ns), thread, CENSUS_ROUTINE,
                             bytes[0] + bytes[1] + bytes[2], .tracked_bytes = bytes[0] + bytes[1]});

    for (size_t i = 0; i < 2; i++)
        profile_put_holding(profile, &(struct holding_row){census, thread,
                                                           frame_named(profile, i ? "second" : "first"),
                                                           .resident_bytes = bytes[i]});
}

static struct verdict judge(struct scene scene)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(query_free) struct query *query = NULL;
    AUTO_BUFFER struct buffer growths = {0};
    struct verdict verdict = {0};

    scene.length_ns = scene.length_ns ?: HOUR;
    ck_assert_ok(profile_new(&profile) ?: query_new(&query));
    uint32_t process = profile_put_process(profile, &(struct process_row){START_NS, .host_pid = 1});
    uint32_t thread = profile_put_thread(profile, &(struct thread_row){.process = process});
    profile_put_usage(profile, &(struct usage_row){process, .memory_limit = scene.limit});
    for (int step = 0; step <= STEPS; step++)
        add_census(profile, thread, &scene, (double)step / STEPS);
    if (scene.folded_bytes) {
        ck_assert_ok(profile_fold(&profile, &(struct fold){.target_bytes = scene.folded_bytes,
                                                           .now_ns = START_NS + scene.length_ns}));
        ck_assert_uint_lt(profile_count(profile, TABLE_CENSUSES), STEPS / 4);
    }
    ck_assert_ok(growth_find(profile, query, (struct span){START_NS, START_NS + scene.length_ns}, &growths));
    GROWTHS_FOREACH (&growths, growth) {
        uint32_t symbol = profile_place(profile, profile_frame(profile, growth->site.frame)->place)->symbol;

        verdict =
            (struct verdict){true, "", growth->bytes_per_second * (double)scene.length_ns / SECOND / MIB,
                             growth->time_left_ns};
        strncpy(verdict.caller, profile_text(profile, profile_symbol(profile, symbol)->function) ?: "",
                sizeof(verdict.caller) - 1);
    }
    return verdict;
}

static double noise(double time)
{
    return fmod(fabs(sin(time * 12345.678)) * 43758.5453, 1);
}

static double leak(double time)
{
    return 10 * time;
}
static double fast_leak(double time)
{
    return 4000 * time;
}
static double drain(double time)
{
    return 10 * (1 - time);
}
static double churn(double time)
{
    return 200 + 800 * noise(time);
}
static double wobble(double time)
{
    return 10 + noise(time);
}
static double late_leak(double time)
{
    return 100 + 100 * fmax(time - 0.85, 0);
}
static double leak_after_warm_up(double time)
{
    return 500 * fmin(time * 5, 1) + 20 * time;
}
static double warm_up(double time)
{
    return 500 * fmin(time * 5, 1);
}
static double filled_cache(double time)
{
    return 500 * fmin(time, 0.7);
}
static double filling_ever_slower(double time)
{
    return 500 * (1 - exp(-4 * time));
}
static double one_step(double time)
{
    return time < 0.5 ? 100 : 600;
}
static double collected_heap(double time)
{
    return 100 + 400 * fmod(time * 3.9, 1);
}
static double leaking_heap(double time)
{
    return 100 * time + 400 * fmod(time * 20, 1);
}

TEST(a_small_leak_is_found_beside_a_large_churn)
{
    struct verdict verdict = judge((struct scene){churn, .second = leak});

    ck_assert(verdict.grows);
    ck_assert_str_eq(verdict.caller, "second");
    ck_assert_double_eq_tol(verdict.mib, 10, 1);
    ck_assert_int_lt(verdict.time_left_ns, 0);
}

TEST(the_time_left_follows_from_the_limit)
{
    struct verdict verdict = judge((struct scene){leak, .limit = (uint64_t)(30 * MIB)});

    ck_assert_double_eq_tol((double)verdict.time_left_ns / HOUR, 2, 0.02);
}

TEST(a_leak_is_found_however_it_began)
{
    ck_assert_double_eq_tol(judge((struct scene){.first = late_leak}).mib, 100, 5);
    ck_assert_double_eq_tol(judge((struct scene){.first = leak_after_warm_up}).mib, 20, 2);
    ck_assert_double_eq_tol(judge((struct scene){.first = leaking_heap}).mib, 100, 20);
}

TEST(growth_that_no_fault_explains_has_no_caller)
{
    struct verdict verdict = judge((struct scene){.unattributed = leak});

    ck_assert(verdict.grows);
    ck_assert_str_eq(verdict.caller, "");
}

TEST(what_levels_off_is_not_growth)
{
    shape *const shapes[] = {churn,    warm_up,        filled_cache, filling_ever_slower,
                             one_step, collected_heap, drain};

    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        for (int64_t length_ns = 10 * SECOND; length_ns < 7 * DAY; length_ns *= 20) {
            ck_assert_msg(!judge((struct scene){shapes[i], .length_ns = length_ns}).grows, "shape %zu", i);
            ck_assert_msg(!judge((struct scene){shapes[i], wobble, .length_ns = length_ns}).grows,
                          "shape %zu, wobbling", i);
        }
    }
}

TEST(pages_that_only_change_hands_are_not_growth)
{
    ck_assert(!judge((struct scene){leak, .second = drain}).grows);
    ck_assert(!judge((struct scene){leak, .unattributed = drain}).grows);
}

TEST(a_brief_rush_is_a_program_that_loads)
{
    ck_assert(!judge((struct scene){fast_leak, .length_ns = 5 * SECOND}).grows);
    ck_assert(!judge((struct scene){leak, .length_ns = SECOND}).grows);
    ck_assert(judge((struct scene){fast_leak, .length_ns = 2 * MINUTE}).grows);
}

TEST(the_censuses_that_a_fold_keeps_give_the_same_verdicts)
{
    ck_assert_double_eq_tol(
        judge((struct scene){churn, leak, .length_ns = DAY, .folded_bytes = 32 << 10}).mib, 10, 1);
    ck_assert(!judge((struct scene){filled_cache, wobble, .length_ns = DAY, .folded_bytes = 32 << 10}).grows);
}

static double random_churn(UNUSED double time)
{
    return 200 + 800 * drand48();
}

TEST(noise_hardly_ever_makes_a_leak_or_hides_one)
{
    int made = 0, hidden = 0;

    srand48(1);
    for (int round = 0; round < 300; round++) {
        made += judge((struct scene){.first = random_churn}).grows;
        hidden += !streq(judge((struct scene){random_churn, .second = leak}).caller, "second");
    }
    printf("noise made %d leaks and hid %d, in 300 tries each\n", made, hidden);
    ck_assert_int_le(made + hidden, 1);
}
