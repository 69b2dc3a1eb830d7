/* Paired calls as answers: one by one, and summed per function. */
#include "answer.h"
#include "model/words.h"
#include "pairing.h"
#include "query/values.h"

#include <errno.h>
#include <math.h>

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

static json_t *duration_or_null(uint64_t ns)
{
    return ns ? json_count(ns) : json_null();
}

static json_t *guest_id_json(int64_t id)
{
    return id == UNKNOWN_ID ? json_null() : json_integer(id);
}

static json_t *overhead_json(uint64_t guest_ns, uint64_t host_ns)
{
    if (!guest_ns || !host_ns)
        return json_null();
    return json_real(round(10000 * (1 - (double)guest_ns / (double)host_ns)) / 100);
}

json_t *guest_call_json(const struct profile *profile, const struct guest_call *call)
{
    const struct thread_row *thread = profile_thread(profile, call->thread);
    json_t *row = json_object();

    json_object_set_new(row, "function", json_text_or_null(call->function));
    json_object_set_new(row, "space", json_text_or_null(mode_word(call->space)));
    json_object_set_new(row, "pid", json_id_or_null(profile_process(profile, thread->process)->pid));
    json_object_set_new(row, "tid", json_id_or_null(thread->tid));
    json_object_set_new(row, "guest_pid", guest_id_json(call->guest_pid));
    json_object_set_new(row, "guest_tid", guest_id_json(call->guest_tid));
    json_object_set_new(row, "depth", json_integer(call->depth));
    json_object_set_new(row, "start_ns", json_integer(call->start_ns));
    json_object_set_new(row, "host_ns", json_count(call->host_ns));
    json_object_set_new(row, "guest_ns", duration_or_null(call->guest_ns));
    json_object_set_new(row, "overhead_percent", overhead_json(call->guest_ns, call->host_ns));
    json_object_set_new(row, "address", json_hex(call->address));
    json_object_set_new(row, "vcpu", json_vcpu(call->vcpu_plus_one));
    json_object_set_new(row, "guest_comm", json_profile_text(profile, call->guest_comm));
    return row;
}

static void note_count(json_t *notes, uint64_t count, const char *what)
{
    if (count)
        json_array_append_new(notes, json_sprintf("%s: %" PRIu64, what, count));
}

static void note_if(json_t *notes, bool condition, const char *text)
{
    if (condition)
        json_array_append_new(notes, json_string(text));
}

/* The numbering of the guests that trace, as a word; notes those that seem to use another as well. */
static json_t *protocol_json(const struct guest_calls *calls, json_t *notes)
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
    return json_text_or_null(mixed ? "mixed" : guest_protocol_word(found));
}

static void note_unpaired(const struct guest_calls *calls, uint64_t past_window, json_t *notes)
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

json_t *guest_calls_summary_json(const struct guest_calls *calls)
{
    const struct pairing_totals *unpaired = &calls->totals;
    uint64_t past_window = filter_lost(calls->filter, LOSS_HYPERCALL_LOG);
    json_t *notes = json_notes(calls->profile), *totals = json_object();

    json_object_set_new(totals, "calls", json_count(calls->call_count));
    json_object_set_new(totals, "lost", json_count(filter_lost(calls->filter, LOSS_HYPERCALLS)));
    json_object_set_new(totals, "past_window", json_count(past_window));
    json_object_set_new(totals, "exits_without_entry", json_count(unpaired->exits_without_entry));
    json_object_set_new(totals, "entries_without_exit", json_count(unpaired->entries_without_exit));
    json_object_set_new(totals, "across_loss", json_count(unpaired->across_loss));
    json_object_set_new(totals, "missed_switches", json_count(unpaired->missed_switches));
    json_object_set_new(totals, "malformed", json_count(unpaired->malformed));
    note_unpaired(calls, past_window, notes);
    return json_pack("{so so so so sI}", "totals", totals, "protocol", protocol_json(calls, notes), "columns",
                     answer_columns(guest_call_json(calls->profile, &(struct guest_call){0})), "notes", notes,
                     "row_count", (json_int_t)calls->call_count);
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

static json_t *function_json(const struct profile *profile, const struct function_sums *sums)
{
    json_t *row = json_object();

    json_object_set_new(row, "count", json_count(sums->count));
    json_object_set_new(row, "host_ns", json_count(sums->host_ns));
    json_object_set_new(row, "guest_ns", duration_or_null(sums->guest_ns));
    json_object_set_new(row, "overhead_percent",
                        overhead_json(sums->compared_guest_ns, sums->compared_host_ns));
    json_object_set_new(row, "max_host_ns", json_count(sums->max_host_ns));
    json_object_set_new(row, "pid", json_id_or_null(profile_process(profile, sums->process)->pid));
    json_object_set_new(row, "space", json_text_or_null(mode_word(sums->space)));
    json_object_set_new(row, "function",
                        sums->name ? json_text_or_null(sums->name) : json_hex(sums->address));
    return row;
}

int guest_functions_to_json(const struct guest_calls *calls, json_t **out)
{
    AUTO(table_free) struct table *functions = NULL;
    AUTO(json_decref) json_t *answer = guest_calls_summary_json(calls);
    size_t weight = query_has(calls->query, "sort") && query_sort(calls->query) == SORT_COUNT
                        ? offsetof(struct function_sums, count)
                        : offsetof(struct function_sums, host_ns);

    if (table_new(sizeof(struct function_sums), offsetof(struct function_sums, name), UINT32_MAX,
                  &functions) < 0 ||
        sum_functions(calls, functions) < 0)
        return -ENOMEM;
    AUTO_FREE uint32_t *ids = answer_ranking(functions, weight);
    if (!ids || json_object_set_new(answer, "rows", json_array()) < 0)
        return -ENOMEM;
    json_object_set_new(answer, "columns",
                        answer_columns(function_json(calls->profile, table_row(functions, 0))));
    json_object_set_new(answer, "row_count", json_count(table_count(functions)));
    for (size_t i = 0; i < answer_length(calls->query, table_count(functions)); i++)
        if (json_array_append_new(json_object_get(answer, "rows"),
                                  function_json(calls->profile, table_row(functions, ids[i]))) < 0)
            return -ENOMEM;
    *out = TAKE(answer);
    return 0;
}
