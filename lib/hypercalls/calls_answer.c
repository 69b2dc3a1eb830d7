/* Paired calls as answers: one by one, and summed per function. */
#include "model/words.h"
#include "pairing.h"
#include "query/profile_fields.h"
#include "ranking.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

struct function_sums {
    uint64_t address;
    uint32_t process;
    uint16_t space;
    uint16_t is_named;
    /* end of key */
    const char *name;
    uint64_t count;
    uint64_t host_ns;
    uint64_t max_host_ns;
    uint64_t guest_ns;
    uint64_t compared_host_ns, compared_guest_ns; /* of the calls that have both */
};

static void set_overhead(struct row *row, uint64_t guest_ns, uint64_t host_ns)
{
    if (guest_ns && host_ns)
        row_set_real(row, FIELD_OVERHEAD_PERCENT,
                     round(10000 * (1 - (double)guest_ns / (double)host_ns)) / 100);
    else
        row_set_unknown(row, FIELD_OVERHEAD_PERCENT);
}

struct row *guest_call_row(const struct profile *profile, const struct guest_call *call)
{
    const struct thread_row *thread = profile_thread(profile, call->thread);
    struct row *row = row_new();

    row_set_text(row, FIELD_FUNCTION, call->function);
    row_set_text(row, FIELD_SPACE, mode_word(call->space));
    row_set_nonzero(row, FIELD_PID, profile_process(profile, thread->process)->pid);
    row_set_nonzero(row, FIELD_TID, thread->tid);
    row_set_count_if(row, FIELD_GUEST_PID, call->guest_pid != UNKNOWN_ID, call->guest_pid);
    row_set_count_if(row, FIELD_GUEST_TID, call->guest_tid != UNKNOWN_ID, call->guest_tid);
    row_set_integer(row, FIELD_DEPTH, call->depth);
    row_set_integer(row, FIELD_START_NS, call->start_ns);
    row_set_count(row, FIELD_HOST_NS, call->host_ns);
    row_set_nonzero(row, FIELD_GUEST_NS, call->guest_ns);
    set_overhead(row, call->guest_ns, call->host_ns);
    row_set_address(row, FIELD_ADDRESS, call->address);
    row_set_count_if(row, FIELD_VCPU, call->vcpu_plus_one, call->vcpu_plus_one - 1);
    row_set_name(row, FIELD_GUEST_COMM, profile, call->guest_comm);
    return row;
}

static void note_count(struct string_list *notes, uint64_t count, const char *what)
{
    if (count)
        string_list_printf(notes, "%s: %" PRIu64, what, count);
}

static void note_if(struct string_list *notes, bool condition, const char *text)
{
    if (condition)
        string_list_add(notes, text);
}

/* The numbering of the guests that trace, as a word; notes those that seem to use another as well. */
static const char *name_protocol(const struct guest_calls *calls, struct string_list *notes)
{
    enum guest_protocol found = calls->options->protocol;
    bool mixed = false;
    uint64_t dissent = 0;

    for (uint32_t id = 0; id <= profile_count(calls->profile, TABLE_PROCESSES); id++) {
        const struct guest *guest = &calls->guests[id];
        uint64_t votes = (uint64_t)guest->votes[PROTOCOL_CLASSIC] + guest->votes[PROTOCOL_HYPERGRAPH];

        if (!votes)
            continue;
        dissent += votes - guest->votes[guest->protocol];
        mixed |= found && found != guest->protocol;
        found = guest->protocol;
    }
    note_count(notes, dissent, "hypercalls that look like the other numbering (see --protocol)");
    note_if(notes, !found && calls->record_count, "no guest reported function entries or exits");
    return mixed ? "mixed" : guest_protocol_word(found);
}

static void note_unpaired(const struct guest_calls *calls, uint64_t past_window, struct string_list *notes)
{
    const struct pairing_totals *totals = &calls->totals;

    note_count(
        notes, past_window,
        "the question reaches past the daemon's window of single hypercalls; those that are counted but "
        "can no longer be paired");
    note_count(notes, totals->exits_without_entry, "exits without an entry");
    note_count(notes, totals->entries_without_exit, "entries without an exit");
    note_count(notes, totals->across_loss, "calls left out because records were lost while they ran");
    note_count(notes, totals->missed_switches, "task switches that are missing");
    note_count(notes, totals->malformed, "function reports that are neither an entry nor an exit");
    note_if(notes, calls->options->within && !calls->found_within, "no entry matches --within");
    note_if(notes, calls->options->under && !calls->found_under, "no entry matches --under");
}

