/* The last step: the counts become the profile's rows. */
#include "recordings/tally/tally_private.h"

#include <errno.h>

/* No machine has been up for thirty years. */
#define EARLIEST_UNIX_TIME (1000000000 * SECOND)

static uint32_t store_mapping(struct tally *tally, uint32_t task, const struct region *region)
{
    struct mapping_row mapping = {
        .anchor = region->start,
        .first_size = region->end - region->start,
        .file_origin = region->is_file ? region->start - region->offset : 0,
        .process = tally_owner_of(tally, task)->process,
        .name = region->name,
        .object = tally_store_object(tally, region),
        .perms = region->perms,
        .start = region->start,
        .end = region->end,
    };
    uint32_t origin =
        tally_store_frame(tally, task, (struct site){.address = region->origin, .flags = SITE_RETURN});

    mapping.origin = profile_stack_of(tally->profile, &origin, origin != 0, false);
    return profile_put_mapping(tally->profile, &mapping);
}

static void store_process(struct tally *tally, uint32_t task)
{
    struct owner_row *owner = tally_owner_of(tally, task);
    struct process_row process = {
        .host = tally->host,
        .host_pid = (uint32_t)owner->key,
        .pid = (uint32_t)MAX(owner->key, 0),
        .comm = owner->comm,
    };

    owner->process = profile_put_process(tally->profile, &process);
    for (size_t i = 0; owner->space && i < owner->space->count; i++)
        store_mapping(tally, task, &owner->space->regions[i]);
}

/* QEMU names its vCPU threads "CPU 3/KVM", and Firecracker "fc_vcpu 3". */
static uint32_t vcpu_in_name(const char *name)
{
    int32_t vcpu = 0;

    if (!name || (!scan_text(&name, "CPU ") && !scan_text(&name, "fc_vcpu ")) || !scan_id(&name, &vcpu))
        return 0;
    return !*name || streq(name, "/KVM") ? (uint32_t)vcpu + 1 : 0;
}

static uint32_t store_thread(struct tally *tally, uint32_t id)
{
    struct task_row *task = tally_task_row(tally, id);

    if (task->thread)
        return task->thread;
    if (!tally_owner_of(tally, id)->process)
        store_process(tally, id);
    struct thread_row thread = {
        .process = tally_owner_of(tally, id)->process,
        .host_tid = (uint32_t)MAX(task->tid, 0),
        .name = task->comm,
        .tid = (uint32_t)MAX(task->tid, 0),
    };
    if (thread.tid && thread.tid == profile_process(tally->profile, thread.process)->pid)
        thread.comm = task->comm;
    task->thread = profile_put_thread(tally->profile, &thread);
    task->vcpu_plus_one = task->vcpu_plus_one ?: vcpu_in_name(profile_text(tally->profile, task->comm));
    return task->thread;
}

/* What only a complete list of mappings fails to hold is "[unmapped]"; otherwise it is not known. */
static uint32_t mapping_at(struct tally *tally, uint32_t task, uint64_t address)
{
    const struct address_space *space = tally_owner_of(tally, task)->space;
    const struct region *region = space ? address_space_find(space, address) : NULL;

    if (region)
        return store_mapping(tally, task, region);
    if (space && !space->complete)
        profile_add_note(tally->profile,
                         "trace-cmd records only mappings that have a name, so the mapping of "
                         "anonymous memory is not known; --maps takes a full list.");
    if (!space || !space->complete)
        return 0;
    return store_mapping(tally, task, &(struct region){.name = profile_string(tally->profile, "[unmapped]")});
}

static uint32_t mapping_named(struct tally *tally, uint32_t task, text_id name)
{
    const char *text = profile_text(tally->profile, name);

    return store_mapping(tally, task, &(struct region){.name = name, .is_file = text && *text == '/'});
}

