#include "record/faults.h"

#include "live/page.h"
#include "model/samples.h"

#include <errno.h>

static enum fault_mode mode_of(const struct fault_record *record)
{
    return record->head.flags & FAULT_IN_KERNEL ? MODE_KERNEL : MODE_USER;
}

static void start_fault(const struct fault_reader *reader, const struct fault_record *record, uint32_t cpu,
                        struct recorded_fault *fault)
{
    int64_t now = live_unix_ns(reader->finder->live, record->head.time);

    *fault = (struct recorded_fault){
        .row = {.bucket_ns = live_bucket_ns(now),
                .kind = fault_kind_of(record->head.detail),
                .mode = mode_of(record),
                .span = {now, now}},
        .ip = record->ip,
        .address = record->address,
        .cpu = cpu,
        .lock_holder = -1,
    };
}

static void count_without_thread(struct fault_reader *reader, const struct fault_record *record,
                                 uint64_t count)
{
    struct recorded_fault fault;

    start_fault(reader, record, 0, &fault);
    fault.row.flags = FAULT_OTHER;
    fault.row.count = count;
    profile_put_fault(live_rows(reader->finder->live), &fault.row);
    reader->counts.faults += count;
}

static struct code_address user_code_of(struct thread *thread, const struct fault_record *record)
{
    const struct address_space *space = &thread->process->space;
    struct piece *piece =
        space_hinted_piece(space, thread->last_code, record->ip) ?: space_piece_at(space, record->ip);

    thread->last_code = (struct piece_hint){piece, space->version};
    return (struct code_address){record->ip, false, record->head.time, piece};
}

static int find_place(const struct fault_reader *reader, struct thread *thread,
                      const struct fault_record *record, uint32_t *place)
{
    uint64_t code_version = thread->process->space.code_version;
    int64_t valid_until_ns = INT64_MAX;

    if (thread->last_ip == record->ip && thread->last_code_version == code_version) {
        *place = thread->last_place;
        return 0;
    }
    if (record->head.flags & FAULT_IN_KERNEL)
        *place = place_of_kernel_code(reader->finder, record->ip, false);
    else if (place_of_user_code(reader->finder, thread->process, user_code_of(thread, record), place,
                                &valid_until_ns) < 0)
        return -EAGAIN;
    thread->last_ip = record->ip;
    thread->last_place = *place;
    thread->last_code_version = valid_until_ns == INT64_MAX ? code_version : 0;
    return 0;
}

/* Counts a part of a run. The thread keeps whichever part ended last. */
static void add_run_part(struct fault_reader *reader, struct thread *thread, struct recorded_run *part,
                         struct piece *piece)
{
    part->mapping = piece ? mappings_row(reader->mappings, thread->process, piece) : 0;
    if (!part->is_skipped || (thread->last_run.count && part->span.last_ns < thread->last_run.span.last_ns)) {
        process_rows_add_run(thread->process->rows, part);
        return;
    }
    thread_close_run(thread);
    thread->last_run = *part;
}

static void note_pages(const struct fault_reader *reader, struct piece *piece, struct range pages)
{
    piece_touch(piece, pages, (pages.end - pages.start) / page_size());
    for (uint64_t page = pages.start; piece_backing(piece) && reader->settings->timing && page < pages.end;
         page += page_size())
        file_page_was_seen(reader->finder->files, piece_backing(piece),
                           (page - piece->file_origin) / page_size(), false);
}

static void note_file_use(const struct fault_reader *reader, struct thread *thread, const struct piece *piece,
                          struct file_faults faults)
{
    if (piece && piece->file && reader->settings->timing)
        file_reads_note_faults(reader->file_reads, thread, piece, faults);
}

/* Each fault was on the next page, so it is known how many each piece took. */
static void add_ordered_run(struct fault_reader *reader, struct thread *thread,
                            const struct run_record *record, struct recorded_run *run)
{
    uint64_t page = page_start(record->first.address);

    for (uint64_t left = RUN_COUNT(record->tally); left; left -= run->count) {
        struct piece *piece = mappings_find(reader->mappings, thread, record->first.head.flags, page);

        run->count = piece ? MIN(left, (piece->range.end - page) / page_size()) : left;
        struct range pages = {page, page + run->count * page_size()};
        if (piece)
            note_pages(reader, piece, pages);
        note_file_use(reader, thread, piece,
                      (struct file_faults){page, run->count, run->span.first_ns, run->kind});
        residency_take_run(reader->residency, thread, record, run, piece, pages);
        add_run_part(reader, thread, run, piece);
        page += run->count * page_size();
    }
}

