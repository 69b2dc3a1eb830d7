/*
 * A finding is what was gathered about one subject's faults of one sort. A subject is a process, or the short
 * runs of a program. A study holds all the findings for one question. Functions that return an int give 0 or
 * -ENOMEM.
 */
#pragma once

#include "answer/row.h"
#include "base/buffer.h"
#include "base/human.h"
#include "base/table.h"
#include "managers.h"
#include "query/filter.h"

#define PHASE_SLOTS 12
#define LEAST_SCATTERED_READS 16
#define LEAST_SHARE 0.02      /* of a process's time, for a finding */
#define UNTIMED_FAULT_NS 1000 /* a low price for an ordinary fault, where its subject has no timed sample */

enum finding_id {
    FINDING_NONE,
#define RULE(ID, name) FINDING_##ID,
#include "rule_list.h"
    FINDING_COUNT,
};

enum phase {
    PHASE_WARM_UP,
    PHASE_STEADY,
    PHASE_BURST,
};

/* A subject within the query's window. Sums are doubles because samples are scaled up. */
struct subject {
    struct span watched;
    uint32_t runs;      /* of a program; 0 for a process */
    bool has_more_runs; /* under a stand-in, which does not know how many */
    bool start_seen;
    bool cpu_is_estimate;
    double cpu_ns;
    double forks, fork_ns; /* those that were timed */
    double asleep_ns;      /* in faults */
    double lost_ns;        /* in faults, without waits for a CPU */
    double found_ns;       /* the part of that in findings */
};

/* One stack's faults on one mapping, after one release. */
struct site {
    uint32_t stack;
    uint32_t frame;
    uint32_t release;
    text_id mapping;
    uint32_t origin;         /* the stack that made the mapping */
    double time_ns;          /* of the stack, after any release */
    double after_release_ns; /* the part of that after this one */
};

struct releases {
    uint64_t calls, bytes, time_ns;
    double watched_time_ns; /* the part of `time_ns` in the query's window */
    uint64_t largest_bytes;
    uint64_t largest_unmapped_bytes;
    uint64_t extent_bytes; /* of the mappings that faulted again */
};

/* The first touches of one manager's memory. */
struct touches {
    double faults;
    double inferred; /* in mappings whose origin was not recorded */
    double in_large; /* in mappings with room for a huge page */
};

/* Of the files whose readahead is wasted. */
struct readahead {
    double read_bytes, reached_bytes, touched_bytes;
    double spared_bytes; /* the part of `read_bytes` whose time single pages would save */
};

struct finding {
    uint32_t process; /* the subject; for a program, its stand-in */
    uint16_t id;      /* enum finding_id */
    uint16_t manager; /* enum manager, for FINDING_CHURN */
    /* end of key */
    double faults, time_ns, lost_ns, bytes, major;
    double sequential, off_main_thread, throttled, in_child;
    double recycled_share; /* of its bytes: see recycling.c */
    double refaults, release_gap_ns;
    double slots[PHASE_SLOTS]; /* faults in each part of the time watched */
    struct span span;
    bool is_estimate;
    text_id cgroup;
    text_id lock_holder;
    uint64_t slowest_ns;
    struct site site; /* the costliest */
    struct releases releases;
    struct readahead readahead;
    struct touches touches[MANAGER_COUNT]; /* for FINDING_FIRST_TOUCH */
};

struct study {
    struct profile *profile;
    const struct query *query;
    struct filter *filter;
    uint32_t *subject_of;         /* by process */
    struct subject *subjects;     /* by the process that names each */
    uint8_t *releasers;           /* by release: enum manager plus one, once known */
    uint8_t *mapping_managers;    /* the same by mapping */
    struct table *releaser_votes; /* for releases without a stack */
    struct table *inferences;
    struct table *recyclers;
    struct table *mapped_files;
    struct table *site_costs;
    struct table *findings;
    uint64_t folded_faults;
    uint64_t untimed_faults;
};

/* Fills in everything after `query`, which study_release() frees. */
int study_gather(struct study *study);
void study_release(struct study *study);
/* Sets `subject_of` and `subjects`. It may add stand-ins to the profile. */
int study_find_subjects(struct study *study);
/* Adds the releases and the extent of the mappings behind each finding's re-faults. */
int study_link_releases(struct study *study, const uint32_t *finding_of_fault);

static inline uint32_t subject_of(const struct study *study, const struct fault_row *fault)
{
    return study->subject_of[profile_thread(study->profile, fault->thread)->process];
}

/* It must be called before the other two. */
int study_weigh_readahead(struct study *study);
bool wastes_readahead(const struct study *study, const struct fault_row *fault);
/* Fills in each finding's `readahead`. */
void study_add_readahead(struct study *study);

int study_start_sites(struct study *study);
/* Adds the time to the fault's stack in finding `id`, and updates that finding's `site`. */
int study_add_to_site(struct study *study, uint32_t id, const struct fault_row *fault, double lost_ns);
void study_choose_sites(struct study *study);

int study_start_allocators(struct study *study);
/* Takes a re-fault as evidence. All of them must be noted before releaser_behind() is asked. */
int study_note_churn(const struct study *study, const struct fault_row *fault);
enum manager releaser_behind(const struct study *study, const struct fault_row *fault);
bool has_releasing_stack(const struct study *study, uint32_t release);
/* manager_of_release(), remembered. */
enum manager own_releaser(const struct study *study, uint32_t release);
/* Who manages the memory of a first touch. */
enum manager manager_behind(const struct study *study, const struct fault_row *fault);
void study_add_first_touch(const struct study *study, struct finding *finding, const struct fault_row *fault,
                           double count);

int study_start_recycling(struct study *study);
/* All first touches must be noted, and then the releases weighed, before the other two are asked. */
int study_note_first_touch(const struct study *study, const struct fault_row *fault);
void study_weigh_releases(const struct study *study);
/* The share of this manager's new memory that only replaced what it had unmapped; 0 if that is not most. */
double recycled_share(const struct study *study, uint32_t subject, enum manager manager);
/* The manager for whose recycled memory the release is evidence, or MANAGER_UNKNOWN. */
enum manager recycler_of_release(const struct study *study, uint32_t release);

void subject_start(struct subject *subject, const struct study *study, uint32_t process);
/* Its CPU time and its sleep in faults; the time watched where the CPU time is not known. */
double subject_time_ns(const struct subject *subject);
bool subject_is_hurt_by(const struct subject *subject, double lost_ns);
void finding_spread(struct finding *finding, const struct subject *subject, struct span span, double faults);
bool finding_matters(const struct finding *finding, const struct subject *subject);
enum phase finding_phase(const struct finding *finding, const struct subject *subject);

struct row *finding_row(const struct study *study, const struct finding *finding);

/* Rounds a sum, which may come from an untrusted file. */
static inline uint64_t whole(double value)
{
    return value < 0x1p62 ? (uint64_t)(MAX(value, 0) + 0.5) : UINT64_C(1) << 62;
}

static inline double span_ns(struct span span)
{
    return span.last_ns > span.first_ns ? (double)((uint64_t)span.last_ns - (uint64_t)span.first_ns) : 0;
}

/* The share of `span`, which may be an instant, that lies within `window`. */
static inline double share_within(struct span span, struct span window)
{
    struct span both = {MAX(span.first_ns, window.first_ns), MIN(span.last_ns, window.last_ns)};

    return span_ns(span) ? span_ns(both) / span_ns(span) : both.first_ns <= both.last_ns;
}
