#include "base/clock.h"
#include "live/fold.h"
#include "model/random_profile.h"
#include "symbols/code_name.h"
#include "unit.h"

#define NOW (1800000000 * SECOND)
#define BUILD_SITES 500
#define HOT_IP 1
#define HOT_COUNT 1000000
#define ROOT_IP 0xabcd

struct totals {
    uint64_t faults, untraced, huge, major, writes, time_ns, bytes, pages, lost, hypercalls, guest_faults;
};

static void add_faults_to(struct totals *totals, const struct fault_row *fault)
{
    *(fault->flags & FAULT_UNTRACED ? &totals->untraced : &totals->faults) += fault->count;
    totals->huge += fault->flags & FAULT_HUGE ? fault->count : 0;
    totals->major += fault->severity == SEVERITY_MAJOR ? fault->count : 0;
    totals->writes += fault->kind == KIND_WRITE ? fault->count : 0;
    totals->time_ns += fault->time_ns;
    totals->bytes += fault->bytes;
}

/* A dropped page must turn into a loss of its own kind. */
static struct totals totals_of(const struct profile *profile)
{
    struct totals totals = {0};

    PROFILE_FOREACH (profile, TABLE_FAULTS, id)
        add_faults_to(&totals, profile_fault(profile, id));
    PROFILE_FOREACH (profile, TABLE_PAGES, id)
        totals.pages += profile_page(profile, id)->count;
    PROFILE_FOREACH (profile, TABLE_LOSSES, id)
        *(profile_loss(profile, id)->kind == LOSS_PAGES ? &totals.pages : &totals.lost) +=
            profile_loss(profile, id)->count;
    PROFILE_FOREACH (profile, TABLE_HYPERCALLS, id)
        totals.hypercalls += profile_hypercall(profile, id)->count;
    PROFILE_FOREACH (profile, TABLE_GUEST_FAULTS, id)
        totals.guest_faults += profile_guest_fault(profile, id)->count;
    return totals;
}

static uint32_t add_stack(struct profile *profile, uint64_t ip, uint64_t caller_ip)
{
    uint32_t frames[] = {profile_put_frame(profile, &(struct frame_row){.ip = ip}),
                         profile_put_frame(profile, &(struct frame_row){.ip = caller_ip})};

    return profile_stack_of(profile, frames, ARRAY_SIZE(frames), true);
}

/* One of everything that is counted, up to a week old. */
static void add_events(struct profile *profile, uint64_t ip, uint64_t count, unsigned *seed)
{
    static const uint8_t flags[] = {0, 0, FAULT_HUGE, FAULT_SEQUENTIAL, FAULT_UNTRACED};
    uint32_t pid = ip == HOT_IP ? 2 : 1 + rand_r(seed) % 200;
    uint32_t process =
        profile_put_process(profile, &(struct process_row){.host_pid = pid, .exited_ns = pid > 10});
    uint32_t thread = profile_put_thread(profile, &(struct thread_row){.process = process});
    uint32_t stack = add_stack(profile, ip, ip == HOT_IP ? 2 : rand_r(seed) % 5);
    int64_t time = NOW - rand_r(seed) % (1 << rand_r(seed) % 20) * SECOND;
    struct span span = {time, time + 1};

    profile_put_fault(profile, &(struct fault_row){.bucket_ns = time,
                                                   .thread = thread,
                                                   .frame = profile_stack(profile, stack)->frame,
                                                   .stack = stack,
                                                   .kind = 1 + rand_r(seed) % 4,
                                                   .severity = 1 + rand_r(seed) % 2,
                                                   .flags = flags[rand_r(seed) % ARRAY_SIZE(flags)],
                                                   .span = span,
                                                   .count = count,
                                                   .time_ns = rand_r(seed),
                                                   .bytes = rand_r(seed)});
    profile_put_page(profile,
                     &(struct page_row){.address = ip, .thread = thread, .span = span, .count = count});
    profile_put_loss(profile, &(struct loss_row){time, LOSS_FAULTS, span, count});
    profile_put_hypercall(profile, &(struct hypercall_row){time, ip, thread, .span = span, .count = count});
    profile_put_guest_fault(profile,
                            &(struct guest_fault_row){time, ip, thread, .span = span, .count = count});
}

static void add_busy_spell(struct profile *profile, unsigned *seed)
{
    for (int i = 0; i < 3000; i++)
        add_events(profile, 10 + rand_r(seed) % 2000, 1 + rand_r(seed) % 20, seed);
}

