#include "record/live_profile.h"

#include "base/clock.h"
#include "live/fold.h"
#include "live/page.h"
#include "log.h"
#include "record/settings.h"

#define BYTES_A_PAGE_ROW 56
#define MAX_PAGES (1 << 22)
#define RUNS_A_BATCH 32
#define FAULT_KEY_SIZE (offsetof(struct fault_row, flags) + sizeof(uint8_t))

struct live_profile {
    struct profile *profile;
    size_t max_bytes, fold_at_bytes;
    uint32_t max_pages;
    int64_t clock_offset_ns;
    int64_t began_ns;
    struct loss_row unlisted_pages;
    struct slowest slowest, recent_slowest;
    struct fault_follower follower;
    int64_t followed_since_ns;
    struct row_roots other_roots; /* during a fold */
    struct stand_ins stand_ins;
    size_t joined_runs; /* since the last fold of any kind */
    /* The next fault usually shares these with the last. */
    uint32_t last_row, last_frame;
    text_id host;
    char host_name[256];
};

int live_profile_new(size_t max_bytes, size_t slowest_count, struct live_profile **out)
{
    AUTO_FREE struct live_profile *live = malloc(sizeof(*live));

    if (!live)
        return -ENOMEM;
    *live = (struct live_profile){
        .max_bytes = max_bytes,
        .fold_at_bytes = max_bytes,
        .max_pages = MIN(max_bytes / 3 / BYTES_A_PAGE_ROW, MAX_PAGES),
        .began_ns = clock_ns(CLOCK_REALTIME),
        .slowest.capacity = slowest_count,
        .recent_slowest.least_ns = UINT64_MAX, /* until it is asked for */
    };
    if (profile_new(&live->profile) < 0)
        return -ENOMEM;
    live->stand_ins.profile = live->profile;
    gethostname(live->host_name, sizeof(live->host_name) - 1);
    live_set_clock(live);
    *out = TAKE(live);
    return 0;
}

void live_profile_free(struct live_profile *live)
{
    if (!live)
        return;
    profile_free(live->profile);
    stand_ins_release(&live->stand_ins);
    buffer_release(&live->slowest.faults);
    buffer_release(&live->recent_slowest.faults);
    free(live);
}

struct profile *const *live_profile_slot(const struct live_profile *live)
{
    return &live->profile;
}

text_id live_host(struct live_profile *live)
{
    return live->host = live->host ?: profile_string(live->profile, live->host_name);
}

/* Within one tick the coarse clocks differ by exactly the kernel's offset, so every run of faultd agrees. */
int64_t live_set_clock(struct live_profile *live)
{
    int64_t tick = 0;

    do {
        tick = clock_ns(CLOCK_MONOTONIC_COARSE);
        live->clock_offset_ns = clock_ns(CLOCK_REALTIME_COARSE) - tick;
    } while (clock_ns(CLOCK_MONOTONIC_COARSE) != tick);
    return live->clock_offset_ns;
}

int64_t live_unix_ns(const struct live_profile *live, uint64_t record_time)
{
    return (int64_t)record_time + live->clock_offset_ns;
}

int64_t live_bucket_ns(int64_t unix_ns)
{
    return unix_ns - unix_ns % SECOND;
}

void live_follow(struct live_profile *live, const struct fault_follower *follower)
{
    if (!live->follower.take)
        live->followed_since_ns = live_unix_ns(live, clock_ns(CLOCK_MONOTONIC));
    live->follower = follower ? *follower : (struct fault_follower){0};
}

bool live_is_followed(const struct live_profile *live)
{
    return live->follower.take != NULL;
}

static uint32_t frame_of(struct live_profile *live, struct frame_row frame)
{
    if (!frame.ip && frame.place)
        return stand_in_frame_at(&live->stand_ins, frame.place);

    const struct frame_row *last = profile_frame(live->profile, live->last_frame);
    if (last->ip != frame.ip || last->place != frame.place || !live->last_frame)
        live->last_frame =
            profile_find(live->profile, TABLE_FRAMES, &frame) ?: profile_put_frame(live->profile, &frame);
    return live->last_frame;
}

