/* What each level does to a row. */
#include "fold_plan.h"

#include "base/clock.h"
#include "model/programs.h"
#include "model/samples.h"

/* The first level that gives up each of these. */
#define LEVEL_NO_OLDER_SECONDS 4
#define LEVEL_NO_SECONDS_IN_HISTORY 9
#define LEVEL_NO_GUEST_DETAIL 10
#define LEVEL_NO_RECENT_SECONDS 14
#define LEVEL_NO_MINUTES_IN_HISTORY 16
#define LEVEL_NO_RELEASES 16

#define FEW_HYPERCALLS 16
#define CROWDED_LEVELS_EARLY 11 /* A site loses its program's name this much sooner than it would go. */

static int64_t width_by_age(int64_t age_ns, unsigned level)
{
    bool is_recent = age_ns < FOLD_RECENT_NS && level < LEVEL_NO_RECENT_SECONDS;

    /* Every second level makes rows count as twice as old. */
    age_ns = MIN(MAX(age_ns, 0), 3 * DAY) << (MAX(level, 2) - 2) / 2;
    if (is_recent || (age_ns <= 2 * MINUTE && level < LEVEL_NO_OLDER_SECONDS))
        return SECOND;
    return age_ns > 2 * DAY ? DAY : age_ns > 2 * HOUR ? HOUR : MINUTE;
}

static int64_t bucket_width(const struct fold *fold, unsigned level, int64_t bucket_ns)
{
    if (fold->bucket_ns)
        return MAX(fold->bucket_ns, level >= LEVEL_NO_MINUTES_IN_HISTORY   ? 10 * MINUTE
                                    : level >= LEVEL_NO_SECONDS_IN_HISTORY ? MINUTE
                                                                           : 1);
    return MAX(width_by_age(fold->now_ns - bucket_ns, level), level && fold->is_stored ? MINUTE : 1);
}

static void coarsen(const struct fold *fold, unsigned level, int64_t *bucket_ns)
{
    *bucket_ns = level == LAST_LEVEL ? 0 : *bucket_ns - *bucket_ns % bucket_width(fold, level, *bucket_ns);
}

static bool is_folded(const struct plan *plan, const struct owner *owner, enum detail detail, uint32_t id)
{
    return owner->level && owner->level >= plan->folded_from[detail][id];
}

/* The process itself, or its program's stand-in. */
static uint32_t fold_process(struct plan *plan, uint32_t process)
{
    struct owner *owner = owner_of_process(plan, process);

    if (!is_folded(plan, owner, DETAIL_RUN, process))
        return process;
    ASSERT(!owner->is_live);
    owner->stand_in = owner->stand_in ?: stand_in_put(plan->profile, profile_process(plan->profile, process));
    return owner->stand_in;
}

static uint32_t fold_thread(struct plan *plan, uint32_t id)
{
    struct thread_row thread = *profile_thread(plan->profile, id);
    const struct owner *owner = owner_of_process(plan, thread.process);
    bool loses_name = is_folded(plan, owner, DETAIL_THREAD_NAME, id);
    bool loses_cgroup = is_folded(plan, owner, DETAIL_CGROUP, id);

    if (owner->level == LAST_LEVEL && !owner->is_live)
        return 0;
    if (!is_folded(plan, owner, DETAIL_RUN, thread.process) && !is_folded(plan, owner, DETAIL_THREAD, id) &&
        !loses_name && !loses_cgroup)
        return id;
    thread.process = fold_process(plan, thread.process);
    thread.name = loses_name ? 0 : thread.name;
    thread.comm = loses_name ? 0 : thread.comm;
    thread.cgroup = loses_cgroup ? 0 : thread.cgroup;
    return stand_in_thread(&plan->stand_ins, thread);
}

