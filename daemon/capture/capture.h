/* The loaded BPF programs, their rings and their counters. */
#pragma once

#include "capture/rings.h"
#include "options.h"

struct capture;
struct bpf_object;

/* Loads and attaches; recording has begun when it returns. */
int capture_new(const struct options *options, struct capture **out, struct error *error);
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

struct rings *capture_rings(struct capture *capture);
const struct capture_settings *capture_settings(const struct capture *capture);
const struct shared_state *capture_shared(const struct capture *capture);
uint32_t capture_cpu_count(const struct capture *capture);
enum capture_level capture_level(const struct capture *capture);
/* Why the level is below the richest; NULL if it is not. */
const char *capture_level_reason(const struct capture *capture);

/* True if a CPU that comes online needs capture_renew_events(), which the helper's copy then calls. */
bool capture_has_events(const struct capture *capture);
void capture_renew_events(struct capture *capture);

/* 0 never samples. */
void capture_set_budget(struct capture *capture, double percent);

/* Since the start. */
uint64_t capture_detail_ns(const struct capture *capture);
uint64_t capture_lost(const struct capture *capture, enum record_loss kind);
uint64_t capture_lost_threads(const struct capture *capture);
/* The kernel skips a program that is already running on its CPU; this makes up for skipped mapping changes.
 */
void capture_repair_skips(struct capture *capture);

/* Gives another opened, not yet loaded object this one's maps, for each that it declares by the same name. */
int capture_share_maps(const struct capture *capture, struct bpf_object *object);
