#include "query/filter.h"

#include "model/words.h"
#include "query/frames.h"
#include "query/patterns.h"
#include "query/unit.h"
#include "query_private.h"

#include <errno.h>

enum verdict {
    UNDECIDED,
    PASSES,
    FAILS,
};

enum detail {
    DETAIL_KIND = 1,
    DETAIL_MODE = 2,
    DETAIL_CAUSE = 4,
    DETAIL_SEVERITY = 8,
    DETAIL_MAPPING = 16,
    DETAIL_FRAME = 32,
    DETAIL_STACK = 64,
    DETAIL_THREAD = 128,
};

/* Verdicts by row id, for the rows that the table had at the start. */
struct memo {
    uint8_t *verdicts;
    uint32_t count;
    bool active; /* the query has a filter of this kind */
};

struct filter {
    struct profile *profile;
    const struct query *query;
    struct memo threads, frames, stacks, mappings;
    bool kinds[UINT8_MAX + 1], modes[UINT8_MAX + 1], causes[UINT8_MAX + 1];
    bool major_only;
    bool passes_all;
    bool has_window;
    bool overran;
    int64_t began_ns; /* stands in for a process's unknown start */
};

static int memo_init(struct memo *memo, const struct filter *filter, enum table_id table,
                     const enum query_option *options)
{
    memo->active = query_first_of(filter->query, options) != QUERY_OPTION_COUNT;
    memo->count = memo->active ? profile_count(filter->profile, table) + 1 : 0;
    memo->verdicts = calloc(memo->count + 1, 1);
    return memo->verdicts ? 0 : -ENOMEM;
}

static bool memo_passes(struct filter *filter, struct memo *memo, uint32_t id,
                        bool (*decide)(struct filter *, uint32_t))
{
    if (!memo->active)
        return true;
    if (id >= memo->count)
        return decide(filter, id);
    if (memo->verdicts[id] == UNDECIDED)
        memo->verdicts[id] = decide(filter, id) ? PASSES : FAILS;
    return memo->verdicts[id] == PASSES;
}

static void decide_words(bool *passes, const struct string_list *patterns, const char *(*word_of)(unsigned))
{
    for (unsigned value = 0; value <= UINT8_MAX; value++)
        passes[value] = patterns_pass(patterns, word_of(value), SHAPE_PLAIN);
}

int filter_new(struct profile *profile, const struct query *query, struct filter **out)
{
    AUTO(filter_free) struct filter *filter = calloc(1, sizeof(*filter));

    if (!filter)
        return -ENOMEM;
    filter->profile = profile;
    filter->query = query;
    filter->major_only = query_has(query, QUERY_MAJOR);
    filter->has_window = query_has(query, QUERY_SINCE) || query_has(query, QUERY_UNTIL);
    filter->began_ns = profile_source(profile, MIN(profile_count(profile, TABLE_SOURCES), 1))->began_ns;
    decide_words(filter->kinds, query_globs(query, QUERY_KIND), kind_word);
    decide_words(filter->modes, query_globs(query, QUERY_MODE), mode_word);
    decide_words(filter->causes, query_globs(query, QUERY_CAUSE), cause_word);
    if (memo_init(&filter->threads, filter, TABLE_THREADS,
                  QUERY_OPTIONS(QUERY_PID, QUERY_TID, QUERY_COMM, QUERY_CGROUP, QUERY_UNIT, QUERY_HOST)) <
            0 ||
        memo_init(&filter->frames, filter, TABLE_FRAMES, QUERY_OPTIONS(QUERY_FUNCTION, QUERY_OBJECT)) < 0 ||
        memo_init(&filter->stacks, filter, TABLE_STACKS, QUERY_OPTIONS(QUERY_UNDER)) < 0 ||
        memo_init(&filter->mappings, filter, TABLE_MAPPINGS, QUERY_OPTIONS(QUERY_MAPPING)) < 0)
        return -ENOMEM;
    filter->passes_all = !filter->major_only && !filter->has_window && !filter->threads.active &&
                         !filter->frames.active && !filter->stacks.active && !filter->mappings.active &&
                         !query_has(query, QUERY_KIND) && !query_has(query, QUERY_MODE) &&
                         !query_has(query, QUERY_CAUSE);
    *out = TAKE(filter);
    return 0;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    free(filter->threads.verdicts);
    free(filter->frames.verdicts);
    free(filter->stacks.verdicts);
    free(filter->mappings.verdicts);
    free(filter);
}

static bool id_passes(const struct id_list *list, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return list->count == 0;
}

static bool text_passes(const struct filter *filter, enum query_option option, text_id text,
                        enum text_shape shape)
{
    return patterns_pass(query_globs(filter->query, option), profile_text(filter->profile, text), shape);
}

