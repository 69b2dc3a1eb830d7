/* Applies the filters to the paired calls. */
#include "pairing.h"

#include "model/words.h"
#include "query/patterns.h"

#include <stdio.h>

static bool function_matches(const struct string_list *patterns, const struct function *function)
{
    struct match match = {.patterns = patterns};
    char address[sizeof("0x") + 2 * sizeof(uint64_t)];

    snprintf(address, sizeof(address), "0x%" PRIx64, function->address);
    match_text(&match, function->name ?: address, SHAPE_FUNCTION);
    return match_passes(&match);
}

static void judge_functions(struct guest_calls *pairing)
{
    const struct pairing_options *options = pairing->options;

    TABLE_FOREACH (pairing->functions, id) {
        struct function *function = table_row(pairing->functions, id);

        function->wanted = function_matches(options->function, function) &&
                           patterns_pass(options->mode, mode_word(function->space), SHAPE_PLAIN);
        function->opens_within = options->within && function_matches(options->within, function);
        function->opens_under = options->under && function_matches(options->under, function);
    }
}

/* An abandoned caller adds no level: one lost exit would otherwise deepen every later call. */
static void infer_depths(struct guest_calls *pairing)
{
    for (uint32_t id = 1; id <= pairing->call_count; id++) {
        struct call *call = &pairing->calls[id];
        const struct call *caller = &pairing->calls[call->caller];
        const struct task *task = table_row(pairing->tasks, call->task);

        if (call->infers_depth && call->caller && !task->reports_user_depth)
            call->depth = caller->depth + (caller->state != CALL_ABANDONED);
    }
}

/* Must see every call, in the order of their entries. */
static bool is_enclosed(struct guest_calls *pairing, const struct call *call, const struct function *function)
{
    struct task *task = table_row(pairing->tasks, call->task);
    struct vcpu *vcpu = table_row(pairing->vcpus, vcpu_at(pairing, call->entry));

    if (function->opens_within) {
        pairing->found_within = true;
        task->within_until = MAX(task->within_until, call->end);
        vcpu->kept_until = MAX(vcpu->kept_until, call->end);
    }
    if (function->opens_under) {
        pairing->found_under = true;
        task->under_until = MAX(task->under_until, call->end);
    }
    return (!pairing->options->within || call->end <= MAX(task->within_until, vcpu->kept_until)) &&
           (!pairing->options->under || call->end <= task->under_until);
}

void select_calls(struct guest_calls *pairing)
{
    uint32_t kept = 0;

    judge_functions(pairing);
    infer_depths(pairing);
    for (uint32_t id = 1; id <= pairing->call_count; id++) {
        const struct call *call = &pairing->calls[id];
        const struct function *function = table_row(pairing->functions, call->function);
        bool enclosed = is_enclosed(pairing, call, function);

        if (!passes_at(pairing, call->entry))
            continue;
        if (call->state == CALL_ACROSS_LOSS)
            pairing->totals.across_loss++;
        else if (call->state != CALL_COMPLETE)
            pairing->totals.entries_without_exit++;
        else if (enclosed && function->wanted)
            pairing->calls[++kept] = *call;
    }
    pairing->call_count = kept;
}
