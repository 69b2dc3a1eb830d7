/*
 * A flame is the call tree behind a flame graph: stacks merged by function name, under their process's name.
 * Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "model/profile.h"
#include "query/query.h"

#define INCOMPLETE_FRAME "[incomplete]"
/* A tree holds two numbers a node: count and time, or before and after. */
#define FLAME_SERIES 2

enum flame_layer {
    LAYER_LABEL, /* the root, a process's name, or a word in brackets */
    LAYER_USER,
    LAYER_KERNEL,
};

struct flame_node {
    uint32_t parent;
    text_id name;
    /* end of key */
    uint32_t depth;
    uint8_t layer;                  /* enum flame_layer */
    bool is_estimate[FLAME_SERIES]; /* its total */
    uint64_t self[FLAME_SERIES];
    uint64_t total[FLAME_SERIES];
};

struct flame;

/* With `across_builds`, names lose what differs from one build to the next. */
int flame_new(bool across_builds, struct flame **out);
void flame_free(struct flame *flame);
DEFINE_AUTO(struct flame *, flame_free)

/* Adds the faults that pass the query: measures[i] goes into series first_series + i. */
int flame_add(struct flame *flame, struct profile *profile, const struct query *query, size_t first_series,
              const enum query_sort *measures, size_t measure_count);

/* Adds nodes without weights, for a caller that does its own sums. */
struct flame_placer;

int flame_placer_new(struct flame *flame, struct profile *profile, struct flame_placer **out);
void flame_placer_free(struct flame_placer *placer);
DEFINE_AUTO(struct flame_placer *, flame_placer_free)
/* The id of the node at which the fault's stack ends. A failure is remembered for flame_placer_error(). */
uint32_t flame_place(struct flame_placer *placer, const struct fault_row *fault);
int flame_placer_error(const struct flame_placer *placer);

/* Works out the totals and the order; call it once, after the last flame_add(). */
int flame_finish(struct flame *flame);

/* Nodes come depth first, siblings by name; the first is the root. */
size_t flame_count(const struct flame *flame);
const struct flame_node *flame_node(const struct flame *flame, size_t index);
uint32_t flame_node_id(const struct flame *flame, size_t index);
/* Names are numbered from 1. */
uint32_t flame_name_count(const struct flame *flame);
const char *flame_name(const struct flame *flame, text_id name);