static bool decide_thread(struct filter *filter, uint32_t id)
{
    const struct thread_row *thread = profile_thread(filter->profile, id);
    const struct process_row *process = profile_process(filter->profile, thread->process);
    struct match comm = {.patterns = query_globs(filter->query, QUERY_COMM)};

    match_text(&comm, profile_text(filter->profile, thread_comm(filter->profile, id)), SHAPE_PLAIN);
    match_text(&comm, profile_text(filter->profile, thread->name), SHAPE_PLAIN);
    return id_passes(&filter->query->pids, process->pid) && id_passes(&filter->query->tids, thread->tid) &&
           match_passes(&comm) && text_passes(filter, QUERY_HOST, process->host, SHAPE_PLAIN) &&
           text_passes(filter, QUERY_CGROUP, thread->cgroup, SHAPE_CGROUP) &&
           text_passes(filter, QUERY_UNIT, unit_of_cgroup(filter->profile, thread->cgroup), SHAPE_PLAIN);
}

static bool decide_frame(struct filter *filter, uint32_t frame)
{
    struct shown_frame shown = frame_innermost(filter->profile, frame);

    return text_passes(filter, QUERY_FUNCTION, shown.function, SHAPE_FUNCTION) &&
           text_passes(filter, QUERY_OBJECT, shown.object, SHAPE_PATH);
}

static bool passes_under(struct filter *filter, uint32_t stack, uint32_t frame)
{
    struct match under = {.patterns = query_globs(filter->query, QUERY_UNDER)};
    struct frame_walk walk = frame_walk_start(filter->profile, stack, frame);
    struct shown_frame shown;

    while (frame_walk_next(&walk, &shown))
        match_text(&under, profile_text(filter->profile, shown.function), SHAPE_FUNCTION);
    return match_passes(&under);
}

static bool decide_stack(struct filter *filter, uint32_t stack)
{
    return passes_under(filter, stack, 0);
}

static bool decide_mapping(struct filter *filter, uint32_t mapping)
{
    return text_passes(filter, QUERY_MAPPING, profile_mapping(filter->profile, mapping)->name, SHAPE_PATH);
}

bool filter_thread(struct filter *filter, uint32_t thread)
{
    return memo_passes(filter, &filter->threads, thread, decide_thread);
}

bool filter_mapping(struct filter *filter, uint32_t mapping)
{
    return memo_passes(filter, &filter->mappings, mapping, decide_mapping);
}

bool filter_span(struct filter *filter, uint32_t process, struct span span)
{
    int64_t since = 0, until = 0;

    if (!filter->has_window)
        return true;
    query_window(filter->query, profile_process(filter->profile, process)->started_ns ?: filter->began_ns,
                 &since, &until);
    if (span.last_ns < since || span.first_ns > until || since > until)
        return false;
    filter->overran |= span.first_ns < since || span.last_ns > until;
    return true;
}

bool filter_event(struct filter *filter, uint32_t thread, struct span span)
{
    return filter_thread(filter, thread) &&
           (!filter->has_window ||
            filter_span(filter, profile_thread(filter->profile, thread)->process, span));
}

static bool stack_passes(struct filter *filter, const struct fault_row *fault)
{
    if (fault->stack || !filter->stacks.active)
        return memo_passes(filter, &filter->stacks, fault->stack, decide_stack);
    return passes_under(filter, 0, fault->frame);
}

/* Whether no filter rules the fault out, leaving aside those that ask about the details in `ignored`. */
static bool fault_passes(struct filter *filter, const struct fault_row *fault, unsigned ignored)
{
    return (ignored & DETAIL_KIND || filter->kinds[fault->kind]) &&
           (ignored & DETAIL_MODE || filter->modes[fault->mode]) &&
           (ignored & DETAIL_CAUSE || filter->causes[fault->cause]) &&
           (ignored & DETAIL_SEVERITY || !filter->major_only || fault->severity == SEVERITY_MAJOR) &&
           (ignored & DETAIL_MAPPING || filter_mapping(filter, fault->mapping)) &&
           (ignored & DETAIL_FRAME || memo_passes(filter, &filter->frames, fault->frame, decide_frame)) &&
           (ignored & DETAIL_STACK || stack_passes(filter, fault)) &&
           (ignored & DETAIL_THREAD || filter_thread(filter, fault->thread)) &&
           (!filter->has_window ||
            filter_span(filter, profile_thread(filter->profile, fault->thread)->process, fault->span));
}

static bool file_passes(const struct filter *filter, uint32_t object)
{
    return !filter->mappings.active ||
           text_passes(filter, QUERY_MAPPING, profile_object(filter->profile, object)->path, SHAPE_PATH);
}

bool filter_file_read(struct filter *filter, const struct file_read_row *read)
{
    return file_passes(filter, read->object) && filter_event(filter, read->thread, read->span);
}

/* A row without a file may stand for any. */
bool filter_file_page(struct filter *filter, const struct file_page_row *page)
{
    return (!page->object || file_passes(filter, page->object)) &&
           filter_event(filter, page->thread, page->span);
}

bool filter_fault(struct filter *filter, const struct fault_row *fault)
{
    return filter->passes_all || fault_passes(filter, fault, 0);
}

