#include "record/residency.h"

#include "base/clock.h"
#include "live/page.h"

#include <sys/syscall.h>

#define NAMED_THREADS \
    32 /* the pages of later ones count under the process, or they would crowd out its stacks */
#define LEAST_BYTES_AT_EXEC (4 << 20)
#define NEVER_ANONYMOUS (MAPPING_SHARED | MAPPING_HUGETLB | MAPPING_DEVICE | MAPPING_VDSO)
/* No machine zeroes memory faster than this. */
#define LEAST_NS_A_PAGE 20

static struct range pages_of(struct range addresses)
{
    return (struct range){addresses.start >> page_shift(), (addresses.end + page_size() - 1) >> page_shift()};
}

/* The ledger, about to be changed. NULL if the process's memory is not followed. */
static struct ledger *open_ledger(struct residency *residency, struct process *process, int64_t time_ns)
{
    struct process_memory *memory = &process->memory;

    if (!residency->settings->timing || process->ended_ns || memory->is_borrowed)
        return NULL;
    memory->first_ns = memory->first_ns ?: time_ns;
    if (memory->counts.anonymous && memory->counted_ns != time_ns)
        process_memory_enter_counts(memory);
    if (!memory->ledger)
        memory->ledger = ledger_new(residency->ledgers);
    else if (time_ns >= memory->check_ns || time_ns - memory->changed_ns >= CENSUS_PAUSE_NS)
        censuses_check(&residency->taker, process, time_ns);
    memory->changed_ns = time_ns;
    if (memory->skips_ledger &&
        (!process_is_in_flood(process) || memory->gained_pages * page_size() >= LARGE_PROCESS_BYTES))
        process_memory_stop_skipping(memory);
    return memory->skips_ledger ? NULL : memory->ledger;
}

static void release(struct residency *residency, struct process *process, struct range addresses,
                    int64_t time_ns)
{
    struct ledger *ledger = addresses.start < addresses.end ? open_ledger(residency, process, time_ns) : NULL;

    if (ledger)
        ledger_release(ledger, pages_of(addresses), time_ns);
}

static bool may_be_anonymous(const struct piece *piece)
{
    return piece && piece->flags & MAPPING_WRITE && !(piece->flags & NEVER_ANONYMOUS);
}

static uint32_t toucher_thread(struct residency *residency, struct thread *thread)
{
    if (!thread->memory.number)
        thread->memory.number = ++thread->process->memory.thread_count;
    return thread->memory.number <= NAMED_THREADS ? thread_row(residency->taker.tasks, thread) : 0;
}

static void add_gain(struct residency *residency, struct thread *thread, const struct piece *piece,
                     struct gain *gain, int64_t time_ns)
{
    struct process_memory *memory = &thread->process->memory;
    struct toucher *toucher = &gain->toucher;
    uint64_t pages = gain->detail == GAIN_COUNTED ? (uint64_t)gain->faults << gain->order
                                                  : gain->pages.end - gain->pages.start;

    memory->gained_pages += pages;

    struct ledger *ledger = open_ledger(residency, thread->process, time_ns);
    if (memory->skips_ledger && gain->effect != GAIN_REPLACES)
        process_memory_set_skipped(memory, memory->skipped.pages + pages, time_ns);
    if (!ledger)
        return;
    toucher->thread = toucher_thread(residency, thread);
    toucher->origin = piece->origin;
    toucher->area = piece->flags & MAPPING_FILE    ? AREA_FILE
                    : piece->flags & MAPPING_HEAP  ? AREA_HEAP
                    : piece->flags & MAPPING_STACK ? AREA_STACK
                                                   : AREA_ANON;
    toucher->object =
        piece->flags & MAPPING_FILE && piece->file ? file_object(residency->files, piece->file) : 0;
    gain->mapping = pages_of(piece->range);
    ledger_gain(ledger, gain, time_ns);
}

