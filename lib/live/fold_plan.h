/*
 * The plan of a fold. Every row has an owner: a live process, or the exited runs of one program. Each owner
 * gets a fair share of the size, and one that needs more gets the lowest level at which it fits. At level 0
 * only old times grow coarser. Each level above keeps half as many of the owner's busiest runs, threads,
 * mappings, stacks, sites and pages as the one before, so whichever it has too many of goes first.
 */
#pragma once

#include "base/buffer.h"
#include "live/fold.h"
#include "live/stand_ins.h"

#define LAST_LEVEL 21 /* leaves only totals */
#define SHARED_CODE UINT32_MAX

/* The size is shared out among these first, so no crowd in one can squeeze another. */
enum owner_class {
    CLASS_NAMELESS,      /* what has lost its program, or never had one */
    CLASS_BUSY_PROGRAMS, /* the exited programs with the most faults */
    CLASS_OTHER_PROGRAMS,
    CLASS_LIVE,
    CLASS_COUNT,
};

/* Owner 0 has the rows of no process. */
struct owner {
    uint32_t program;         /* as programs_of_processes() gives it */
    uint32_t stand_in;        /* the process that its runs fold into, once it is needed */
    uint32_t nameless_thread; /* takes the rows that lose the program's name, once it is needed */
    uint8_t class;            /* enum owner_class */
    bool is_live;
    bool is_crowded;  /* one of so many programs that its sites outlast its name */
    bool is_measured; /* by the next fold_measure() */
    uint8_t level;
    uint8_t too_low, high_enough; /* the bounds of the search for its level */
    uint64_t faults;
    double bytes;      /* at `level` */
    double most_bytes; /* if not 0, measuring stops past this */
};

/* What can be folded. Each has an array, by the id of its row, of the level from which it is. */
enum detail {
    DETAIL_RUN,          /* by process */
    DETAIL_THREAD,       /* by thread */
    DETAIL_THREAD_NAME,  /* by thread */
    DETAIL_CGROUP,       /* by thread */
    DETAIL_MAPPING,      /* by mapping: its addresses */
    DETAIL_MAPPING_NAME, /* by mapping */
    DETAIL_ORIGIN,       /* by mapping: the stack that made it, once its addresses have gone */
    DETAIL_RELEASER,     /* by release: its stack */
    DETAIL_FILE,         /* by file read: its object */
    DETAIL_STACK,        /* by fault */
    DETAIL_SITE,         /* by fault */
    DETAIL_PAGE,         /* by page */
    DETAIL_SLOW_FAULT,   /* by slow fault */
    DETAIL_COUNT,
};

struct plan {
    struct profile *profile;
    const struct fold *fold;
    uint32_t counts[TABLE_COUNT]; /* of rows, before any stand-in was added */
    struct owner *owners;
    uint32_t owner_count;
    uint32_t *owner_of_process;
    uint32_t *sole_owners; /* by object: the one owner that runs it, plus one; or SHARED_CODE */
    uint8_t *folded_from[DETAIL_COUNT];
    struct stand_ins stand_ins;
    uint32_t *new_ids[TABLE_COUNT]; /* of threads, mappings and releases at the present levels, plus one */
    struct buffer marks[TABLE_COUNT + 1]; /* a byte for each row, and last each string: who has measured it */
    uint8_t pass;
    bool *kept_censuses;      /* by census */
    uint32_t *section_counts; /* by object */
    double nameless_bytes;    /* of rows that lose their program's name; a further round gives them a share */
};

static inline struct owner *owner_of_process(const struct plan *plan, uint32_t process)
{
    return &plan->owners[plan->owner_of_process[process]];
}

static inline struct owner *owner_of_thread(const struct plan *plan, uint32_t thread)
{
    return owner_of_process(plan, profile_thread(plan->profile, thread)->process);
}

static inline uint32_t *sole_owner_of_code(const struct plan *plan, uint32_t frame)
{
    return &plan->sole_owners[profile_place(plan->profile, profile_frame(plan->profile, frame)->place)
                                  ->object];
}

/* The functions that return an int give 0 or -ENOMEM. */

/* fold_shares.c: divides `total` by `needs`, both by owner. Nobody's share is cut while another's is larger,
 * except that an exited program weighs more the more faults it has. */
int fold_share_out(const struct plan *plan, const double *needs, double total, double *shares);

/* fold_order.c: sets `folded_from`, for pages and slow faults, and for the other details of measured owners.
 */
int fold_order_lists(struct plan *plan);
int fold_order_details(struct plan *plan);

/* fold_rows.c: the owner of a row in a table that counts something. */
struct owner *fold_owner_of(const struct plan *plan, enum table_id table, const void *row);
/* The frame as the sites of programs that have lost their names are kept. */
uint32_t fold_common_site(struct plan *plan, uint32_t frame);
/* Edits such a row for its owner's level. False if it goes. It adds stand-ins only the first time. */
bool fold_row(struct plan *plan, enum table_id table, uint32_t id, void *row);
/* Moves the sums of folded releases, and the CPU time of folded runs, to their stand-ins. */
void fold_move_sums(struct plan *plan);

/* fold_censuses.c: sets `kept_censuses`. */
int fold_choose_censuses(struct plan *plan);
/* Visits the fold's own roots, and those censuses with their holdings. The context is the plan. */
void fold_visit_roots(void *context, root_visitor *visitor, void *state);

/* fold_sizes.c: the bytes of what the roots hold, which no fold frees and no owner is charged for. */
int fold_measure_roots(struct plan *plan, double *bytes);
bool fold_is_root(const struct plan *plan, enum table_id table, uint32_t id);
/* After the last measure: returns, by object, whether no mapping that stays needs its sections. Or NULL. */
bool *fold_find_unneeded_sections(const struct plan *plan);
/* Sets `bytes` for each owner with `is_measured`, without making a copy. */
int fold_measure(struct plan *plan);
