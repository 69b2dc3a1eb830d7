/* The per-fault path in the daemon: from a fault's start and end to its row. */
#include "record/samples.h"
#include "record/stacks.h"

#include <errno.h>

#define FAULT_KEY_SIZE (offsetof(struct fault_row, flags) + sizeof(uint8_t))

static void add_to_row(struct recorder *recorder, const struct fault_row *fault, uint32_t *last_row)
{
    struct fault_row *row = profile_fault(recorder->profile, *last_row);

    if (!*last_row || memcmp(row, fault, FAULT_KEY_SIZE) != 0) {
        *last_row = profile_find(recorder->profile, TABLE_FAULTS, fault);
        if (!*last_row) {
            *last_row = profile_put_fault(recorder->profile, fault);
            return;
        }
        row = profile_fault(recorder->profile, *last_row);
    }
    row->span.first_ns = MIN(row->span.first_ns, fault->span.first_ns);
    row->span.last_ns = MAX(row->span.last_ns, fault->span.last_ns);
    row->count += fault->count;
    row->time_ns += fault->time_ns;
    row->bytes += fault->bytes;
    row->release_gap_ns += fault->release_gap_ns;
}

void flush_unlisted_pages(struct recorder *recorder)
{
    if (recorder->unlisted_pages.count)
        profile_put_loss(recorder->profile, &recorder->unlisted_pages);
    recorder->unlisted_pages.count = 0;
}

/* File pages are what people prefetch: they have half of the list, and the budget skips none of them. */
static void count_page(struct recorder *recorder, const struct open_fault *open)
{
    const struct fault_row *fault = &open->single.fault;
    struct page_row page = {page_start(open->single.address), fault->mapping, fault->thread, fault->span, 1};
    bool is_wanted = open->file || !open->skipped;
    uint32_t id = is_wanted ? profile_find(recorder->profile, TABLE_PAGES, &page) : 0;
    struct loss_row *unlisted = &recorder->unlisted_pages;

    if (id) {
        profile_page(recorder->profile, id)->span.last_ns = fault->span.last_ns;
        profile_page(recorder->profile, id)->count++;
    } else if (is_wanted &&
               profile_count(recorder->profile, TABLE_PAGES) < recorder->max_pages / (open->file ? 1 : 2)) {
        profile_put_page(recorder->profile, &page);
    } else if (unlisted->count++) {
        unlisted->span.last_ns = fault->span.last_ns;
    } else {
        *unlisted = (struct loss_row){fault->bucket_ns, LOSS_PAGES, fault->span, 1};
    }
}

/* Links a fault to what made it necessary. */
static void find_history(struct recorder *recorder, const struct process *process, struct open_fault *open)
{
    struct fault_row *fault = &open->single.fault;
    bool was_missing = !(open->setting.error_code & ACCESS_PRESENT),
         was_read = fault->cause == CAUSE_FILE_READ || (fault->cause == CAUSE_FILE_CACHED && fault->bytes);
    const struct released *released = NULL;

    if (was_missing && process->released.items.size && fault->severity != SEVERITY_NEITHER &&
        fault->cause != CAUSE_NUMA)
        released = ranges_find(&process->released, open->single.address);
    if (released && released->file == open->file &&
        (!open->skipped || released->time_ns <= fault->span.first_ns) &&
        (fault->cause != CAUSE_SWAP_IN ||
         profile_release(recorder->profile, released->row)->call == RELEASE_MADVISE)) {
        fault->release = released->row;
        fault->release_gap_ns = MAX(fault->span.first_ns - released->time_ns, 0);
    }
    if (fault->cause == CAUSE_COW && !was_missing &&
        (process->shares_pages || (process->is_old && !open->file)))
        fault->flags |= FAULT_AFTER_FORK;
    if (open->file && file_page_was_seen(recorder->files, open->file, open->file_page, was_read) && was_read)
        fault->flags |= FAULT_REREAD;
}