static uint32_t fold_mapping(struct plan *plan, uint32_t id)
{
    struct mapping_row mapping = *profile_mapping(plan->profile, id);
    const struct owner *owner = owner_of_process(plan, mapping.process);
    bool loses_run = is_folded(plan, owner, DETAIL_RUN, mapping.process);

    if (is_folded(plan, owner, DETAIL_MAPPING_NAME, id))
        return 0;
    if (!loses_run && !is_folded(plan, owner, DETAIL_MAPPING, id))
        return id;
    if (is_folded(plan, owner, DETAIL_ORIGIN, id))
        mapping.origin = 0;
    else if (loses_run)
        mapping.origin = stand_in_stack(&plan->stand_ins, mapping.origin);
    mapping.process = fold_process(plan, mapping.process);
    return stand_in_mapping(&plan->stand_ins, mapping);
}

/* A fault stays a re-fault, even where the releasing stack goes. */
static uint32_t fold_release(struct plan *plan, uint32_t id)
{
    struct release_row release = *profile_release(plan->profile, id);
    const struct owner *owner = owner_of_process(plan, release.process);
    bool loses_stack = is_folded(plan, owner, DETAIL_RELEASER, id);

    if (owner->level >= LEVEL_NO_RELEASES)
        return 0;
    if ((!loses_stack && !is_folded(plan, owner, DETAIL_RUN, release.process)) ||
        (owner->is_live && fold_is_root(plan, TABLE_RELEASES, id)))
        return id;
    release.stack = loses_stack ? 0 : stand_in_stack(&plan->stand_ins, release.stack);
    release.process = fold_process(plan, release.process);
    return stand_in_release(&plan->stand_ins, release);
}

static uint32_t new_id(struct plan *plan, enum table_id table, uint32_t id)
{
    uint32_t *known = &plan->new_ids[table][id];

    if (id && !*known)
        *known = 1 + (table == TABLE_THREADS    ? fold_thread(plan, id)
                      : table == TABLE_MAPPINGS ? fold_mapping(plan, id)
                                                : fold_release(plan, id));
    return id ? *known - 1 : 0;
}

uint32_t fold_common_site(struct plan *plan, uint32_t frame)
{
    return *sole_owner_of_code(plan, frame) == SHARED_CODE ? stand_in_frame(&plan->stand_ins, frame)
                                                           : stand_in_function(&plan->stand_ins, frame);
}

/*
 * Thousands of small programs have their libraries' sites in common, and often their own functions' names. So
 * without their names and files they take little.
 */
static void forget_program(struct plan *plan, struct owner *owner, struct fault_row *fault)
{
    if (!owner->nameless_thread) {
        struct process_row user =
            *profile_process(plan->profile, profile_thread(plan->profile, fault->thread)->process);

        user.comm = user.allocator = user.settings = 0;
        user.binary = 0;
        owner->nameless_thread = stand_in_thread(
            &plan->stand_ins, (struct thread_row){.process = stand_in_put(plan->profile, &user)});
    }
    fault->thread = owner->nameless_thread;
    fault->frame = fold_common_site(plan, fault->frame);
    fault->stack = fault->mapping = fault->release = 0;
}

static void fold_program_detail(struct plan *plan, const struct owner *owner, uint32_t id,
                                struct fault_row *fault)
{
    uint32_t process = profile_thread(plan->profile, fault->thread)->process;

    fault->thread = new_id(plan, TABLE_THREADS, fault->thread);
    fault->mapping = new_id(plan, TABLE_MAPPINGS, fault->mapping);
    fault->release = new_id(plan, TABLE_RELEASES, fault->release);
    fault->stack = is_folded(plan, owner, DETAIL_STACK, id) ? 0 : fault->stack;
    if (is_folded(plan, owner, DETAIL_RUN, process)) {
        fault->frame = stand_in_frame(&plan->stand_ins, fault->frame);
        fault->stack = stand_in_stack(&plan->stand_ins, fault->stack);
    }
}