static void visit_stack(void *context, root_visitor *visitor, void *state)
{
    visitor(state, TABLE_STACKS, context);
}

static void fold_to(struct profile **profile, size_t bytes, uint32_t *root)
{
    struct totals before = totals_of(*profile);

    ck_assert_ok(profile_fold(profile, &(struct fold){bytes, 500, NOW, .roots = {visit_stack, root}}));
    struct totals after = totals_of(*profile);
    ck_assert_mem_eq(&before, &after, sizeof(before));
    ck_assert_uint_le(profile_count(*profile, TABLE_PAGES), 500);
    ck_assert_uint_eq(profile_frame(*profile, profile_stack(*profile, *root)->frame)->ip, ROOT_IP);
}

TEST(folding_again_and_again_to_any_size_keeps_the_totals_and_the_roots)
{
    static const size_t targets[] = {SIZE_MAX, 600 << 10, 64 << 10, 900 << 10, 200 << 10, 64 << 10};
    AUTO(profile_free) struct profile *profile = empty_profile();
    unsigned seed = 1;

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        add_busy_spell(profile, &seed);
        uint32_t root = add_stack(profile, ROOT_IP, i);

        fold_to(&profile, targets[i], &root);
        ck_assert_uint_le(profile_bytes(profile), targets[i]);
    }
}

TEST(cold_rows_go_first_and_are_marked)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint32_t root = add_stack(profile, ROOT_IP, 0);
    uint64_t hot = 0, folded = 0;
    unsigned seed = 1;

    add_busy_spell(profile, &seed);
    add_events(profile, HOT_IP, HOT_COUNT, &seed);
    fold_to(&profile, profile_bytes(profile) / 2, &root);

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        bool whole = fault->thread && fault->frame && fault->stack;

        ck_assert(whole || fault->flags & FAULT_OTHER);
        folded += !whole;
        hot += whole && profile_frame(profile, fault->frame)->ip == HOT_IP ? fault->count : 0;
    }
    ck_assert(hot == HOT_COUNT && folded > 0);
}

TEST(with_room_to_spare_only_old_times_grow_coarser)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint32_t root = add_stack(profile, ROOT_IP, 0);

    for (int64_t time = NOW - 600 * SECOND; time < NOW + 5 * SECOND; time += SECOND)
        profile_put_fault(profile, &(struct fault_row){.bucket_ns = time, .span = {time, time}, .count = 1});
    fold_to(&profile, SIZE_MAX, &root);

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        ck_assert_uint_eq(fault->count, fault->bucket_ns < NOW - 120 * SECOND ? 60 : 1);
        ck_assert(!fault->flags &&
                  fault->span.last_ns == fault->bucket_ns + (int64_t)(fault->count - 1) * SECOND);
    }
}

TEST(short_processes_fold_into_one_for_each_name_and_owner)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint32_t root = add_stack(profile, ROOT_IP, 0),
             place = profile_put_place(profile, &(struct place_row){.offset = 7});
    uint64_t by_owner[2][2] = {0};

    for (uint32_t pid = 1; pid <= 4000; pid++) {
        struct process_row process = {.host_pid = pid,
                                      .exited_ns = 1,
                                      .comm = profile_string(profile, "cc"),
                                      .uid_plus_one = pid % 2,
                                      .protected = pid / 2 % 2};
        struct thread_row thread = {profile_put_process(profile, &process),
                                    .cgroup = profile_string(profile, "/ci")};

        uint32_t frames[] = {profile_put_frame(profile, &(struct frame_row){pid, place}),
                             profile_put_frame(profile, &(struct frame_row){pid + 10000, place})};

        profile_put_fault(profile, &(struct fault_row){NOW, profile_put_thread(profile, &thread), frames[0],
                                                       profile_stack_of(profile, frames, 2, true),
                                                       .span = {NOW, NOW}, .count = 1});
    }
    fold_to(&profile, 64 << 10, &root);

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        const struct thread_row *thread = profile_thread(profile, fault->thread);
        const struct process_row *process = profile_process(profile, thread->process);

        ck_assert(!!(fault->flags & FAULT_OTHER) == !!process->stand_in);
        ck_assert_str_eq(profile_text(profile, process->comm), "cc");
        ck_assert_str_eq(profile_text(profile, thread->cgroup), "/ci");
        ck_assert_uint_eq(profile_place(profile, profile_frame(profile, fault->frame)->place)->offset, 7);
        ck_assert(profile_stack(profile, fault->stack)->frame == fault->frame &&
                  profile_stack(profile, fault->stack)->caller);
        by_owner[process->uid_plus_one][process->protected] += fault->count;
    }
    ck_assert(by_owner[0][0] == 1000 && by_owner[0][1] == 1000 && by_owner[1][0] == 1000 &&
              by_owner[1][1] == 1000);
}

