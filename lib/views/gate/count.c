/* Counts the faults that pass a query's filters, and those that may. */
#include "evidence.h"

#include "model/words.h"
#include "query/filter.h"
#include "query/frames.h"
#include "query/patterns.h"

enum answer_to_filter {
    NO,
    MAYBE,
    YES,
};

struct counter {
    struct profile *profile;
    const struct query *query;
    struct query *basic_query, *under_query;
    struct filter *basic; /* on what every fault has: its thread, its time, its mode and its severity */
    struct filter *under;
};

/* What the other filters ask about. NULL and 0 are not known. */
struct details {
    const char *kind, *cause, *mapping;
    struct shown_frame code[2]; /* either may match */
    bool knows_code, knows_stack;
};

static int query_with_only(const struct query *query, const enum query_option *kept, struct query **out)
{
    int r = query_copy(query, out);

    for (enum query_option option = 0; r >= 0 && option < QUERY_OPTION_COUNT; option++) {
        const enum query_option *found = kept;

        while (*found != option && *found != QUERY_OPTION_COUNT)
            found++;
        if (*found != option)
            query_unset(*out, option);
    }
    return r;
}

static struct details traced_details(struct profile *profile, const struct fault_row *fault)
{
    const char *mapping = profile_text(profile, profile_mapping(profile, fault->mapping)->name);
    bool is_estimate = fault->flags & FAULT_ESTIMATED;

    return (struct details){
        .kind = kind_word(fault->kind),
        .cause = is_estimate ? NULL : cause_word(fault->cause),
        /* A stray pointer has no mapping. */
        .mapping = mapping
                       ?: fault->flags & FAULT_OTHER ? NULL
                                                     : "",
        .code = {frame_innermost(profile, fault->frame)},
        .knows_code = fault->frame,
        .knows_stack = !is_estimate && profile_stack(profile, fault->stack)->complete,
    };
}

/* The code of an untraced fault is the system call, and the function that made it. */
static struct details untraced_details(struct profile *profile, const struct fault_row *fault)
{
    const struct stack_row *stack = profile_stack(profile, fault->stack);
    struct details details = {
        .code = {frame_innermost(profile, stack->frame), frame_caller(profile, fault->stack, 0)},
        .knows_stack = stack->complete,
    };

    details.knows_code = details.knows_stack || details.code[1].frame;
    /* Every exec copies its arguments to a fresh stack. That alone must not leave each gate undecided. */
    if (starts_with(profile_text(profile, details.code[0].function) ?: "", "execve"))
        details = (struct details){
            kind_word(KIND_WRITE), cause_word(CAUSE_ZERO_FILL), "[stack]", {details.code[0]}, true, true};
    return details;
}

static enum answer_to_filter ask_text(const struct counter *counter, enum query_option option,
                                      const char *text, enum text_shape shape)
{
    if (!query_has(counter->query, option))
        return YES;
    if (!text)
        return MAYBE;
    return patterns_pass(query_globs(counter->query, option), text, shape) ? YES : NO;
}

static enum answer_to_filter ask_code(const struct counter *counter, const struct details *details)
{
    struct match function = {.patterns = query_globs(counter->query, QUERY_FUNCTION)};
    struct match object = {.patterns = query_globs(counter->query, QUERY_OBJECT)};

    for (size_t i = 0; i < ARRAY_SIZE(details->code); i++) {
        match_text(&function, profile_text(counter->profile, details->code[i].function), SHAPE_FUNCTION);
        match_text(&object, profile_text(counter->profile, details->code[i].object), SHAPE_PATH);
    }
    if (match_passes(&function) && match_passes(&object))
        return YES;
    return details->knows_code ? NO : MAYBE;
}

static enum answer_to_filter ask_filters(const struct counter *counter, const struct fault_row *fault)
{
    struct fault_row as_traced = *fault;

    as_traced.flags &= ~FAULT_UNTRACED;
    bool passes = filter_fault(counter->basic, fault);
    if (!passes && !filter_cannot_judge(counter->basic, &as_traced))
        return NO;

    struct details details =
        (fault->flags & FAULT_UNTRACED ? untraced_details : traced_details)(counter->profile, fault);
    const enum answer_to_filter answers[] = {
        ask_text(counter, QUERY_KIND, details.kind, SHAPE_PLAIN),
        ask_text(counter, QUERY_CAUSE, details.cause, SHAPE_PLAIN),
        ask_text(counter, QUERY_MAPPING, details.mapping, SHAPE_PATH),
        ask_code(counter, &details),
        filter_fault(counter->under, fault) ? YES
        : details.knows_stack               ? NO
                                            : MAYBE,
    };
    enum answer_to_filter least = passes ? YES : MAYBE;

    for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
        least = MIN(least, answers[i]);
    return least;
}

static void counter_release(struct counter *counter)
{
    filter_free(counter->basic);
    filter_free(counter->under);
    query_free(counter->basic_query);
    query_free(counter->under_query);
}

static int counter_start(struct counter *counter)
{
    const enum query_option *basic =
        QUERY_OPTIONS(QUERY_PID, QUERY_TID, QUERY_COMM, QUERY_CGROUP, QUERY_UNIT, QUERY_HOST, QUERY_MODE,
                      QUERY_MAJOR, QUERY_SINCE, QUERY_UNTIL);
    int r = query_with_only(counter->query, basic, &counter->basic_query);

    r = r ?: query_with_only(counter->query, QUERY_OPTIONS(QUERY_UNDER), &counter->under_query);
    r = r ?: filter_new(counter->profile, counter->basic_query, &counter->basic);
    return r ?: filter_new(counter->profile, counter->under_query, &counter->under);
}

int gate_count_faults(struct profile *profile, const struct query *query, struct gate_count *out)
{
    __attribute__((cleanup(counter_release))) struct counter counter = {.profile = profile, .query = query};
    uint64_t largest_untraced[YES + 1] = {0};
    int r = counter_start(&counter);

    *out = (struct gate_count){0};
    for (uint32_t id = 1; r >= 0 && id <= profile_count(profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(profile, id);
        enum answer_to_filter answer = ask_filters(&counter, fault);

        if (answer == NO)
            continue;
        *(answer == YES ? &out->certain : &out->undecided) += fault->count;
        if (!(fault->flags & FAULT_UNTRACED))
            continue;
        out->untraced += answer == YES ? fault->count : 0;
        if (fault->count > largest_untraced[answer]) {
            largest_untraced[answer] = fault->count;
            *(answer == YES ? &out->untraced_stack : &out->undecided_stack) = fault->stack;
        }
    }
    return r;
}