static void fold_fault(struct plan *plan, struct owner *owner, uint32_t id, struct fault_row *fault)
{
    const struct fault_row whole = *fault;

    if (!owner->is_crowded && is_folded(plan, owner, DETAIL_SITE, id))
        fault->frame = fault->stack = 0;
    else if (owner->class == CLASS_NAMELESS && !fault->stack) /* It may have been named since. */
        fault->frame = fold_common_site(plan, fault->frame);
    if (owner->is_crowded &&
        (!fault->frame || owner->level + CROWDED_LEVELS_EARLY >= plan->folded_from[DETAIL_SITE][id]))
        forget_program(plan, owner, fault);
    else
        fold_program_detail(plan, owner, id, fault);
    fault->release_gap_ns = fault->release ? fault->release_gap_ns : 0;
    if (owner->level >= LEVEL_NO_RELEASES)
        fault->flags &= ~(FAULT_SEQUENTIAL | FAULT_REREAD | FAULT_AFTER_FORK);
    if (memcmp(fault, &whole, offsetof(struct fault_row, flags) + sizeof(fault->flags)) != 0)
        fault->flags |= FAULT_OTHER;
    /* It keeps its weight, or the stacks that stay would get its share of the faults that were only counted.
     */
    if (whole.stack && fault_was_only_counted(fault))
        fault->flags |= FAULT_ESTIMATED;
}

static bool fold_page(struct plan *plan, const struct owner *owner, uint32_t id, struct page_row *page)
{
    if (owner->level >= plan->folded_from[DETAIL_PAGE][id] ||
        new_id(plan, TABLE_MAPPINGS, page->mapping) != page->mapping)
        return false;
    page->thread = new_id(plan, TABLE_THREADS, page->thread);
    return true;
}

static void fold_hypercalls(struct plan *plan, unsigned level, struct hypercall_row *calls)
{
    coarsen(plan->fold, level, &calls->bucket_ns);
    calls->thread = new_id(plan, TABLE_THREADS, calls->thread);
    if (level == LAST_LEVEL || (level >= LEVEL_NO_GUEST_DETAIL && calls->count < FEW_HYPERCALLS))
        *calls = (struct hypercall_row){
            .thread = calls->thread, .other = true, .span = calls->span, .count = calls->count};
}

static void fold_guest_faults(struct plan *plan, unsigned level, struct guest_fault_row *guest)
{
    coarsen(plan->fold, level, &guest->bucket_ns);
    guest->thread = new_id(plan, TABLE_THREADS, guest->thread);
    if (level >= LEVEL_NO_GUEST_DETAIL)
        *guest = (struct guest_fault_row){.bucket_ns = guest->bucket_ns,
                                          .thread = guest->thread,
                                          .other = true,
                                          .span = guest->span,
                                          .count = guest->count};
}

static void fold_guest_page(struct plan *plan, unsigned level, struct guest_page_row *page)
{
    if (level)
        *page =
            (struct guest_page_row){.thread = new_id(plan, TABLE_THREADS, page->thread), .span = page->span};
}

static void fold_file_read(struct plan *plan, const struct owner *owner, uint32_t id,
                           struct file_read_row *read)
{
    coarsen(plan->fold, owner->level, &read->bucket_ns);
    read->thread = new_id(plan, TABLE_THREADS, read->thread);
    read->object = is_folded(plan, owner, DETAIL_FILE, id) ? 0 : read->object;
}

/* One large file can have more of these rows than all else, and only a prefetch needs them. */
static void fold_file_page(struct plan *plan, unsigned level, struct file_page_row *page)
{
    if (level)
        *page =
            (struct file_page_row){.thread = new_id(plan, TABLE_THREADS, page->thread), .span = page->span};
}

struct owner *fold_owner_of(const struct plan *plan, enum table_id table, const void *row)
{
    const struct page_row *page = row;