/* Whether each of the run's faults had the room and the time to take a block of that order. */
static bool fits_order(const struct run_record *record, uint8_t order)
{
    uint64_t steps = RUN_COUNT(record->tally) - 1;

    return record->tally & RUN_SCATTERED &&
           RUN_DURATION(record->tally) >= (steps * LEAST_NS_A_PAGE) << order &&
           (uint64_t)(record->highest_page - record->lowest_page) >= (steps - 1) << order;
}

/* A run does not say how large its pages were. Samples do, unless the run's shape or pace rules that out. */
static uint8_t guess_order(const struct process_memory *memory, const struct run_record *record,
                           const struct piece *piece)
{
    uint8_t order = piece->order_plus_one ? piece->order_plus_one - 1 : memory->order;
    uint64_t faults = RUN_COUNT(record->tally);

    if (piece->flags & MAPPING_FILE)
        return 0;
    if (faults == 1)
        return order;
    /* A mapping of huge pages takes so few faults that it often has no sample. Its run has one in each block.
     */
    if (!piece->order_plus_one && !order && faults > 2 &&
        (uint64_t)(record->highest_page - record->lowest_page) < faults << memory->largest_order)
        order = memory->largest_order;
    return order && fits_order(record, order) ? order : 0;
}

void residency_take_run(struct residency *residency, struct thread *thread, const struct run_record *record,
                        const struct recorded_run *run, const struct piece *piece, struct range addresses)
{
    uint8_t access = record->first.head.detail;

    /* A read maps the zero page, or the file's own. */
    if (!may_be_anonymous(piece) ||
        !(access & ACCESS_WRITE || (access & ACCESS_UNSURE && !(piece->flags & MAPPING_FILE))))
        return;

    struct gain gain = {
        .toucher = {.ip = run->ip, .kind = run->kind, .mode = run->mode},
        .pages = pages_of(addresses),
        .faults = run->count,
        .place = run->place,
        .detail = GAIN_COUNTED,
    };
    if (access & ACCESS_PRESENT)
        gain.effect = thread->process->memory.effect_of_writes;
    else
        gain.order = guess_order(&thread->process->memory, record, piece);
    add_gain(residency, thread, piece, &gain, (int64_t)record->first.head.time);
}

/* Notes what a fault with detail says of those without. */
static void learn_from_fault(struct process_memory *memory, const struct open_fault *open,
                             struct piece *piece)
{
    const struct fault_row *fault = &open->fault.row;
    uint64_t huge_start = open->fault.address & ~(huge_page_size() - 1);

    if (open->setting.error_code & ACCESS_PRESENT) {
        if (fault->cause == CAUSE_ZERO_FILL || fault->cause == CAUSE_COW)
            memory->effect_of_writes = !fault->bytes                     ? GAIN_FILLS
                                       : fault->cause == CAUSE_ZERO_FILL ? GAIN_ADDS
                                                                         : GAIN_REPLACES;
    } else if (fault->cause == CAUSE_ZERO_FILL && fault->bytes &&
               (fault->bytes > page_size() ||
                (huge_start >= piece->range.start && huge_start + huge_page_size() <= piece->range.end))) {
        memory->order = __builtin_ctzll(fault->bytes / page_size());
        memory->largest_order = MAX(memory->largest_order, memory->order);
        piece->order_plus_one = memory->order + 1;
    }
}