int guest_calls_head(const struct guest_calls *calls, struct answer **out)
{
    const struct pairing_totals *unpaired = &calls->totals;
    uint64_t past_window = filter_lost(calls->filter, LOSS_HYPERCALL_LOG);
    AUTO(answer_free) struct answer *answer = NULL;

    if (answer_new(NULL, &answer) < 0)
        return -ENOMEM;

    struct row *totals = answer->totals;
    row_set_count(totals, FIELD_CALLS, calls->call_count);
    row_set_count(totals, FIELD_LOST, filter_lost(calls->filter, LOSS_HYPERCALLS));
    row_set_count(totals, FIELD_PAST_WINDOW, past_window);
    row_set_count(totals, FIELD_EXITS_WITHOUT_ENTRY, unpaired->exits_without_entry);
    row_set_count(totals, FIELD_ENTRIES_WITHOUT_EXIT, unpaired->entries_without_exit);
    row_set_count(totals, FIELD_ACROSS_LOSS, unpaired->across_loss);
    row_set_count(totals, FIELD_MISSED_SWITCHES, unpaired->missed_switches);
    row_set_count(totals, FIELD_MALFORMED, unpaired->malformed);
    answer_add_profile_notes(answer, calls->profile);
    note_unpaired(calls, past_window, &answer->notes);
    row_set_text(answer->about, FIELD_PROTOCOL, name_protocol(calls, &answer->notes));
    answer_set_columns_like(answer, guest_call_row(calls->profile, &(struct guest_call){0}));
    answer->row_count = calls->call_count;
    return answer_finish(&answer, out);
}

/* A guest may report any duration. */
static void add_saturating(uint64_t *sum, uint64_t value)
{
    if (__builtin_add_overflow(*sum, value, sum))
        *sum = UINT64_MAX;
}

static int sum_functions(const struct guest_calls *calls, struct table *functions)
{
    for (size_t i = 0; i < guest_calls_count(calls); i++) {
        struct guest_call call = guest_calls_at(calls, i);
        struct function_sums key = {
            /* Several addresses may lie in one function, whose name is stored once. */
            .address = call.function ? (uintptr_t)call.function : call.address,
            .process = profile_thread(calls->profile, call.thread)->process,
            .space = call.space,
            .is_named = call.function != NULL,
        };
        struct function_sums *sums = table_upsert(functions, &key);

        if (!sums)
            return -ENOMEM;
        sums->name = call.function;
        sums->count++;
        sums->max_host_ns = MAX(sums->max_host_ns, call.host_ns);
        add_saturating(&sums->host_ns, call.host_ns);
        add_saturating(&sums->guest_ns, call.guest_ns);
        add_saturating(&sums->compared_host_ns, call.guest_ns ? call.host_ns : 0);
        add_saturating(&sums->compared_guest_ns, call.host_ns ? call.guest_ns : 0);
    }
    return 0;
}

static struct row *function_row(const struct profile *profile, const struct function_sums *sums)
{
    char address[sizeof("0x") + 2 * sizeof(uint64_t)];
    struct row *row = row_new();

    row_set_count(row, FIELD_COUNT, sums->count);
    row_set_count(row, FIELD_HOST_NS, sums->host_ns);
    row_set_nonzero(row, FIELD_GUEST_NS, sums->guest_ns);
    set_overhead(row, sums->compared_guest_ns, sums->compared_host_ns);
    row_set_count(row, FIELD_MAX_HOST_NS, sums->max_host_ns);
    row_set_nonzero(row, FIELD_PID, profile_process(profile, sums->process)->pid);
    row_set_text(row, FIELD_SPACE, mode_word(sums->space));
    snprintf(address, sizeof(address), "0x%" PRIx64, sums->address);
    row_set_text(row, FIELD_FUNCTION, sums->name ?: address);
    return row;
}

int guest_functions_answer(const struct guest_calls *calls, struct answer **out)
{
    AUTO(table_free) struct table *functions = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    size_t weight = query_has(calls->query, QUERY_SORT) && query_sort(calls->query) == SORT_COUNT
                        ? offsetof(struct function_sums, count)
                        : offsetof(struct function_sums, host_ns);

    if (table_new(sizeof(struct function_sums), offsetof(struct function_sums, name), UINT32_MAX,
                  &functions) < 0 ||
        sum_functions(calls, functions) < 0)
        return -ENOMEM;
    AUTO_FREE uint32_t *ids = rank_by_weight(functions, weight);
    if (!ids || guest_calls_head(calls, &answer) < 0)
        return -ENOMEM;
    answer_set_columns_like(answer, function_row(calls->profile, table_row(functions, 0)));

    size_t shown = answer_limit(answer, query_limit(calls->query), table_count(functions));
    for (size_t i = 0; i < shown; i++)
        answer_add_row(answer, function_row(calls->profile, table_row(functions, ids[i])));
    return answer_finish(&answer, out);
}
