/* Pairs the function entries and exits that a tracing guest reports as hypercalls; docs/reference/kvm.md has
 * the rules.
 */
#pragma once

#include "answer/answer.h"
#include "model/profile.h"
#include "query/query.h"

struct symbol_list;

enum guest_protocol {
    PROTOCOL_DETECT,
    PROTOCOL_CLASSIC,
    PROTOCOL_HYPERGRAPH,
};

/* NULL for PROTOCOL_DETECT, as in model/words.h. */
const char *guest_protocol_word(unsigned protocol);

/* Any member may be zero. Each list holds globs, as in a query's filters. */
struct pairing_options {
    enum guest_protocol protocol;
    const struct symbol_list *kernel_symbols;
    const struct symbol_list *program_symbols;
    const struct string_list *function; /* keeps the calls of these functions, */
    const struct string_list *under;    /* and with these, what their own task ran meanwhile, */
    const struct string_list *within;   /* and with these, also what their vCPU ran meanwhile */
    const struct string_list *mode;
};

/* What was left unpaired, on the vCPUs that pass the query. */
struct pairing_totals {
    uint64_t exits_without_entry;
    uint64_t entries_without_exit;
    uint64_t across_loss;     /* records were lost in mid-call, so the exit may be another call's */
    uint64_t missed_switches; /* the task that left a vCPU was not the one that had come */
    uint64_t malformed;
};

/* One completed call. */
struct guest_call {
    const char *function; /* NULL if no symbol holds the address */
    uint64_t address;
    int64_t start_ns;
    uint64_t host_ns;
    uint64_t guest_ns; /* 0 if the guest did not say */
    uint32_t depth;
    uint32_t thread; /* the host's, at entry */
    uint32_t vcpu_plus_one;
    uint32_t track;    /* from 1, for each guest task and space; the calls of one track nest */
    int64_t guest_pid; /* -1 if not known */
    int64_t guest_tid;
    text_id guest_comm;
    uint8_t space; /* enum fault_mode */
};

struct guest_calls;

/*
 * Takes time linear in the length of the profile's hypercall log, plus a sort if that is out of order.
 * All the arguments must outlive the result.
 */
int guest_calls_pair(struct profile *profile, const struct query *query,
                     const struct pairing_options *options, struct guest_calls **out);
void guest_calls_free(struct guest_calls *calls);
DEFINE_AUTO(struct guest_calls *, guest_calls_free)

/* The calls that pass the filters, in the order of their entries. */
size_t guest_calls_count(const struct guest_calls *calls);
struct guest_call guest_calls_at(const struct guest_calls *calls, size_t index);
const struct pairing_totals *guest_calls_totals(const struct guest_calls *calls);

/* The answer without its rows, for callers that take them one at a time. */
int guest_calls_head(const struct guest_calls *calls, struct answer **out);
/* A new row. */
struct row *guest_call_row(const struct profile *profile, const struct guest_call *call);
/* A whole answer, with a row for each VM and function, after the query's limit. */
int guest_functions_answer(const struct guest_calls *calls, struct answer **out);
