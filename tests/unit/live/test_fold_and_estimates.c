/* Seeded properties of random mixes of processes, sampling and folding. */
#include "../query/sample.h"
#include "base/clock.h"
#include "explain/explain.h"
#include "live/fold.h"
#include "query/report.h"

#define NOW (1800000000 * SECOND)
#define PROCESSES 48
#define CALLERS 6
#define SECONDS 6
#define BINARIES 3
#define USERS 2

/* A caller always has the same cause and duration. Callers 0 and 1 free their memory through jemalloc. */
static const uint8_t causes[CALLERS] = {CAUSE_ZERO_FILL, CAUSE_ZERO_FILL,   CAUSE_ZERO_FILL,
                                        CAUSE_COW,       CAUSE_FILE_CACHED, CAUSE_NUMA};
#define TIME_NS(caller) (UINT64_C(2000) << (caller))
#define USES_JEMALLOC(caller) ((caller) < 2)

struct world {
    struct profile *profile;
    unsigned seed;
    uint32_t site, callers[CALLERS], jemalloc, munmap; /* places */
    struct {
        uint32_t binary;
        uint64_t faults[CALLERS];
    } truth[PROCESSES + 1];
};

static uint32_t place_of(struct profile *profile, const char *path, uint64_t offset, const char *name)
{
    return profile_frame(profile, add_frame(profile, path, offset, name))->place;
}

/* A fold renumbers the rows. */
static void find_places(struct world *world)
{
    world->site = place_of(world->profile, "/lib/libc.so.6", 1, "memset");
    world->munmap = place_of(world->profile, "/lib/libc.so.6", 2, "munmap");
    world->jemalloc = place_of(world->profile, "/lib/libjemalloc.so.2", 3, "free");
    for (int caller = 0; caller < CALLERS; caller++)
        world->callers[caller] =
            place_of(world->profile, "/bin/job", caller, (char[]){(char)('a' + caller), 0});
}

static void world_start(struct world *world, unsigned seed)
{
    *world = (struct world){.seed = seed};
    ck_assert_ok(profile_new(&world->profile));
    profile_put_source(world->profile, &(struct source_row){.began_ns = NOW,
                                                            .ended_ns = NOW + SECONDS * SECOND,
                                                            .clock = SOURCE_CLOCK_UNIX,
                                                            .capture = CAPTURE_STACKS});
    find_places(world);
}

static uint32_t stack_in(struct world *world, uint32_t pid, uint32_t inner, uint32_t outer)
{
    uint32_t frames[] = {profile_put_frame(world->profile, &(struct frame_row){pid << 8 | inner, inner}),
                         profile_put_frame(world->profile, &(struct frame_row){pid << 8 | outer, outer})};

    return profile_stack_of(world->profile, frames, ARRAY_SIZE(frames), true);
}

/* Writes rows as the recorder does: one fault in `one_in` is a sample, and one sample in `timed_one_in` is
 * timed. */
static void add_faults(struct world *world, uint32_t thread, int second, int caller, unsigned count,
                       unsigned one_in, unsigned timed_one_in)
{
    struct profile *profile = world->profile;
    uint32_t process = profile_thread(profile, thread)->process, pid = profile_process(profile, process)->pid;
    uint32_t stack = stack_in(world, pid, world->site, world->callers[caller]);
    struct release_row release = {
        process,
        stack_in(world, pid, world->munmap, USES_JEMALLOC(caller) ? world->jemalloc : world->callers[caller]),
        RELEASE_MUNMAP, .calls = 1};
    struct fault_row counted = {
        NOW + second * SECOND,
        thread,
        profile_stack(profile, stack)->frame,
        .mapping = profile_put_mapping(
            profile, &(struct mapping_row){.anchor = 1 + rand_r(&world->seed) % 8, .process = process}),
        .kind = KIND_WRITE,
        .mode = MODE_USER,
        .severity = SEVERITY_MINOR,
        .flags = FAULT_SKIPPED,
        .span = {NOW + second * SECOND, NOW + second * SECOND}};
    struct fault_row untimed = counted, timed;

    untimed.stack = stack;
    untimed.release = profile_put_release(profile, &release);
    timed = untimed;
    timed.flags = 0;
    timed.cause = causes[caller];
    timed.latency = latency_class(TIME_NS(caller));
    for (unsigned i = 0; i < count; i++)
        (rand_r(&world->seed) % one_in         ? &counted
         : rand_r(&world->seed) % timed_one_in ? &untimed
                                               : &timed)
            ->count++;
    timed.time_ns = timed.count * TIME_NS(caller);
    timed.weight = timed.count * (one_in - 1) * WEIGHT_ONE;
    untimed.weight = untimed.count * (one_in - 1) * WEIGHT_ONE;

    const struct fault_row *rows[] = {&counted, &untimed, &timed};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (rows[i]->count)
            profile_put_fault(profile, rows[i]);
    world->truth[pid].faults[caller] += count;
}