    switch (table) {
    case TABLE_FAULTS:
        return owner_of_thread(plan, ((const struct fault_row *)row)->thread);
    case TABLE_SLOW_FAULTS:
        return owner_of_thread(plan, ((const struct slow_fault_row *)row)->fault.thread);
    case TABLE_PAGES:
        return page->mapping ? owner_of_process(plan, profile_mapping(plan->profile, page->mapping)->process)
                             : owner_of_thread(plan, page->thread);
    case TABLE_HYPERCALLS:
        return owner_of_thread(plan, ((const struct hypercall_row *)row)->thread);
    case TABLE_HYPERCALL_LOG:
        return owner_of_thread(plan, ((const struct hypercall_log_row *)row)->thread);
    case TABLE_GUEST_FAULTS:
        return owner_of_thread(plan, ((const struct guest_fault_row *)row)->thread);
    case TABLE_GUEST_PAGES:
        return owner_of_thread(plan, ((const struct guest_page_row *)row)->thread);
    case TABLE_FILE_READS:
        return owner_of_thread(plan, ((const struct file_read_row *)row)->thread);
    case TABLE_FILE_PAGES:
        return owner_of_thread(plan, ((const struct file_page_row *)row)->thread);
    default:
        return plan->owners;
    }
}

bool fold_row(struct plan *plan, enum table_id table, uint32_t id, void *row)
{
    struct owner *owner = fold_owner_of(plan, table, row);

    switch (table) {
    case TABLE_FAULTS:
        if (owner->level)
            fold_fault(plan, owner, id, row);
        coarsen(plan->fold, owner->level, &((struct fault_row *)row)->bucket_ns);
        return true;
    case TABLE_LOSSES:
        coarsen(plan->fold, owner->level, &((struct loss_row *)row)->bucket_ns);
        return true;
    case TABLE_HYPERCALLS:
        fold_hypercalls(plan, owner->level, row);
        return true;
    case TABLE_GUEST_FAULTS:
        fold_guest_faults(plan, owner->level, row);
        return true;
    case TABLE_GUEST_PAGES:
        fold_guest_page(plan, owner->level, row);
        return true;
    case TABLE_FILE_READS:
        fold_file_read(plan, owner, id, row);
        return true;
    case TABLE_FILE_PAGES:
        fold_file_page(plan, owner->level, row);
        return true;
    case TABLE_PAGES:
        return fold_page(plan, owner, id, row);
    case TABLE_SLOW_FAULTS:
        return owner->level < plan->folded_from[DETAIL_SLOW_FAULT][id];
    case TABLE_HYPERCALL_LOG:
        return owner->level == 0;
    case TABLE_MAPPINGS:
    case TABLE_RELEASES:
    case TABLE_CENSUSES:
    case TABLE_HOLDINGS:
        return false; /* They stay while a fault or a root refers to them. */
    default:
        return true;
    }
}

static void move_usage(struct plan *plan, uint32_t id)
{
    struct usage_row *usage = profile_usage(plan->profile, id), sum = *usage;
    const struct owner *owner = owner_of_process(plan, usage->process);

    if (!owner->stand_in || !is_folded(plan, owner, DETAIL_RUN, usage->process))
        return;
    usage->cpu_ns = 0;
    sum.process = owner->stand_in;
    sum.cpu_ns += profile_usage(plan->profile, profile_find(plan->profile, TABLE_USAGE, &sum))->cpu_ns;
    profile_put_usage(plan->profile, &sum);
}

void fold_move_sums(struct plan *plan)
{
    for (uint32_t id = 1; id <= plan->counts[TABLE_RELEASES]; id++) {
        uint32_t to = MAX(plan->new_ids[TABLE_RELEASES][id], 1) - 1;

        if (!to || to == id)
            continue;

        struct release_row *from = profile_release(plan->profile, id), moved = *from;
        from->calls = from->bytes = from->time_ns = 0;
        memcpy(&moved, profile_release(plan->profile, to), offsetof(struct release_row, span));
        profile_put_release(plan->profile, &moved);
    }
    for (uint32_t id = 1; id <= plan->counts[TABLE_USAGE]; id++)
        move_usage(plan, id);
    for (uint32_t id = 1; id <= plan->counts[TABLE_PROCESSES]; id++) {
        const struct owner *owner = owner_of_process(plan, id);
        struct process_row *stand_in = profile_process(plan->profile, owner->stand_in);

        if (owner->stand_in)
            stand_in->exited_ns = MAX(stand_in->exited_ns, profile_process(plan->profile, id)->exited_ns);
    }
}