/* False if the fault brought in no anonymous page. */
static bool describe_gain(const struct open_fault *open, const struct piece *piece, struct gain *gain)
{
    const struct fault_row *fault = &open->fault.row;
    bool was_present = open->setting.error_code & ACCESS_PRESENT, is_file = piece->flags & MAPPING_FILE;
    uint64_t size = page_size();

    switch (fault->cause) {
    case CAUSE_ZERO_FILL:
    case CAUSE_COW:
    case CAUSE_USERFAULTFD:
        if (!fault->bytes || (is_file && fault->cause != CAUSE_COW))
            return false;
        gain->effect = was_present && fault->cause == CAUSE_COW ? GAIN_REPLACES : GAIN_ADDS;
        size = is_file ? size : fault->bytes;
        break;
    case CAUSE_SWAP_IN: /* The page is still that of the code that first brought it in, if we saw that. */
        gain->effect = GAIN_FILLS;
        if (is_file && !(open->setting.error_code & ACCESS_WRITE))
            return false;
        break;
    case 0:
    case CAUSE_UNKNOWN:
        gain->effect = GAIN_FILLS;
        if (!(open->setting.error_code & ACCESS_WRITE) || fault->severity == SEVERITY_NEITHER)
            return false;
        break;
    default:
        return false;
    }

    uint64_t start = open->fault.address / size * size;
    gain->pages = pages_of((struct range){start, start + size});
    return true;
}

void residency_take_fault(struct residency *residency, struct thread *thread, int64_t time_ns)
{
    const struct open_fault *open = &thread->open;
    const struct fault_row *fault = &open->fault.row;
    struct profile *profile = live_rows(residency->taker.live);

    if (!open->setting.is_mapped ||
        (open->setting.mapping_flags & (MAPPING_WRITE | NEVER_ANONYMOUS)) != MAPPING_WRITE)
        return;
    /* Another thread may have unmapped it before the fault's end was seen. */
    struct piece *piece = space_piece_at(&thread->process->space, open->fault.address);
    struct gain gain = {
        .toucher = {open->fault.ip, .stack = fault->stack, .kind = fault->kind, .mode = fault->mode,
                    .cause = fault->cause, .is_huge = (fault->flags & FAULT_HUGE) != 0},
        .faults = 1,
        .place = fault->stack ? profile_frame(profile, profile_stack(profile, fault->stack)->frame)->place
                              : open->fault.place,
        .detail = open->odds ? GAIN_SAMPLE : GAIN_CERTAIN,
        .odds = open->odds,
    };
    if (!may_be_anonymous(piece))
        return;
    learn_from_fault(&thread->process->memory, open, piece);
    if (!describe_gain(open, piece, &gain))
        return;
    /* Its run has brought the page in already, and perhaps not in this place. */
    if (open->was_counted && gain.effect == GAIN_ADDS)
        gain.effect = GAIN_REPLACES;
    add_gain(residency, thread, piece, &gain, time_ns);
}

/* A call does not say which pages it faulted in. It leaves none of its range missing, so those are the ones.
 */
static void populate(struct residency *residency, struct thread *thread, struct range addresses,
                     int64_t time_ns)
{
    struct thread_memory *call = &thread->memory;

    RANGES_FOREACH_IN(&thread->process->space.pieces, addresses, const struct piece, piece)
    {
        struct gain gain = {
            .toucher = {.stack = call->populating_stack,
                        .mode = MODE_KERNEL,
                        .cause = piece->flags & MAPPING_FILE ? CAUSE_COW : CAUSE_ZERO_FILL},
            .pages = pages_of(range_overlap(addresses, piece->range)),
            .effect = GAIN_FILLS,
        };

        if (may_be_anonymous(piece) && gain.pages.end - gain.pages.start <= call->most_populated)
            add_gain(residency, thread, piece, &gain, time_ns);
    }
}