/* Over several pieces, it goes to the whole mapping as the kernel has it, whose origin is not known. */
static void add_scattered_run(struct fault_reader *reader, struct thread *thread,
                              const struct run_record *record, struct recorded_run *run)
{
    uint16_t flags = record->first.head.flags;
    uint64_t first = page_start(record->first.address);
    struct range pages = {first + record->lowest_page * page_size(),
                          first + (record->highest_page + 1) * page_size()};
    struct piece *last = mappings_find(reader->mappings, thread, flags, pages.end - 1);

    if (last)
        piece_touch(last, pages, 0);
    struct piece *piece = mappings_find(reader->mappings, thread, flags, pages.start), whole;
    if (piece)
        piece_touch(piece, pages, RUN_COUNT(record->tally));
    if (piece && piece->range.end < pages.end) {
        whole = thread->known_mappings[(FAULT_MAPPING(flags) - 1) % KNOWN_MAPPINGS];
        piece = &whole;
    }
    run->count = RUN_COUNT(record->tally);
    if (piece && piece->file && reader->settings->timing)
        file_reads_note_scattered_writes(reader->file_reads, piece, first, run->count);
    residency_take_run(reader->residency, thread, record, run, piece, pages);
    add_run_part(reader, thread, run, piece);
}

int faults_take_run(struct fault_reader *reader, struct thread *thread, const struct run_record *record,
                    uint32_t cpu)
{
    uint64_t count = RUN_COUNT(record->tally);
    int64_t now = live_unix_ns(reader->finder->live, record->first.head.time);
    struct recorded_run run = {
        .span = {now, now + (int64_t)RUN_DURATION(record->tally)},
        .ip = record->first.ip,
        .address = record->first.address,
        .cpu = cpu,
        .kind = fault_kind_of(record->first.head.detail),
        .mode = mode_of(&record->first),
        .is_skipped = reader->settings->timing,
    };

    if (!thread) {
        count_without_thread(reader, &record->first, count);
        return 0;
    }
    if (find_place(reader, thread, &record->first, &run.place) < 0)
        return -EAGAIN;
    run.thread = thread_row(reader->tasks, thread);
    reader->counts.faults += count;
    reader->counts.skipped_faults += run.is_skipped ? count : 0;
    if (record->tally & RUN_SCATTERED)
        add_scattered_run(reader, thread, record, &run);
    else
        add_ordered_run(reader, thread, record, &run);
    return 0;
}

static int find_code(struct fault_reader *reader, struct thread *thread, const struct fault_record *record,
                     struct recorded_fault *fault)
{
    if (record->head.type == RECORD_FAULT_WITH_STACK) {
        struct stack_request request = {&record->head, &((const struct stack_fault_record *)record)->stack,
                                        record, fault->cpu};

        if (stacks_resolve(reader->stacks, thread->process, &request, &fault->row.stack) < 0)
            return -EAGAIN;
    }
    if (fault->row.stack) {
        bool is_complete = profile_stack(live_rows(reader->finder->live), fault->row.stack)->complete;

        ++*(is_complete ? &reader->counts.complete_stacks : &reader->counts.partial_stacks);
        return 0;
    }
    int r = find_place(reader, thread, record, &fault->place);
    reader->counts.missing_stacks += r == 0 && reader->settings->stacks;
    return r;
}

static void find_data(struct fault_reader *reader, struct thread *thread, const struct fault_record *record)
{
    struct piece *piece = mappings_find(reader->mappings, thread, record->head.flags, record->address);
    struct open_fault *open = &thread->open;
    uint64_t page = page_start(record->address);

    open->setting = (struct fault_setting){piece != NULL, piece ? piece->flags : 0, record->head.detail};
    open->file = piece ? piece_backing(piece) : NULL;
    if (!piece)
        return;
    piece_touch(piece, (struct range){page, page + page_size()}, 1);
    open->file_page = (page - piece->file_origin) / page_size();
    open->fault.row.mapping = mappings_row(reader->mappings, thread->process, piece);
    open->fault.row.flags |= record->head.flags & FAULT_ON_NEXT_PAGE ? FAULT_SEQUENTIAL : 0;
    if (open->fault.row.mapping)
        open->fault.page = piece_backing(piece) ? PAGE_OF_FILE : PAGE_OF_MEMORY;
}

