/* A rule puts one kind of finding into words: what happened, the fix, its price and what it should save. */
#pragma once

#include "../finding.h"

/* What a rule is given, and what it fills in. */
struct diagnosis {
    struct profile *profile;
    const struct finding *finding;
    const struct subject *subject;
    struct buffer summary;
    struct buffer advice;
    struct buffer settings; /* environment variables, or a command: can be pasted */
    struct buffer tradeoff;
    uint64_t memory_needed; /* in bytes; 0 if it is not known */
    double saving_ns;       /* the time that the fix takes away, less the work that remains */
    enum manager manager;   /* whom the advice is for */
    bool has_known_setting, has_new_setting; /* among `settings`, for the process: see environment.h */
};

struct rule {
    const char *id;
    unsigned least_faults; /* so that one fault that the host delayed is no finding */
    bool can_be_warm_up;
    void (*diagnose)(struct diagnosis *diagnosis);
};

#define RULE(ID, name) extern const struct rule name##_rule;
#include "../rule_list.h"

const struct rule *rule_of(enum finding_id id);

/* "~" if the finding was scaled up from samples, else "". */
const char *estimate_sign(const struct diagnosis *diagnosis);
/* A figure from the finding's sums, with that sign: marked(d, human_bytes(size)).text */
struct word marked(const struct diagnosis *diagnosis, struct word figure);
/* The mapping of the costliest stack. */
const char *mapping_name(const struct diagnosis *diagnosis);

/* Whether the costliest stack, or that of its release, runs through an object that matches the pattern. */
bool site_runs_through(const struct diagnosis *diagnosis, const char *object);
/* Whatever its settings, it never asks for huge pages, and it unmaps the blocks that it maps singly. */
#define MIMALLOC_3_0_OBJECT "libmimalloc.so.3.0"

static inline bool is_sequential(const struct finding *finding)
{
    return finding->sequential >= finding->faults / 2;
}