#define QUIET_PID 1
#define NOISY_PID 2
#define QUIET_ROWS 40
#define NOISY_ROWS 8000

enum flood {
    FLOOD_THREADS,
    FLOOD_THREAD_NAMES,
    FLOOD_MAPPINGS,
    FLOOD_FILES,
    FLOOD_STACKS,
    FLOOD_SITES,
    FLOOD_PAGES,
    FLOOD_RELEASES,
    FLOOD_LIVE_PROCESSES,
    FLOOD_EXITED_PROCESSES,
    FLOOD_PROGRAMS,
    FLOOD_COUNT,
};

/* The fault differs from its process's others in what `flood` says, and only in that. */
static void add_varied_fault(struct profile *profile, uint32_t pid, enum flood flood, uint32_t n)
{
#define VARY(kind) (flood == (kind) ? n : 0)
    bool has_exited = flood == FLOOD_EXITED_PROCESSES || flood == FLOOD_PROGRAMS;
    uint32_t process = profile_put_process(
        profile, &(struct process_row){.host_pid = pid + (has_exited ? n : VARY(FLOOD_LIVE_PROCESSES) % 200),
                                       .pid = pid,
                                       .exited_ns = has_exited,
                                       .comm = profile_string(profile, "job"),
                                       .binary = flood == FLOOD_LIVE_PROCESSES ? 1 : VARY(FLOOD_PROGRAMS)});
    struct thread_row thread = {process, 9 + VARY(FLOOD_THREADS),
                                .name = profile_stringf(profile, "t%u", VARY(FLOOD_THREAD_NAMES))};
    struct mapping_row mapping = {.anchor = 1 + VARY(FLOOD_MAPPINGS),
                                  .process = process,
                                  .name = profile_stringf(profile, "/f%u", VARY(FLOOD_FILES))};
    struct release_row release = {process, add_stack(profile, 3, 4 + VARY(FLOOD_RELEASES)), RELEASE_MUNMAP,
                                  .calls = 1};
    struct fault_row fault = {.bucket_ns = NOW,
                              .thread = profile_put_thread(profile, &thread),
                              .stack = add_stack(profile, 5 + VARY(FLOOD_SITES),
                                                 6 + VARY(FLOOD_STACKS) + VARY(FLOOD_LIVE_PROCESSES)),
                              .mapping = profile_put_mapping(profile, &mapping),
                              .release = profile_put_release(profile, &release),
                              .span = {NOW, NOW},
                              .count = pid == QUIET_PID ? 1 : 4};

    fault.frame = profile_stack(profile, fault.stack)->frame;
    profile_put_fault(profile, &fault);
    profile_put_page(profile,
                     &(struct page_row){VARY(FLOOD_PAGES), fault.mapping, fault.thread, {NOW, NOW + pid}, 1});
#undef VARY
}

static const struct process_row *process_of(const struct profile *profile, uint32_t thread)
{
    return profile_process(profile, profile_thread(profile, thread)->process);
}

static void check_neighbours(enum flood flood, int64_t bucket_ns)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint64_t quiet = 0, quiet_pages = 0, noisy = 0, noisy_with_stack = 0;

    for (uint32_t n = 1; n <= QUIET_ROWS; n++)
        add_varied_fault(profile, QUIET_PID, n % FLOOD_LIVE_PROCESSES, n);
    for (uint32_t n = 1; n <= NOISY_ROWS; n++)
        add_varied_fault(profile, NOISY_PID, flood, n);
    ck_assert_ok(profile_fold(&profile, &(struct fold){200 << 10, 500, NOW, .bucket_ns = bucket_ns}));
    ck_assert_uint_le(profile_bytes(profile), 200 << 10);

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        const struct process_row *process = process_of(profile, fault->thread);

        quiet += process->pid == QUIET_PID && !fault->flags ? fault->count : 0;
        noisy += process->pid == NOISY_PID ? fault->count : 0;
        noisy_with_stack += process->pid != QUIET_PID && fault->stack && fault->release ? fault->count : 0;
    }
    PROFILE_FOREACH (profile, TABLE_PAGES, id)
        if (process_of(profile, profile_page(profile, id)->thread)->pid == QUIET_PID)
            quiet_pages += profile_page(profile, id)->count;
    ck_assert_msg(quiet == QUIET_ROWS && quiet_pages == QUIET_ROWS, "flood %d cost the quiet one detail",
                  flood);
    ck_assert_msg(flood > FLOOD_LIVE_PROCESSES || noisy == 4UL * NOISY_ROWS, "flood %d lost a total", flood);
    if (flood != FLOOD_STACKS && flood != FLOOD_SITES && flood != FLOOD_LIVE_PROCESSES &&
        flood != FLOOD_PROGRAMS)
        ck_assert_msg(noisy_with_stack == 4UL * NOISY_ROWS, "flood %d cost its owner stacks", flood);
}