bool filter_row(struct filter *filter, enum table_id table, const void *row)
{
    const struct slow_fault_row *slow = row;
    const struct hypercall_row *calls = row;
    const struct hypercall_log_row *call = row;
    const struct guest_fault_row *guest_faults = row;
    const struct guest_page_row *guest_page = row;

    switch (table) {
    case TABLE_LOSSES:
        return filter_loss(filter, row);
    case TABLE_SLOW_FAULTS:
        return filter_fault(filter, &slow->fault);
    case TABLE_HYPERCALLS:
        return filter_event(filter, calls->thread, calls->span);
    case TABLE_HYPERCALL_LOG:
        return filter_event(filter, call->thread, (struct span){call->time_ns, call->time_ns});
    case TABLE_GUEST_FAULTS:
        return filter_event(filter, guest_faults->thread, guest_faults->span);
    case TABLE_GUEST_PAGES:
        return filter_event(filter, guest_page->thread, guest_page->span);
    case TABLE_FILE_READS:
        return filter_file_read(filter, row);
    case TABLE_FILE_PAGES:
        return filter_file_page(filter, row);
    default:
        return true;
    }
}

static unsigned missing_details(const struct fault_row *fault)
{
    bool folded = fault->flags & FAULT_OTHER, sampled = fault->flags & FAULT_ESTIMATED;

    return (fault->kind ? 0 : DETAIL_KIND) | (fault->mode ? 0 : DETAIL_MODE) |
           (fault->cause ? 0 : DETAIL_CAUSE) | (fault->severity || sampled ? 0 : DETAIL_SEVERITY) |
           (fault->mapping || !folded ? 0 : DETAIL_MAPPING) | (fault->frame || !folded ? 0 : DETAIL_FRAME) |
           (fault->stack ? 0 : DETAIL_STACK) | (fault->thread ? 0 : DETAIL_THREAD);
}

static bool might_pass(struct filter *filter, const struct fault_row *fault, unsigned ignored)
{
    bool overran = filter->overran;
    bool passes = !(fault->flags & FAULT_UNTRACED) && fault_passes(filter, fault, ignored);

    filter->overran = overran;
    return passes;
}

/* Whether a fold took away the PID, TID or name that the filters might have passed. */
static bool lost_identity(const struct filter *filter, const struct fault_row *fault)
{
    const struct thread_row *thread = profile_thread(filter->profile, fault->thread);
    const struct process_row *process = profile_process(filter->profile, thread->process);
    const struct query *query = filter->query;

    if (process->stand_in)
        return query->pids.count || query->tids.count || !process->comm;
    return query->tids.count && fault->flags & FAULT_OTHER && !thread->tid &&
           id_passes(&query->pids, process->pid);
}

/* Whether a fold left the site only its function, and that passes. */
static bool lost_object(const struct filter *filter, const struct fault_row *fault)
{
    struct shown_frame shown = frame_innermost(filter->profile, fault->frame);

    return !shown.object && text_passes(filter, QUERY_FUNCTION, shown.function, SHAPE_FUNCTION);
}

bool filter_cannot_judge(struct filter *filter, const struct fault_row *fault)
{
    unsigned missing = missing_details(fault);

    if (filter->threads.active && lost_identity(filter, fault))
        missing |= DETAIL_THREAD;
    if (fault->flags & FAULT_OTHER && query_has(filter->query, QUERY_OBJECT) && lost_object(filter, fault))
        missing |= DETAIL_FRAME;
    return missing && might_pass(filter, fault, missing);
}

bool filter_judges_by_sample(struct filter *filter, const struct fault_row *fault)
{
    return fault->flags & FAULT_ESTIMATED && might_pass(filter, fault, DETAIL_CAUSE | DETAIL_STACK);
}

bool query_filters_by_sample(const struct query *query)
{
    return query_has(query, QUERY_CAUSE) || query_has(query, QUERY_UNDER);
}

struct span query_reach(const struct query *query)
{
    return (struct span){query->since.from_start ? INT64_MIN : query->since.ns,
                         query->until.from_start ? INT64_MAX : query->until.ns};
}

bool filter_overran_window(const struct filter *filter)
{
    return filter->overran;
}

bool filter_loss(struct filter *filter, const struct loss_row *loss)
{
    bool overran = filter->overran;
    /* A window that starts with each process cannot be placed for a loss, which has no process. */
    bool passes = filter->query->since.from_start || filter->query->until.from_start ||
                  filter_span(filter, 0, loss->span);

    filter->overran = overran;
    return passes;
}

uint64_t filter_lost(struct filter *filter, enum loss_kind kind)
{
    uint64_t lost = 0;

    PROFILE_FOREACH (filter->profile, TABLE_LOSSES, id) {
        const struct loss_row *loss = profile_loss(filter->profile, id);

        if (loss->kind == kind && filter_loss(filter, loss))
            lost += loss->count;
    }
    return lost;
}
