/*
 * A ledger follows one process's anonymous memory: which code brought in each page that is still there, now
 * and at the process's peak. Ranges and amounts count pages, and times are those of records.
 *
 * A new ledger only notes its entries, and works them out when there are many or someone asks. A forked child
 * shares its parent's pages in the same way. So a short process costs next to nothing.
 */
#pragma once

#include "live/ranges.h"
#include "model/profile.h"

enum memory_area {
    AREA_ANON = 1,
    AREA_HEAP,
    AREA_STACK,
    AREA_FILE, /* private copies of a file's pages */
};

/* What brought pages in. All zeros stands for whatever was too small to keep. It has no padding. */
struct toucher {
    uint64_t ip;
    uint32_t thread; /* 0 if it is not known, as for what a child has inherited */
    uint32_t stack;
    uint32_t origin; /* the stack that made the mapping */
    uint32_t object; /* for AREA_FILE */
    uint8_t area;    /* enum memory_area */
    uint8_t kind;    /* enum fault_kind */
    uint8_t mode;    /* enum fault_mode */
    uint8_t cause;   /* enum fault_cause */
    uint16_t is_huge;
    uint16_t role; /* the ledger's own; pass 0 */
};

enum gain_effect {
    GAIN_ADDS,     /* the pages were not there */
    GAIN_REPLACES, /* they are copies */
    GAIN_FILLS,    /* those that were there already keep their owner */
};

enum gain_detail {
    GAIN_CERTAIN, /* every such fault is seen with its detail */
    GAIN_SAMPLE,  /* it was drawn with a chance of one in 2 to the power of `odds` */
    GAIN_COUNTED, /* samples must tell its stack */
};

struct gain {
    struct toucher toucher;
    struct range pages; /* if there are more than `faults`, it is not known which of them came */
    struct range mapping;
    uint32_t faults;
    uint32_t place; /* of `toucher.ip` */
    uint8_t effect; /* enum gain_effect */
    uint8_t detail; /* enum gain_detail */
    uint8_t odds;
    uint8_t order; /* for GAIN_COUNTED: where there is room, a fault takes a block of 2^order pages */
};

enum reading_source {
    READING_AT_CALL,
    READING_AT_EXIT,
    READING_POLLED,     /* at some moment after the latest entry */
    READING_WORKED_OUT, /* from an earlier reading and the faults since, which have no entries */
    READING_HIGH_WATER, /* `anonymous` is only a bound on all that the process ever had */
};

/* The kernel adds up its counts from each CPU or thread in batches. On a few CPUs a reading is this far out.
 */
#define READING_SLACK_PAGES 128

/* The kernel's own counts. */
struct kernel_reading {
    uint64_t anonymous;
    uint64_t swapped;
    uint64_t shared; /* only if polled */
    uint8_t source;  /* enum reading_source */
};

/* All ledgers share one cap. At the cap the largest get coarser, and the smallest touchers are joined. */
struct ledgers;
struct ledger;

/* Both return NULL without memory. */
struct ledgers *ledgers_new(size_t max_bytes, unsigned cpu_count);
struct ledger *ledger_new(struct ledgers *ledgers);
/* An empty one under the same cap, or NULL. */
struct ledger *ledger_new_beside(const struct ledger *other);
/* After all of its ledgers. */
void ledgers_free(struct ledgers *ledgers);
void ledger_free(struct ledger *ledger);
size_t ledgers_bytes(const struct ledgers *ledgers);

/* The child's ledger, or NULL without memory. */
struct ledger *ledger_fork(struct ledger *parent, int64_t time_ns);
void ledger_gain(struct ledger *ledger, const struct gain *gain, int64_t time_ns);
void ledger_release(struct ledger *ledger, struct range pages, int64_t time_ns);
void ledger_move(struct ledger *ledger, struct range from, uint64_t to, int64_t time_ns);
void ledger_take_reading(struct ledger *ledger, const struct kernel_reading *reading, int64_t time_ns);

enum ledger_moment {
    LEDGER_NOW,
    LEDGER_PEAK,
};

struct ledger_totals {
    int64_t time_ns;  /* since when they have been so */
    uint64_t tracked; /* above `kernel` if the kernel has taken pages away by itself */
    uint64_t kernel;
    uint64_t swapped;
    uint64_t shared;
    bool has_reading;
    bool kernel_is_estimate; /* it is an earlier reading, plus what came and went since */
    bool is_sampled;
};

struct ledger_share {
    struct toucher toucher;
    uint32_t place;
    uint64_t pages;
    uint64_t touched; /* all that it ever brought in */
};

struct ledger_totals ledger_totals(struct ledger *ledger, enum ledger_moment moment);
/* Appends a struct ledger_share for each toucher, the largest first. Returns 0 or -ENOMEM. */
int ledger_list(struct ledger *ledger, enum ledger_moment moment, struct buffer *shares);

/* For a fold: passes each toucher once, to have its ids and its place rewritten. */
void ledger_visit(struct ledger *ledger,
                  void (*visit)(void *context, struct toucher *toucher, uint32_t *place), void *context);