TEST(whoever_takes_the_memory_loses_what_takes_it_and_a_quiet_process_nothing)
{
    for (enum flood flood = 0; flood < FLOOD_COUNT; flood++)
        check_neighbours(flood, flood % 2 ? SECOND : 0);
}

static void add_run(struct profile *profile, uint32_t pid, const char *name, uint64_t faults_a_site)
{
    struct process_row process = {.host_pid = pid, .exited_ns = NOW, .comm = profile_string(profile, name)};
    uint32_t id = profile_put_process(profile, &process);
    struct fault_row fault = {.bucket_ns = NOW - pid % 10 * SECOND,
                              .thread = profile_put_thread(profile, &(struct thread_row){.process = id}),
                              .count = faults_a_site};

    fault.span = (struct span){fault.bucket_ns, fault.bucket_ns};
    for (uint32_t site = 1; site <= BUILD_SITES; site++) {
        uint32_t place = profile_put_place(profile, &(struct place_row){.offset = site});
        struct mapping_row mapping = {.process = id, .anchor = site};

        fault.frame = profile_put_frame(profile, &(struct frame_row){pid, place});
        for (uint32_t depth = 0; depth < 8; depth++)
            mapping.origin = profile_put_stack(profile, &(struct stack_row){fault.frame, mapping.origin, 0});
        fault.mapping = profile_put_mapping(profile, &mapping);
        profile_put_fault(profile, &fault);
    }
}

/* Its runs, its seconds and the origins of its mappings each take more room than its sites. */
TEST(the_compiler_of_a_build_keeps_all_its_sites)
{
    static const char *const programs[] = {"cc1", "as", "gcc", "make", "sh"};
    AUTO(profile_free) struct profile *profile = empty_profile();

    for (uint32_t pid = 1; pid <= 55; pid++)
        add_run(profile, pid, programs[pid / 11 % 5], pid / 11 % 5 ? 1 : 100);
    ck_assert_ok(profile_fold(&profile, &(struct fold){512 << 10, .now_ns = NOW + 1, .is_stored = true}));
    ck_assert_uint_le(profile_bytes(profile), 512 << 10);
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (!fault->frame)
            ck_assert_str_ne(profile_text(profile, process_of(profile, fault->thread)->comm), "cc1");
    }
}

TEST(a_crowd_of_programs_keeps_its_sites_and_the_busiest_its_name)
{
    enum {
        PROGRAMS = 1500,
        COMMON_SITES = 30,
        BUSY = 700
    };
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint64_t of_busy = 0;

    for (uint32_t n = 1; n <= PROGRAMS; n++) {
        struct process_row process = {
            .host_pid = n, .exited_ns = 1, .comm = profile_stringf(profile, "p%u", n), .binary = n};
        uint32_t thread = profile_put_thread(
            profile, &(struct thread_row){.process = profile_put_process(profile, &process)});

        for (uint32_t site = 0; site <= COMMON_SITES; site++) {
            uint32_t place = profile_put_place(profile, &(struct place_row){.offset = site ?: n << 8});

            profile_put_fault(profile,
                              &(struct fault_row){NOW, thread,
                                                  profile_put_frame(profile, &(struct frame_row){n, place}),
                                                  .span = {NOW, NOW}, .count = n == BUSY ? 10 : 1});
        }
        if (n % 500 == 0)
            ck_assert_ok(profile_fold(&profile, &(struct fold){1 << 20, .now_ns = NOW}));
    }
    ck_assert_uint_le(profile_bytes(profile), 1 << 20);
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (!profile_frame(profile, fault->frame)->place)
            ck_abort_msg("a site was lost");
        of_busy += process_of(profile, fault->thread)->binary == BUSY ? fault->count : 0;
    }
    ck_assert_uint_eq(of_busy, 10UL * (COMMON_SITES + 1));
}