/* Gives a skipped fault what it lacks from a sample of its site. */
static void borrow_detail(struct recorder *recorder, struct thread *thread)
{
    struct open_fault *open = &thread->open;
    struct fault_row *fault = &open->single.fault;
    struct sample sample;

    fault->flags |= FAULT_ESTIMATED;
    recorder->counts.skipped_faults++;
    if (!samples_find(recorder, thread, &sample))
        return;
    if (open->borrows)
        fault->stack = sample.stack;
    if (open->skipped && !open->will_end) {
        fault_apply_end(fault, open->setting, &sample.end);
        find_history(recorder, thread->process, open);
    }
}

void thread_close_fault(struct recorder *recorder, struct thread *thread)
{
    struct open_fault *open = &thread->open;

    if (!open->single.fault.count)
        return;
    if (open->skipped || open->borrows)
        borrow_detail(recorder, thread);
    add_to_row(recorder, &open->single.fault, &thread->last_fault_row);
    if (recorder->settings->timing && open->single.fault.mapping)
        count_page(recorder, open);
    if (recorder->following)
        recorder->listener.fault(recorder->listener.context, &open->single);
    open->single.fault.count = 0;
}

static int find_site(struct recorder *recorder, struct thread *thread, const struct fault_record *record,
                     uint32_t *frame)
{
    struct code_address code = {record->ip, false, record->head.time};
    int64_t valid_until_ns = INT64_MAX;

    if (thread->last_ip == record->ip && thread->last_code_version == thread->process->code_version) {
        *frame = thread->last_frame;
        return 0;
    }
    if (record->head.flags & FAULT_IN_KERNEL)
        *frame = frame_of_kernel_code(recorder, record->ip, false);
    else if (frame_of_user_code(recorder, thread->process, code, frame, &valid_until_ns) < 0)
        return -EAGAIN;
    thread->last_ip = record->ip;
    thread->last_frame = *frame;
    thread->last_code_version = valid_until_ns == INT64_MAX ? thread->process->code_version : 0;
    return 0;
}

static int find_code(struct recorder *recorder, struct thread *thread, const struct fault_record *record,
                     uint32_t cpu, struct fault_row *fault)
{
    if (record->head.type == RECORD_FAULT_WITH_STACK) {
        struct stack_request request = {&record->head, &((const struct stack_fault_record *)record)->stack,
                                        record, cpu};

        if (stacks_resolve(recorder, thread->process, &request, &fault->stack) < 0)
            return -EAGAIN;
    }
    if (fault->stack) {
        const struct stack_row *stack = profile_stack(recorder->profile, fault->stack);

        fault->frame = stack->frame;
        ++*(stack->complete ? &recorder->counts.complete_stacks : &recorder->counts.partial_stacks);
        return 0;
    }
    int r = find_site(recorder, thread, record, &fault->frame);
    recorder->counts.missing_stacks +=
        r == 0 && recorder->settings->stacks && !(record->head.flags & (FAULT_NO_DETAIL | FAULT_LATE_STACK));
    return r;
}

static void find_data(struct recorder *recorder, struct thread *thread, struct open_fault *open)
{
    struct piece *piece = piece_for_access(thread->process, open->single.address);
    struct fault_row *fault = &open->single.fault;
    uint64_t page = open->single.address / page_size();

    open->setting.is_mapped = piece != NULL;
    open->setting.mapping_flags = piece ? piece->flags : 0;
    open->file = piece ? piece->file : NULL;
    if (!piece)
        return;
    fault->mapping = piece->row ?: piece_row(recorder, thread->process, piece);
    open->file_page = page - piece->file_origin / page_size();
    if (recorder->settings->timing && (page == thread->last_page + 1 || page == thread->last_page - 1))
        fault->flags |= FAULT_SEQUENTIAL;
    thread->last_page = page;
}

static void start_row(const struct recorder *recorder, const struct record *head, struct fault_row *fault)
{
    int64_t now = recorder_unix_ns(recorder, head->time);

    *fault = (struct fault_row){.bucket_ns = recorder_bucket_ns(now), .span = {now, now}};
}

static int take_late_stack(struct recorder *recorder, struct thread *thread,
                           const struct fault_record *record, uint32_t cpu)
{
    if (!thread || !thread->open.single.fault.count || thread->open.single.address != record->address)
        return 0;
    int r = find_code(recorder, thread, record, cpu, &thread->open.single.fault);
    thread->open.borrows = !thread->open.single.fault.stack;
    return r;
}