void residency_take_call(struct residency *residency, struct thread *thread, const struct call_record *record,
                         uint32_t stack)
{
    struct thread_memory *call = &thread->memory;
    struct range range = {record->start, record->end};
    uint64_t faults = (uint64_t)record->untraced_minor + record->untraced_major;
    int64_t time_ns = (int64_t)record->head.time;
    enum record_call kind = record->head.detail;

    /* One fault can be left over from the call before. */
    bool populates = record->effect != EFFECT_ONLY_READS && faults > (kind != CALL_OTHER);
    *call = (struct thread_memory){
        .number = call->number,
        .call_ns = time_ns,
        .moving = record->effect == EFFECT_MOVES ? range : (struct range){0},
        .most_populated = populates ? faults * (huge_page_size() / page_size()) : 0,
        .populating_stack = populates ? stack : 0,
    };
    if (kind == CALL_BRK) {
        uint64_t old_end = thread->process->space.heap_end;

        release(residency, thread->process, (struct range){range.end, old_end}, time_ns);
    } else if (record->effect == EFFECT_NONE && kind != CALL_OTHER &&
               (kind != CALL_MUNMAP || record->clears)) {
        /* Otherwise munmap is seen as it returns, when the range may be in use again. Its mappings will tell.
         */
        release(residency, thread->process, range, time_ns);
    }
    if (populates && record->head.flags == SYS_mlockall + 1)
        populate(residency, thread, (struct range){0, UINT64_MAX}, time_ns);
    if (thread->process->memory.counted_ns != time_ns)
        process_memory_enter_counts(&thread->process->memory);
    thread->process->memory.counts = record->counts;
    thread->process->memory.counted_ns = time_ns;
}

void residency_take_mapping(struct residency *residency, struct thread *thread,
                            const struct mapping_record *record)
{
    struct thread_memory *call = &thread->memory;
    struct range range = {record->start, record->end};
    enum record_call reason = record->head.detail;
    int64_t time_ns = (int64_t)record->head.time;

    /* So that a process that only reads shows too, with all that it had before. */
    if (reason == CALL_RESCAN && !thread->process->memory.ledger)
        open_ledger(residency, thread->process, time_ns);
    if (reason == CALL_FAULT || reason == CALL_RESCAN || time_ns != call->call_ns)
        return;
    if (reason == CALL_MUNMAP)
        release(residency, thread->process, (struct range){record->gap_start, record->start}, time_ns);
    /* Another thread's munmap of this range may be reported too late to show a gap. */
    if (reason == CALL_MMAP && thread->process->memory.thread_count > 1)
        release(residency, thread->process, range, time_ns);
    if (reason == CALL_MREMAP && call->moving.end && range.start < range.end) {
        struct ledger *ledger = open_ledger(residency, thread->process, time_ns);

        if (ledger)
            ledger_move(ledger, pages_of(call->moving), range.start >> page_shift(), time_ns);
        call->moving = (struct range){0};
    }
    if (reason != CALL_MUNMAP && call->most_populated)
        populate(residency, thread, range, time_ns);
}

void residency_take_exit(struct residency *residency, struct thread *thread, const struct exit_record *record)
{
    struct process *process = thread ? thread->process : NULL;
    struct kernel_reading reading = {record->counts.anonymous, record->counts.swapped, 0,
                                     record->head.flags & EXIT_WITHOUT_MEMORY ? READING_HIGH_WATER
                                                                              : READING_AT_EXIT};
    bool was_killed = record->head.flags & EXIT_OUT_OF_MEMORY;

    if (!record->head.detail || !process || !process->memory.ledger ||
        (process->memory.skips_ledger && process_is_in_flood(process) && !was_killed))
        return;
    process_memory_stop_skipping(&process->memory);
    process_memory_enter_counts(&process->memory);
    if (reading.anonymous)
        ledger_take_reading(process->memory.ledger, &reading, (int64_t)record->head.time);
    censuses_take_last(&residency->taker, process, (int64_t)record->head.time, was_killed);
}

/* Most programs that call exec are a fork's copy, whose memory would only repeat its parent's. */
void residency_take_thread(struct residency *residency, const struct thread_record *record)
{
    struct process *previous = tasks_find_process(residency->taker.tasks, record->pid);

    if (!previous || previous->started == record->started || !previous->memory.ledger ||
        previous->memory.gained_pages * page_size() < LEAST_BYTES_AT_EXEC)
        return;
    process_memory_enter_counts(&previous->memory);
    censuses_take_last(&residency->taker, previous, (int64_t)record->started, false);
}