/* Faster than a put, which merges by the schema. */
static void add_to_row(struct live_profile *live, const struct fault_row *fault)
{
    struct fault_row *row = profile_fault(live->profile, live->last_row);

    if (!live->last_row || memcmp(row, fault, FAULT_KEY_SIZE) != 0) {
        live->last_row = profile_find(live->profile, TABLE_FAULTS, fault);
        if (!live->last_row) {
            live->last_row = profile_put_fault(live->profile, fault);
            return;
        }
        row = profile_fault(live->profile, live->last_row);
    }
    fault_add(row, fault);
}

static void count_unlisted_pages(struct live_profile *live, const struct fault_row *row)
{
    struct loss_row *unlisted = &live->unlisted_pages;

    if (!unlisted->count)
        *unlisted = (struct loss_row){row->bucket_ns, LOSS_PAGES, row->span, 0};
    unlisted->span = span_union(unlisted->span, row->span);
    unlisted->count += row->count;
}

/* File pages are what people prefetch, so half of the list is theirs alone. */
static void count_page(struct live_profile *live, const struct recorded_fault *fault)
{
    const struct fault_row *row = &fault->row;
    struct page_row page = {page_start(fault->address), row->mapping, row->thread, row->span, 1};
    uint32_t id = fault->page == PAGE_UNLISTED ? 0 : profile_find(live->profile, TABLE_PAGES, &page);
    uint32_t room = fault->page == PAGE_OF_FILE ? live->max_pages : live->max_pages / 2;

    if (id) {
        profile_page(live->profile, id)->span.last_ns = row->span.last_ns;
        profile_page(live->profile, id)->count++;
    } else if (fault->page != PAGE_UNLISTED && profile_count(live->profile, TABLE_PAGES) < room) {
        profile_put_page(live->profile, &page);
    } else {
        count_unlisted_pages(live, row);
    }
}

static void note_if_slow(struct live_profile *live, const struct recorded_fault *fault,
                         const struct fault_row *row, struct slowest *own)
{
    uint64_t least_ns = MIN(live->slowest.least_ns, live->recent_slowest.least_ns);

    if (row->time_ns <= (own ? MIN(least_ns, own->least_ns) : least_ns))
        return;
    struct slow_fault slow = {*row, fault->address, fault->wait_ns, fault->lock_holder};
    slow.fault.weight = 0;
    if (own)
        slowest_add(own, &slow);
    slowest_add(&live->slowest, &slow);
    slowest_add(&live->recent_slowest, &slow);
}

static void pass_to_follower(const struct live_profile *live, const struct fault_row *row, uint64_t address,
                             uint32_t cpu)
{
    if (live->follower.take && row->span.first_ns >= live->followed_since_ns &&
        !(row->flags & FAULT_UNTRACED))
        live->follower.take(live->follower.context, &(struct single_fault){*row, address, cpu});
}

void live_add_fault(struct live_profile *live, const struct recorded_fault *fault, struct slowest *own)
{
    struct fault_row row = fault->row;

    if (row.stack)
        row.frame = profile_stack(live->profile, row.stack)->frame;
    else if (fault->ip || fault->place || !(row.flags & (FAULT_UNTRACED | FAULT_OTHER)))
        row.frame = frame_of(live, (struct frame_row){fault->ip, fault->place});
    add_to_row(live, &row);
    if (fault->page != PAGE_NOT_WANTED)
        count_page(live, fault);
    note_if_slow(live, fault, &row, own);
    pass_to_follower(live, &row, fault->address, fault->cpu);
}

static void add_batch_of_runs(struct live_profile *live, const struct recorded_run *runs, size_t count)
{
    struct fault_row rows[RUNS_A_BATCH];

    for (size_t i = 0; i < count; i++) {
        const struct recorded_run *run = &runs[i];

        rows[i] = (struct fault_row){
            .bucket_ns = live_bucket_ns(run->span.first_ns),
            .thread = run->thread,
            .frame = frame_of(live, (struct frame_row){run->ip, run->place}),
            .mapping = run->mapping,
            .kind = run->kind,
            .mode = run->mode,
            .severity = run->is_skipped ? SEVERITY_MINOR : 0,
            .flags = run->is_skipped ? FAULT_SKIPPED : 0,
            .span = run->span,
            .count = run->count,
        };
        live->joined_runs += !run->ip;
    }
    profile_add_faults(live->profile, rows, count);
    for (size_t i = 0; i < count; i++) {
        if (runs[i].is_skipped && runs[i].mapping)
            count_unlisted_pages(live, &rows[i]);
        pass_to_follower(live, &rows[i], runs[i].address, runs[i].cpu);
    }
}

