/* The state that the stages of pairing share: survey.c, then pairing.c with stacks.c, then selection.c. */
#pragma once

#include "base/table.h"
#include "protocol.h"
#include "query/filter.h"

/* A position is a record's place in time order, from 1. */
#define NEVER UINT32_MAX

struct record {
    uint32_t row;      /* in the hypercall log */
    uint32_t boundary; /* the position of its vCPU's next task switch or first record after a loss; 0: none */
    bool before_loss;
};

struct guest {
    enum guest_protocol protocol;
    uint32_t votes[PROTOCOL_HYPERGRAPH + 1];
    uint32_t loss_end; /* the furthest position at which a loss that has begun ends */
};

struct vcpu {
    uint32_t process;
    uint32_t host_tid;
    /* end of key */
    uint32_t task;     /* 0 before its first record and during a loss */
    uint32_t boundary; /* for the survey, which walks backwards */
    bool before_loss;
    uint32_t kept_until; /* for the selection */
};

struct task {
    struct task_ids ids;
    uint32_t process;
    uint32_t vcpu; /* for the idle task and an unknown one, of which each vCPU has its own */
    /* end of key */
    text_id comm;
    uint32_t left_at;      /* the position at which it last left a vCPU; NEVER while it runs */
    uint32_t last_doubted; /* its open calls up to this one may have ended unseen */
    uint32_t innermost[MODE_KERNEL + 1];
    bool reports_user_depth;
    uint32_t within_until, under_until; /* for the selection */
};

struct function {
    uint64_t address;
    uint32_t stated_space;
    /* end of key */
    uint8_t space;
    const char *name;
    bool wanted, opens_within, opens_under; /* for the selection */
};

enum call_state {
    CALL_OPEN,
    CALL_COMPLETE,
    CALL_ACROSS_LOSS,
    CALL_ABANDONED, /* the task went on without its exit */
};

/* Made at its entry, and numbered from 1. */
struct call {
    uint32_t entry, end; /* positions */
    uint32_t function;
    uint32_t task;
    text_id comm;
    uint32_t depth;
    uint32_t caller;   /* the call beneath it on its stack */
    uint32_t shadowed; /* the open call that the same exit would have ended before this one began */
    uint8_t state;     /* enum call_state */
    bool infers_depth;
};

struct guest_calls {
    struct profile *profile;
    const struct query *query;
    const struct pairing_options *options;
    struct filter *filter;
    struct record *records; /* by position */
    uint32_t record_count;
    struct guest *guests; /* by process */
    uint32_t *vcpu_of_thread;
    struct table *vcpus, *tasks, *functions, *open_calls;
    struct call *calls;
    uint32_t call_count;
    struct pairing_totals totals;
    bool found_within, found_under;
};

static inline const struct hypercall_log_row *record_at(const struct guest_calls *pairing, uint32_t position)
{
    return profile_hypercall_log(pairing->profile, pairing->records[position].row);
}

static inline uint32_t vcpu_at(const struct guest_calls *pairing, uint32_t position)
{
    return pairing->vcpu_of_thread[record_at(pairing, position)->thread];
}

static inline bool passes_at(const struct guest_calls *pairing, uint32_t position)
{
    return filter_thread(pairing->filter, record_at(pairing, position)->thread);
}

static inline struct guest *guest_of(const struct guest_calls *pairing, const struct vcpu *vcpu)
{
    return &pairing->guests[vcpu->process];
}

/* Puts the log in order, and finds each guest's numbering and each record's boundary. */
int survey_log(struct guest_calls *pairing);

int stacks_init(struct guest_calls *pairing);
int stacks_enter(struct guest_calls *pairing, uint32_t task, const struct step *step, uint32_t position);
int stacks_exit(struct guest_calls *pairing, uint32_t task, const struct step *step, uint32_t position);

/* Counts the calls that did not complete, and leaves only the completed ones that pass the filters. */
void select_calls(struct guest_calls *pairing);