/* The code of every third program /tmp/pN is init(), and that of the others main(). */
static void name_new_places(struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_PLACES, id) {
        const struct place_row *place = profile_place(profile, id);
        const char *path = profile_text(profile, profile_object(profile, place->object)->path);

        if (!place->symbol)
            profile_name_place(
                profile, id,
                &(struct code_name){
                    .level_count = 1,
                    .levels = {{strtoul(path + strlen("/tmp/p"), NULL, 10) % 3 ? "main" : "init"}}});
    }
}

TEST(a_crowd_of_programs_keeps_the_functions_of_its_own_files)
{
    enum {
        PROGRAMS = 6000
    };
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint64_t counts[2] = {0};

    for (uint32_t n = 1; n <= PROGRAMS; n++) {
        struct process_row process = {
            .host_pid = n, .exited_ns = 1, .comm = profile_stringf(profile, "p%u", n), .binary = n};
        uint32_t thread = profile_put_thread(
            profile, &(struct thread_row){.process = profile_put_process(profile, &process)});
        struct object_row file = {.path = profile_stringf(profile, "/tmp/p%u", n), .kind = OBJECT_FILE};
        uint32_t place =
            profile_put_place(profile, &(struct place_row){.object = profile_put_object(profile, &file)});

        profile_put_fault(profile, &(struct fault_row){
                                       NOW, thread, profile_put_frame(profile, &(struct frame_row){n, place}),
                                       .span = {NOW, NOW}, .count = 1});
        /* The last hundred get their names only after the fold. */
        if (n % 1500 == 0)
            ck_assert_ok(profile_fold(&profile, &(struct fold){256 << 10, .now_ns = NOW}));
        if (n % 1500 == 1400 || n % 1500 == 0)
            name_new_places(profile);
    }
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        uint32_t symbol = profile_place(profile, profile_frame(profile, fault->frame)->place)->symbol;

        if (symbol)
            counts[streq(profile_text(profile, profile_symbol(profile, symbol)->function), "init")] +=
                fault->count;
    }
    ck_assert_uint_eq(counts[0], PROGRAMS * 2UL / 3);
    ck_assert_uint_eq(counts[1], PROGRAMS / 3);
}

TEST(live_processes_keep_their_totals_with_no_room_at_all)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint64_t counts[200] = {0};

    for (uint32_t n = 0; n < 2000; n++)
        add_varied_fault(profile, NOISY_PID, FLOOD_LIVE_PROCESSES, n);
    ck_assert_ok(profile_fold(&profile, &(struct fold){.bucket_ns = SECOND}));
    ck_assert_uint_eq(profile_count(profile, TABLE_FAULTS), ARRAY_SIZE(counts));
    PROFILE_FOREACH (profile, TABLE_FAULTS, id)
        counts[process_of(profile, profile_fault(profile, id)->thread)->host_pid - NOISY_PID] +=
            profile_fault(profile, id)->count;
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        ck_assert_uint_eq(counts[i], 40);
}

TEST(a_stand_in_has_the_releases_and_cpu_time_of_its_runs)
{
    AUTO(profile_free) struct profile *profile = empty_profile();
    uint64_t calls = 0, cpu_ns = 0;

    for (uint32_t n = 1; n <= 3000; n++) {
        add_varied_fault(profile, NOISY_PID, FLOOD_EXITED_PROCESSES, n);
        profile_put_usage(profile, &(struct usage_row){profile_count(profile, TABLE_PROCESSES), .cpu_ns = 7});
        if (n % 1000 == 0)
            ck_assert_ok(profile_fold(&profile, &(struct fold){32 << 10, .now_ns = NOW}));
    }
    PROFILE_FOREACH (profile, TABLE_RELEASES, id)
        calls += profile_release(profile, id)->calls;
    PROFILE_FOREACH (profile, TABLE_USAGE, id)
        cpu_ns += profile_usage(profile, id)->cpu_ns;
    ck_assert(profile_count(profile, TABLE_PROCESSES) < 100 && calls == 3000 && cpu_ns == 21000);
}