void live_add_runs(struct live_profile *live, const struct recorded_run *runs, size_t count)
{
    for (size_t done = 0; done < count; done += RUNS_A_BATCH)
        add_batch_of_runs(live, runs + done, MIN(count - done, RUNS_A_BATCH));
}

struct stand_ins *live_stand_ins(struct live_profile *live)
{
    return &live->stand_ins;
}

void live_restart_recent_slowest(struct live_profile *live, size_t capacity)
{
    buffer_clear(&live->recent_slowest.faults);
    live->recent_slowest = (struct slowest){.faults = live->recent_slowest.faults, .capacity = capacity};
}

void live_flush(struct live_profile *live)
{
    if (live->unlisted_pages.count)
        profile_put_loss(live->profile, &live->unlisted_pages);
    live->unlisted_pages.count = 0;
}

void live_finish(struct live_profile *live, enum capture_level level)
{
    struct source_row source = {
        .name = profile_string(live->profile, "faultd"),
        .host = live_host(live),
        .began_ns = live->began_ns,
        .ended_ns = clock_ns(CLOCK_REALTIME),
        .page_size = page_size(),
        .clock = SOURCE_CLOCK_UNIX,
        .capture = level,
        .features = level >= CAPTURE_TIMING ? SOURCE_CENSUSES : 0,
    };

    settings_describe_host(live->profile, &source);
    slowest_export(&live->slowest, live->profile);
    slowest_export(&live->recent_slowest, live->profile);
    live_flush(live);
    profile_put_source(live->profile, &source);
    if (profile_error(live->profile))
        profile_add_note(live->profile, "faults may be missing: faultd ran out of memory");
}

bool live_is_full(const struct live_profile *live)
{
    return profile_bytes(live->profile) > live->fold_at_bytes;
}

bool live_has_seconds_to_fold(const struct live_profile *live)
{
    return live->joined_runs * sizeof(struct fault_row) > live->max_bytes / 4;
}

bool live_fold_seconds(struct live_profile *live, bool is_stored)
{
    profile_fold_seconds_of_programs(live->profile,
                                     is_stored ? INT64_MAX : clock_ns(CLOCK_REALTIME) - FOLD_RECENT_NS);
    live->last_row = live->joined_runs = 0;
    return profile_bytes(live->profile) < live->max_bytes / 8 * 7;
}

static void visit_roots(void *context, root_visitor *visitor, void *state)
{
    struct live_profile *live = context;

    slowest_visit(&live->slowest, visitor, state);
    slowest_visit(&live->recent_slowest, visitor, state);
    live->other_roots.visit(live->other_roots.context, visitor, state);
}

uint64_t live_fold(struct live_profile *live, struct row_roots roots, bool is_stored)
{
    struct fold fold = {
        .target_bytes = live->max_bytes / 2,
        .target_pages = live->max_pages / 4,
        .now_ns = clock_ns(CLOCK_REALTIME),
        .roots = {visit_roots, live},
        .is_stored = is_stored,
    };
    uint64_t folded_faults = 0;

    live->other_roots = roots;
    stand_ins_release(&live->stand_ins);
    int r = profile_fold(&live->profile, &fold);
    if (r < 0)
        log_errno(LOG_WARNING, r,
                  "cannot fold the profile: %m; lower --max-memory, or raise the cgroup's limit");
    live->last_row = live->last_frame = live->host = live->joined_runs = 0;
    live->stand_ins.profile = live->profile;
    /* What live processes hold cannot be folded; do not try again at once. */
    live->fold_at_bytes = MAX(live->max_bytes, profile_bytes(live->profile) / 4 * 5);
    PROFILE_FOREACH (live->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(live->profile, id);

        if ((fault->flags & (FAULT_OTHER | FAULT_UNTRACED)) == FAULT_OTHER)
            folded_faults += fault->count;
    }
    return folded_faults;
}