int take_fault(struct recorder *recorder, const struct fault_record *record, uint32_t cpu)
{
    struct thread *thread = thread_find(recorder, record->head.tid);
    struct fault_row stray, *fault = thread ? &thread->open.single.fault : &stray;

    if (record->head.flags & FAULT_LATE_STACK)
        return take_late_stack(recorder, thread, record, cpu);
    if (thread)
        thread_close_fault(recorder, thread);
    start_row(recorder, &record->head, fault);
    if (thread && find_code(recorder, thread, record, cpu, fault) < 0)
        return -EAGAIN;
    fault->kind = fault_kind_of(record->head.detail);
    fault->mode = record->head.flags & FAULT_IN_KERNEL ? MODE_KERNEL : MODE_USER;
    fault->count = 1;
    recorder->counts.faults++;
    if (!thread) { /* The table of threads is full. */
        stray.flags = FAULT_OTHER;
        profile_put_fault(recorder->profile, &stray);
        return 0;
    }
    fault->thread = thread->row ?: thread_row(recorder, thread);
    thread->open.single.address = record->address;
    thread->open.single.cpu = cpu;
    thread->open.setting.error_code = record->head.detail;
    thread->open.skipped = record->head.flags & FAULT_NO_DETAIL;
    /* Also a stack that the ring had no room for, where estimates are allowed. */
    thread->open.borrows = recorder->settings->stacks && !fault->stack &&
                           (thread->open.skipped || recorder->shared->budget_factor);
    thread->open.will_end = false;
    find_data(recorder, thread, &thread->open);
    if (!recorder->settings->timing)
        thread_close_fault(recorder, thread);
    return 0;
}

void take_fault_end(struct recorder *recorder, const struct fault_end_record *record)
{
    struct thread *thread = thread_find(recorder, record->head.tid);

    if (!thread || !thread->open.single.fault.count)
        return;
    struct open_fault *open = &thread->open;
    struct fault_row *fault = &open->single.fault;
    if (recorder->shared->budget_factor && !open->skipped && !open->borrows)
        samples_offer(recorder, thread, record);
    open->skipped = false;
    fault_apply_end(fault, open->setting, record);
    find_history(recorder, thread->process, open);
    if (fault->time_ns > MIN(thread->process->slowest.least_ns, recorder->slowest.least_ns) ||
        fault->time_ns > recorder->recent_slowest.least_ns) {
        struct slow_fault slow = {*fault, open->single.address,
                                  fault->wait ? fault->time_ns * record->wait_share / UINT8_MAX : 0,
                                  fault->wait == WAIT_MAPPING_LOCK ? record->lock_holder : -1};

        slowest_add(&thread->process->slowest, &slow);
        slowest_add(&recorder->slowest, &slow);
        slowest_add(&recorder->recent_slowest, &slow);
    }
    thread_close_fault(recorder, thread);
}

void take_fault_waits(struct recorder *recorder, const struct record *record)
{
    struct thread *thread = thread_find(recorder, record->tid);

    if (thread)
        thread->open.will_end = true;
}

void close_skipped_faults(struct recorder *recorder, int64_t before_ns)
{
    TABLE_FOREACH (recorder->threads, row) {
        struct thread *thread = thread_in_row(recorder, row);

        if (thread->open.skipped && !thread->open.will_end &&
            thread->open.single.fault.span.first_ns < recorder_unix_ns(recorder, before_ns))
            thread_close_fault(recorder, thread);
    }
}

void count_untraced(struct recorder *recorder, struct thread *thread, const struct call_record *record,
                    uint32_t stack)
{
    for (int severity = SEVERITY_MINOR; severity <= SEVERITY_MAJOR; severity++) {
        struct fault_row fault;

        start_row(recorder, &record->head, &fault);
        fault.count = severity == SEVERITY_MINOR ? record->untraced_minor : record->untraced_major;
        if (!fault.count)
            continue;
        fault.thread = thread_row(recorder, thread);
        fault.frame = profile_stack(recorder->profile, stack)->frame;
        fault.stack = stack;
        fault.mode = MODE_KERNEL;
        fault.severity = severity;
        fault.flags = FAULT_UNTRACED;
        profile_put_fault(recorder->profile, &fault);
        recorder->counts.untraced += fault.count;
    }
}