static void store_fault(struct tally *tally, const struct count_row *row)
{
    struct fault_row fault = {
        .bucket_ns = row->bucket_ns,
        .thread = store_thread(tally, row->task),
        .kind = row->kind,
        .mode = row->mode,
        .severity = row->severity,
        .span = row->span,
        .count = row->count,
    };

    tally_store_code(tally, row, &fault);
    if (row->segment & SEGMENT_NAMED)
        fault.mapping = mapping_named(tally, row->task, row->segment & ~SEGMENT_NAMED);
    else if (row->segment)
        fault.mapping = mapping_at(tally, row->task, tally_segment_address(tally, row->segment));
    profile_put_fault(tally->profile, &fault);
}

static void store_hypercall(struct tally *tally, const struct count_row *row)
{
    struct hypercall_row calls = {
        .bucket_ns = row->bucket_ns,
        .nr = row->site.address,
        .abi = row->kind,
        .thread = store_thread(tally, row->task),
        .span = row->span,
        .count = row->count,
    };

    calls.vcpu_plus_one = tally_task_row(tally, row->task)->vcpu_plus_one;
    profile_put_hypercall(tally->profile, &calls);
}

static void store_guest_fault(struct tally *tally, const struct count_row *row)
{
    struct guest_fault_row faults = {
        .bucket_ns = row->bucket_ns,
        .region = row->site.address,
        .thread = store_thread(tally, row->task),
        .span = row->span,
        .count = row->count,
    };

    faults.vcpu_plus_one = tally_task_row(tally, row->task)->vcpu_plus_one;
    profile_put_guest_fault(tally->profile, &faults);
}

/* A recording does not say what kind of event it lost. */
static void store_loss(struct tally *tally, const struct count_row *row)
{
    struct loss_row loss = {row->bucket_ns, LOSS_FAULTS, row->span, row->count};

    profile_put_loss(tally->profile, &loss);
    loss.kind = LOSS_HYPERCALLS;
    profile_put_loss(tally->profile, &loss);
    profile_add_note(tally->profile, "What the recording lost may be events of any type.");
}

static void store_log(struct tally *tally)
{
    struct hypercall_log_row *calls = (struct hypercall_log_row *)tally->log.data;
    uint64_t sequence = profile_count(tally->profile, TABLE_HYPERCALL_LOG);

    for (size_t i = 0; i < tally->log.size / sizeof(*calls); i++) {
        struct hypercall_log_row *call = &calls[i];
        uint32_t task = call->thread;

        call->sequence = ++sequence;
        call->thread = store_thread(tally, task);
        call->vcpu_plus_one = tally_task_row(tally, task)->vcpu_plus_one;
        profile_add_hypercall(tally->profile, call, tally_bucket(tally, call->time_ns), true);
    }
}

static void store_page(struct tally *tally, const struct touched_page *touched)
{
    uint32_t task = touched->task;
    struct page_row page = {
        .address = touched->address,
        .thread = store_thread(tally, task),
        .span = touched->span,
        .count = touched->count,
    };

    page.mapping =
        mapping_at(tally, task, touched->address) ?: mapping_named(tally, task, touched->mapping_name);
    uint32_t id = profile_put_page(tally->profile, &page);
    if (id && profile_page(tally->profile, id)->span.first_ns == page.span.first_ns &&
        !tally->traits.accesses)
        profile_page(tally->profile, id)->thread = page.thread;
}

static void store_source(struct tally *tally)
{
    bool timed = !tally->traits.accesses && !tally->untimed && tally->span.first_ns <= tally->span.last_ns;
    struct source_row source = {
        .name = profile_string(tally->profile, tally->traits.name),
        .host = tally->host,
        .page_size = tally->page_size,
        .accesses = tally->traits.accesses,
    };

    if (timed) {
        source.began_ns = MIN(tally->span.first_ns, tally->setup->origin_ns);
        source.ended_ns = tally->span.last_ns;
        source.clock = source.began_ns >= EARLIEST_UNIX_TIME ? SOURCE_CLOCK_UNIX : SOURCE_CLOCK_OWN;
    }
    profile_put_source(tally->profile, &source);
}