/* All are called "job". A unit has one program, which lets a report ask for it. */
static uint32_t add_thread(struct world *world, uint32_t pid, uint32_t binary, uint32_t tid, bool has_exited)
{
    struct process_row process = {NOW,
                                  .host_pid = pid,
                                  .exited_ns = has_exited ? NOW + SECONDS * SECOND : 0,
                                  .pid = pid,
                                  .comm = profile_string(world->profile, "job"),
                                  .uid_plus_one = 1 + binary / BINARIES,
                                  .binary = 1 + binary % BINARIES};

    world->truth[pid].binary = binary;
    profile_put_usage(world->profile, &(struct usage_row){profile_put_process(world->profile, &process),
                                                          .cpu_ns = 20 * MILLISECOND});
    return profile_put_thread(world->profile,
                              &(struct thread_row){profile_put_process(world->profile, &process), tid,
                                                   .cgroup = profile_stringf(world->profile, "/%u", binary),
                                                   .tid = tid});
}

/* A process uses some of the three callers that its program has. */
static void add_process(struct world *world, uint32_t pid)
{
    static const unsigned rates[] = {1, 3, 50, 2000};
    unsigned binary = rand_r(&world->seed) % (BINARIES * USERS), used = 1 + rand_r(&world->seed) % 7;

    for (int second = 0; second < SECONDS; second++) {
        unsigned one_in = rates[(pid + rand_r(&world->seed) % 2) % ARRAY_SIZE(rates)];
        uint32_t thread = add_thread(world, pid, binary, pid * 100 + rand_r(&world->seed) % 4, pid % 4);

        for (unsigned i = 0; i < 3; i++)
            if (used >> i & 1)
                add_faults(world, thread, second, (int)((binary + i) % CALLERS), rand_r(&world->seed) % 400,
                           one_in, 1 + pid % 3 * 4);
    }
}

/* The true faults of a process, or for PID 0 of a program, under each caller. */
static uint64_t true_faults(const struct world *world, uint32_t pid, uint32_t binary, uint64_t *by_caller)
{
    uint64_t sum = 0;

    memset(by_caller, 0, CALLERS * sizeof(*by_caller));
    for (uint32_t other = 1; other <= PROCESSES; other++)
        for (int caller = 0; caller < CALLERS && (pid ? other == pid : world->truth[other].binary == binary);
             caller++) {
            by_caller[caller] += world->truth[other].faults[caller];
            sum += world->truth[other].faults[caller];
        }
    return sum;
}

static int caller_of(const struct profile *profile, uint32_t stack)
{
    uint32_t frame = profile_stack(profile, profile_stack(profile, stack)->caller)->frame;
    const struct place_row *place = profile_place(profile, profile_frame(profile, frame)->place);

    return profile_text(profile, profile_symbol(profile, place->symbol)->function)[0] - 'a';
}

static void check_report(const struct world *world, const char *options, bool by_pid)
{
    const struct profile *profile = world->profile;
    AUTO(query_free) struct query *query = query_of(options);
    AUTO(report_free) struct report *report = NULL;
    uint64_t by_caller[CALLERS], shown[PROCESSES + 1] = {0}, total = 0;

    ck_assert_ok(report_new(world->profile, query, &report));
    for (size_t i = 0; i < report_count(report); i++) {
        const struct fault_row *fault = report_group(report, i)->fault;
        const struct process_row *process =
            profile_process(profile, profile_thread(profile, fault->thread)->process);
        bool had_cause = !fault->cause;

        total += report_group(report, i)->sums.count;
        shown[process->pid] += report_group(report, i)->sums.count;
        if (!fault->thread)
            continue;
        true_faults(world, by_pid ? process->pid : 0,
                    (process->uid_plus_one - 1) * BINARIES + process->binary - 1, by_caller);
        for (int caller = 0; caller < CALLERS; caller++)
            had_cause |= by_caller[caller] && causes[caller] == fault->cause;
        ck_assert_msg(had_cause, "%s: a cause that the row never had", options);
        ck_assert_msg(!fault->stack || by_caller[caller_of(profile, fault->stack)],
                      "%s: a stack that the row never had", options);
    }
    for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
        uint64_t faults = true_faults(world, pid, 0, by_caller);

        total -= faults;
        if (by_pid && (pid % 4 == 0 || shown[pid]))
            ck_assert_uint_eq(shown[pid], faults);
    }
    ck_assert_uint_eq(total, 0);
}

/* Returns how many findings name an allocator. */
static unsigned check_findings(const struct world *world)
{
    AUTO(query_free) struct query *query = query_of("limit=0");
    AUTO(json_decref) json_t *answer = NULL;
    json_t *row = NULL;
    size_t index = 0;
    unsigned named = 0;

    answer = AS_JSON(explain_answer, world->profile, query);
    json_array_foreach (json_object_get(answer, "rows"), index, row) {
        const char *allocator = json_string_value(json_object_get(row, "allocator"));
        const char *cgroup = json_string_value(json_object_get(row, "cgroup"));
        uint64_t by_caller[CALLERS];

        if (!allocator)
            continue;
        true_faults(world, json_integer_value(json_object_get(row, "pid")), cgroup[1] - '0', by_caller);
        ck_assert(streq(allocator, "jemalloc") && (by_caller[0] || by_caller[1]));
        named++;
    }
    return named;
}

