#include "live/fold.h"
#include "metrics/counters.h"
#include "model/random_profile.h"
#include "unit.h"

#include <stdio.h>

#define START_NS (1700000000 * SECOND)

struct scene {
    struct profile *profile;
    struct counters *counters;
    struct buffer text;
    int64_t now_ns;
};

static void scene_release(struct scene *scene)
{
    profile_free(scene->profile);
    counters_free(scene->counters);
    buffer_release(&scene->text);
}

#define SCENE(name) \
    __attribute__((cleanup(scene_release))) struct scene name = {empty_profile(), .now_ns = START_NS}; \
    ck_assert_ok(counters_new(&(name).counters))

static uint32_t thread_in(struct scene *scene, unsigned unit)
{
    struct thread_row thread = {.cgroup = profile_stringf(scene->profile, "/a.slice/u%u.service", unit)};

    return profile_put_thread(scene->profile, &thread);
}

static void add_faults(struct scene *scene, unsigned unit, uint64_t count, uint64_t each_ns)
{
    struct fault_row fault = {.thread = thread_in(scene, unit),
                              .cause = CAUSE_COW,
                              .latency = latency_class(each_ns),
                              .span = {scene->now_ns, scene->now_ns},
                              .count = count,
                              .time_ns = count * each_ns};

    profile_put_fault(scene->profile, &fault);
}

static void scrape(struct scene *scene)
{
    buffer_clear(&scene->text);
    counters_update(scene->counters, scene->profile);
    counters_expose(scene->counters, scene->now_ns, &scene->text);
    ck_assert_ok(scene->text.error);
}

#define assert_line(scene, line) ck_assert_msg(strstr((scene).text.data, "\n" line "\n"), "no line %s", line)
#define FAULTS(unit) "faultd_faults_total{cause=\"cow\",unit=\"" unit "\"} "
#define BUCKET(bound) \
    "faultd_fault_duration_seconds_bucket{cause=\"cow\",unit=\"u1.service\",le=\"" bound "\"} "

TEST(each_duration_is_in_the_bucket_of_its_bounds)
{
    SCENE(scene);
    static const uint64_t durations[] = {1, 1023, 1025, 4095, 4097, SECOND, 5 * SECOND};

    for (size_t i = 0; i < ARRAY_SIZE(durations); i++)
        add_faults(&scene, 1, 1, durations[i]);
    scrape(&scene);
    assert_line(scene, BUCKET("1.024e-06") "2");
    assert_line(scene, BUCKET("4.096e-06") "4");
    assert_line(scene, BUCKET("1.6384e-05") "5");
    assert_line(scene, BUCKET("0.268435456") "5");
    assert_line(scene, BUCKET("1.073741824") "6");
    assert_line(scene, BUCKET("+Inf") "7");
    assert_line(scene, "faultd_fault_duration_seconds_sum{cause=\"cow\",unit=\"u1.service\"} 6.000010241");
}

static void visit_no_roots(UNUSED void *context, UNUSED root_visitor *visitor, UNUSED void *state)
{
}

TEST(a_fold_that_forgets_the_unit_changes_no_counter)
{
    SCENE(scene);

    add_faults(&scene, 1, 10, 500);
    scrape(&scene);
    add_faults(&scene, 1, 5, 500);
    counters_update(scene.counters, scene.profile);
    ck_assert_ok(profile_fold(&scene.profile, &(struct fold){.now_ns = START_NS, .roots = {visit_no_roots}}));
    ck_assert_uint_eq(profile_fault(scene.profile, 1)->thread, 0);
    counters_skip(scene.counters, scene.profile);
    add_faults(&scene, 1, 2, 500);
    scrape(&scene);
    scrape(&scene);
    assert_line(scene, FAULTS("u1.service") "17");
    ck_assert_ptr_null(strstr(scene.text.data, "{cause=\"cow\"}"));
}

TEST(only_a_long_idle_unit_gives_its_place_to_a_new_one)
{
    SCENE(scene);

    for (unsigned unit = 1; unit <= COUNTERS_MAX_UNITS; unit++, scene.now_ns++)
        add_faults(&scene, unit, 1, 500);
    add_faults(&scene, 200, 7, 500);
    scrape(&scene);
    assert_line(scene, FAULTS("[other]") "7");

    scene.now_ns += COUNTERS_IDLE_NS + SECOND;
    scrape(&scene);
    add_faults(&scene, 200, 3, 500);
    add_faults(&scene, 1, 1, 9000); /* The idlest wakes up, in a later row. */
    scrape(&scene);
    assert_line(scene, FAULTS("[other]") "7");
    assert_line(scene, FAULTS("u200.service") "3");
    assert_line(scene, FAULTS("u1.service") "2");
    assert_line(scene, FAULTS("u3.service") "1");
    ck_assert_ptr_null(strstr(scene.text.data, "\"u2.service\""));
}

TEST(a_guest_cannot_make_up_labels)
{
    SCENE(scene);
    struct hypercall_row calls = {.thread = thread_in(&scene, 1), .count = 2};

    for (calls.nr = 9; calls.nr < 10009; calls.nr++)
        profile_put_hypercall(scene.profile, &calls);
    profile_put_guest_fault(scene.profile, &(struct guest_fault_row){.thread = calls.thread, .count = 4});
    scrape(&scene);
    assert_line(scene, "faultd_hypercalls_total{abi=\"kvm\",name=\"KVM_HC_SEND_IPI\",unit=\"u1.service\"} 2");
    assert_line(scene, "faultd_hypercalls_total{abi=\"kvm\",name=\"[other]\",unit=\"u1.service\"} 19992");
    assert_line(scene, "faultd_guest_faults_total{unit=\"u1.service\"} 4");
}

/* `samples` timed faults with the cause, and `counted` more that each of them stands for a share of. */
static void add_sampled(struct scene *scene, unsigned unit, uint8_t cause, uint64_t samples, uint64_t counted)
{
    struct fault_row fault = {.thread = thread_in(scene, unit),
                              .severity = SEVERITY_MINOR,
                              .flags = FAULT_SKIPPED,
                              .count = counted};

    profile_put_fault(scene->profile, &fault);
    fault.flags = 0;
    fault.cause = cause;
    fault.latency = latency_class(MILLISECOND);
    fault.count = samples;
    fault.time_ns = samples * MILLISECOND;
    fault.weight = counted * WEIGHT_ONE;
    if (samples)
        profile_put_fault(scene->profile, &fault);
}

TEST(later_samples_and_other_units_change_nothing_that_was_estimated)
{
    SCENE(scene);

    add_sampled(&scene, 1, CAUSE_COW, 1, 99);
    add_sampled(&scene, 2, 0, 0, 7);
    scrape(&scene);
    assert_line(scene, FAULTS("u1.service") "100");
    add_sampled(&scene, 1, CAUSE_ZERO_FILL, 50, 150);
    scrape(&scene);
    assert_line(scene, FAULTS("u1.service") "100");
    assert_line(scene, BUCKET("+Inf") "100");
    assert_line(scene, "faultd_faults_total{cause=\"zero-fill\",unit=\"u1.service\"} 200");
    assert_line(scene, "faultd_estimated_faults_total{unit=\"u1.service\"} 249");
    assert_line(scene, "faultd_faults_total{unit=\"u2.service\"} 7");
}