/* A file at the recorded path may be another build, so it is the user who must name it. */
static void hint_at_names(struct tally *tally)
{
    const struct recording_options *options = tally->setup->options;
    bool unplaced = false, unnamed = false;

    PROFILE_FOREACH (tally->profile, TABLE_FAULTS, id) {
        const struct frame_row *frame =
            profile_frame(tally->profile, profile_fault(tally->profile, id)->frame);
        const struct place_row *place = profile_place(tally->profile, frame->place);

        unplaced |= frame->ip && !frame->place;
        unnamed |= place->object && !place->symbol &&
                   profile_object(tally->profile, place->object)->kind == OBJECT_FILE;
    }
    if (unplaced && !options->maps && !tally_space_count(tally) && !tally->setup->program.count)
        profile_add_note(tally->profile,
                         "The recording has no mappings. To name its code, give --maps (a copy "
                         "of /proc/PID/maps) and --binary or --sysroot; a program that is "
                         "not position-independent needs only --binary.");
    else if (unnamed && !options->binary && !options->sysroot)
        profile_add_note(tally->profile, "To name functions, give the recorded program with --binary, or the "
                                         "recorded machine's files with --sysroot.");
}

/* The event that saw the most faults. Only one kind of event knows which faults were major. */
static enum fault_counter choose_counter(struct tally *tally)
{
    static const char *const names[] = {"the fault tracepoints", "minor-faults and major-faults",
                                        "page-faults"};
    const struct query *query = tally->setup->options->query;
    enum fault_counter best = 0;
    unsigned used = 0;

    for (enum fault_counter counter = 0; counter < COUNTER_COUNT; counter++) {
        used += tally->counted[counter] > 0;
        if (tally->counted[counter] > tally->counted[best])
            best = counter;
    }
    if (tally->counted[COUNTER_BY_SEVERITY] && query && query_has(query, QUERY_MAJOR))
        best = COUNTER_BY_SEVERITY;
    if (used > 1)
        profile_add_note(tally->profile,
                         "perf recorded several events that count the same faults. These counts are from %s.",
                         names[best]);
    return best;
}

int tally_store(struct tally *tally)
{
    static void (*const store[])(struct tally *,
                                 const struct count_row *) = {[COUNTED_FAULT] = store_fault,
                                                              [COUNTED_HYPERCALL] = store_hypercall,
                                                              [COUNTED_GUEST_FAULT] = store_guest_fault,
                                                              [COUNTED_LOSS] = store_loss};

    tally_flush(tally);
    int r = tally->error ?: tally_find_owners(tally);
    if (r < 0)
        return r;
    enum fault_counter counter = choose_counter(tally);
    store_source(tally);
    /* In order of appearance, because a process is shown under its last name. */
    TABLE_FOREACH (tally->tasks, id)
        store_thread(tally, id);
    TABLE_FOREACH (tally->counts, id) {
        const struct count_row *row = table_row(tally->counts, id);

        if (row->what != COUNTED_FAULT || row->counter == counter)
            store[row->what](tally, row);
    }
    TABLE_FOREACH (tally->pages, id) {
        const struct touched_page *page = table_row(tally->pages, id);

        if (page->counter == counter)
            store_page(tally, page);
    }
    store_log(tally);
    /* The hints would outlive their use in a snapshot, and guests' calls are named otherwise. */
    if (!tally->setup->options->keep_hypercall_log)
        hint_at_names(tally);
    if (!table_count(tally->counts) && !tally->log.size && !tally->has_faults &&
        tally->span.first_ns != INT64_MAX)
        profile_add_note(tally->profile,
                         "The recording holds no page faults; `events --list` shows what it holds.");
    return profile_error(tally->profile);
}