/* Takes the fault back from the thread's last run, and with it the time that it began. */
static void take_from_run(struct fault_reader *reader, struct thread *thread)
{
    struct recorded_run *run = &thread->last_run;
    struct fault_row *fault = &thread->open.fault.row;

    fault->bucket_ns = live_bucket_ns(run->span.first_ns);
    fault->span = (struct span){run->span.last_ns, run->span.last_ns};
    run->count--;
    thread_close_run(thread);
    reader->counts.skipped_faults--;
}

int faults_take_start(struct fault_reader *reader, struct thread *thread, const struct fault_record *record,
                      uint32_t cpu)
{
    bool was_counted = record->head.flags & FAULT_WAS_COUNTED;

    if (!thread) {
        count_without_thread(reader, record, !was_counted);
        return 0;
    }
    thread_close_fault(thread);
    if (was_counted && (!thread->last_run.count || thread->last_run.ip != record->ip)) {
        reader->counts.late_details++;
        return 0;
    }

    struct open_fault *open = &thread->open;
    start_fault(reader, record, cpu, &open->fault);
    if (find_code(reader, thread, record, &open->fault) < 0)
        return -EAGAIN;
    if (was_counted)
        take_from_run(reader, thread);
    else
        reader->counts.faults++;
    open->was_counted = was_counted;
    open->odds = was_counted ? 0 : FAULT_ODDS(record->head.flags);
    open->fault.row.thread = thread_row(reader->tasks, thread);
    open->fault.row.count = 1;
    find_data(reader, thread, record);
    return 0;
}

static bool was_read(const struct fault_row *fault)
{
    return fault->cause == CAUSE_FILE_READ || (fault->cause == CAUSE_FILE_CACHED && fault->bytes);
}

/* Links a fault to what made it necessary. */
static void find_history(const struct fault_reader *reader, const struct process *process,
                         struct open_fault *open)
{
    struct fault_row *fault = &open->fault.row;
    bool was_missing = !(open->setting.error_code & ACCESS_PRESENT);
    struct released *released = NULL;

    if (was_missing && fault->severity != SEVERITY_NEITHER && fault->cause != CAUSE_NUMA)
        released = ranges_find(&process->space.released, open->fault.address);
    if (released && released->faults_left && released->file == open->file &&
        (fault->cause != CAUSE_SWAP_IN || released->call == RELEASE_MADVISE)) {
        released->faults_left -= MIN(released->faults_left, UINT32_C(1) << open->odds);
        fault->release = released->row;
        fault->release_gap_ns = MAX(fault->span.first_ns - released->time_ns, 0);
    }
    if (fault->cause == CAUSE_COW && !was_missing &&
        (process->shares_pages || (process->is_old && !open->file)))
        fault->flags |= FAULT_AFTER_FORK;
    if (open->file &&
        file_page_was_seen(reader->finder->files, open->file, open->file_page, was_read(fault)) &&
        was_read(fault))
        fault->flags |= FAULT_REREAD;
}

void faults_take_end(struct fault_reader *reader, struct thread *thread,
                     const struct fault_end_record *record)
{
    if (!thread || !thread->open.fault.row.count)
        return;
    struct open_fault *open = &thread->open;
    struct fault_row *fault = &open->fault.row;

    fault_apply_end(fault, open->setting, record);
    find_history(reader, thread->process, open);
    if (open->file && fault->severity != SEVERITY_NEITHER)
        note_file_use(
            reader, thread, space_piece_at(&thread->process->space, open->fault.address),
            (struct file_faults){page_start(open->fault.address), 1, fault->span.first_ns, fault->kind});
    /* Its small pages may come back one by one. */
    struct piece *piece =
        fault->bytes > page_size() ? space_piece_at(&thread->process->space, open->fault.address) : NULL;
    if (piece)
        piece_touch(piece, NOTHING_TOUCHED, fault->bytes / page_size() << open->odds);
    /* The others would have had their detail anyway, so they stand for nothing but themselves. */
    if (fault_is_ordinary(fault) && !was_read(fault))
        fault->weight = ((UINT64_C(1) << open->odds) - 1) * WEIGHT_ONE;
    if (fault->wait)
        open->fault.wait_ns = fault->time_ns * record->wait_share / UINT8_MAX;
    if (fault->wait == WAIT_MAPPING_LOCK)
        open->fault.lock_holder = record->lock_holder;
    residency_take_fault(reader->residency, thread, (int64_t)record->head.time);
    thread_close_fault(thread);
}
