/*
 * A breakdown holds the faults that pass a query, split by everything that the HTML page shows or narrows by.
 * The page adds up its cells for each of its parts, so all of them describe the same faults.
 */
#pragma once

#include "views/charts.h"
#include "views/flame.h"

#define BREAKDOWN_MOST_STEPS 180

/* An estimate holds only for the rows that it was made for, so sampled faults appear once for each use. */
enum cell_scope {
    SCOPE_MEASURED, /* not an estimate: part of every sum */
    SCOPE_WHOLE,
    SCOPE_PROCESS,
    SCOPE_PROCESS_AND_TIME, /* of the estimates, only these have their own steps and mapping */
};

/* What sums_add() would make of a cell's faults. client/formats/page/sums.js has the same numbers. */
enum cell_trait {
    CELL_UNTRACED = 1,
    CELL_READ = 2,
    CELL_WRITE = 4,
    CELL_MAJOR = 8,
    CELL_HAS_SEVERITY = 16,
    CELL_TIMED = 32,
    CELL_HAS_CAUSE = 64,
    CELL_SAMPLED = 128,
    CELL_SKIPPED = 256,   /* where it has no time or cause, typical faults stand for it */
    CELL_TYPICAL = 512,   /* ordinary, and on a small page */
    CELL_UNCERTAIN = 1024 /* a sample decided its stack or cause */
};

struct breakdown_cell {
    uint32_t process; /* these three are numbers of the breakdown's rows, from 0 */
    uint32_t site;
    uint32_t mapping;
    uint32_t node; /* the id of a node of the flame */
    uint8_t first_step, last_step;
    uint8_t latency;
    uint8_t scope;   /* enum cell_scope */
    uint32_t traits; /* enum cell_trait */
    /* end of key */
    uint64_t count, time_ns, bytes;
};

/* Zeroed is empty. */
struct breakdown {
    struct time_axis axis; /* its steps have a round length, and start at round times */
    struct table *cells;
    struct flame *flame;
    struct row_list processes; /* pid, comm, started and host */
    struct row_list sites;     /* comm, function, source, caller, caller_source, cause and other */
    struct row_list mappings;  /* pid, comm, mapping, start, end, perms and mapped_by */
    struct heat_maps heat_maps;
    uint32_t heat_map_rows[HEAT_MAPS_MAX]; /* each one's row among `mappings` */
};

/* Returns 0 or a negative errno. */
int breakdown_fill(struct profile *profile, const struct query *query, struct breakdown *out);
void breakdown_release(struct breakdown *breakdown);