TEST(totals_are_conserved_and_no_row_shows_what_its_group_never_had)
{
    unsigned allocators = 0;

    for (unsigned seed = 1; seed <= 24; seed++) {
        struct world world;

        world_start(&world, seed);
        for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
            add_process(&world, pid);
            if (pid % 16 || seed % 6 == 0)
                continue;
            ck_assert_ok(profile_fold(&world.profile, &(struct fold){(size_t)4096 << rand_r(&world.seed) % 6,
                                                                     .now_ns = NOW + SECONDS * SECOND,
                                                                     .bucket_ns = seed % 2 * SECOND}));
            find_places(&world);
        }
        check_report(&world, "by=pid,stack,cause limit=0", true);
        check_report(&world, "by=pid,tid,time,caller,cause limit=0", true);
        check_report(&world, "by=comm,stack,cause limit=0", false);
        check_report(&world, "by=cgroup,caller,cause limit=0", false);
        allocators += check_findings(&world);
        profile_free(world.profile);
    }
    ck_assert_uint_gt(allocators, 0);
}

/* Each caller goes with another rate: one by its process, the others by their time. */
static void add_uneven_sampling(struct world *world)
{
    uint32_t first = add_thread(world, 1, 0, 1, false), second = add_thread(world, 2, 0, 2, false);

    add_faults(world, first, 0, 0, 2000, 1, 1);
    add_faults(world, first, 1, 1, 4000, 10, 4);
    add_faults(world, first, 2, 2, 8000, 100, 4);
    add_faults(world, second, 1, 3, 6000, 40, 4);
}

TEST(estimates_are_unbiased_where_rates_differ_between_processes_and_over_time)
{
    enum {
        TRIALS = 150
    };
    double faults[CALLERS] = {0}, time_ns[CALLERS] = {0};
    AUTO(query_free) struct query *query = query_of("by=comm,caller");
    struct world world;

    for (unsigned seed = 1; seed <= TRIALS; seed++) {
        struct report *report = NULL;

        world_start(&world, seed);
        add_uneven_sampling(&world);
        ck_assert_ok(report_new(world.profile, query, &report));
        for (size_t i = 0; i < report_count(report); i++) {
            const struct group *group = report_group(report, i);

            faults[caller_of(world.profile, group->fault->stack)] += (double)group->sums.count / TRIALS;
            time_ns[caller_of(world.profile, group->fault->stack)] +=
                (double)sums_time_ns(&group->sums) / TRIALS;
        }
        report_free(report);
        profile_free(world.profile);
    }
    /* The mean's standard error is about 0.6%. By count alone, caller 0 would get seven times its faults. */
    for (int caller = 0; caller < 4; caller++) {
        double truth = (double)(world.truth[1].faults[caller] + world.truth[2].faults[caller]);

        ck_assert_double_eq_tol(faults[caller] / truth, 1, 0.02);
        ck_assert_double_eq_tol(time_ns[caller] / truth / (double)TIME_NS(caller), 1, 0.02);
    }
}

/* A snapshot is untrusted. The sanitizers judge what becomes of its numbers. */
TEST(any_counts_weights_and_flags_can_be_estimated_and_folded)
{
    static const uint64_t edges[] = {0, 1, 255, INT32_MAX, INT64_MAX, UINT64_MAX};

    for (unsigned seed = 1; seed <= 60; seed++) {
        struct world world;

        world_start(&world, seed);
        for (uint32_t pid = 1; pid <= 4; pid++)
            add_process(&world, pid);
        for (int i = 0; i < 40; i++) {
            uint32_t id = 1 + rand_r(&world.seed) % profile_count(world.profile, TABLE_FAULTS);
            struct fault_row fault = *profile_fault(world.profile, id);
            uint64_t *numbers[] = {&fault.count, &fault.weight, &fault.time_ns, &fault.bytes,
                                   &fault.release_gap_ns};

            for (size_t n = 0; n < ARRAY_SIZE(numbers); n++)
                *numbers[n] = edges[rand_r(&world.seed) % ARRAY_SIZE(edges)];
            fault.flags ^= i % 2 * rand_r(&world.seed);
            fault.latency ^= i % 3 ? 0 : rand_r(&world.seed);
            profile_put_fault(world.profile, &fault);
        }
        for (size_t bytes = 16 << 10; bytes; bytes >>= 4) {
            AUTO(query_free) struct query *query = query_of("under=a");

            json_decref(ask(world.profile, "by=comm,stack,released_by sort=time"));
            json_decref(AS_JSON(explain_answer, world.profile, query));
            ck_assert_ok(profile_fold(&world.profile, &(struct fold){bytes, .bucket_ns = SECOND}));
        }
        profile_free(world.profile);
    }
}
