/*
 * The capture is the kernel side as the daemon holds it: the loaded BPF programs, their rings, their counters
 * and the state that steers them. Functions that can fail return 0 or a negative errno.
 */
#pragma once

#include "capture/hooks.h"
#include "capture/programs.h"
#include "capture/rings.h"
#include "options.h"

struct capture;
struct bpf_object;
struct hotspot_jvm;

/* Loads and attaches; recording has begun when it returns. */
int capture_new(const struct options *options, struct capture **out, struct error *error);
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

struct hooks *capture_hooks(const struct capture *capture);
struct rings *capture_rings(struct capture *capture);
const struct capture_settings *capture_settings(const struct capture *capture);
const struct shared_state *capture_shared(const struct capture *capture);
uint32_t capture_cpu_count(const struct capture *capture);
enum capture_level capture_level(const struct capture *capture);
/* Why the level is below the richest; NULL if it is not. */
const char *capture_level_reason(const struct capture *capture);

/* As budget_cost_factor() gives it. */
void capture_set_cost_factor(struct capture *capture, double factor);
void capture_raise_allowance(struct capture *capture, int64_t ns);
/* If `on_request`, a new storm wakes the daemon to ask for the end hook. */
void capture_want_timing(struct capture *capture, bool on, bool on_request);
void capture_set_followed(struct capture *capture, bool on);
/* Has the runtimes' code sent again as it is met. */
void capture_forget_sent_code(struct capture *capture);
int capture_add_jvm(struct capture *capture, uint32_t pid, const struct hotspot_jvm *jvm);
void capture_remove_jvm(struct capture *capture, uint32_t pid);
/* Has Python's frames sent for the processes that run this executable, as a thread_record identifies it. */
void capture_add_python_program(struct capture *capture, uint64_t binary, uint32_t version);
/* `offset_ns` leads from CLOCK_MONOTONIC to the wall clock. */
void capture_set_wall_clock(struct capture *capture, int64_t offset_ns);

/* The rest are sums over all CPUs, since the start. */
struct cpu_costs capture_costs(const struct capture *capture);
uint64_t capture_lost(const struct capture *capture, enum record_loss kind);

/* As in struct cpu_counters. */
struct capture_doubts {
    uint64_t unseen_faults;
    uint64_t lost_details;
    uint64_t lost_threads;
    uint64_t lost_file_records;
    uint64_t lost_guest_pages;
};

struct capture_doubts capture_doubts(const struct capture *capture);
/* How often the kernel has skipped a program, as it was already running on that CPU. */
struct skipped_programs capture_skipped_programs(const struct capture *capture);

/* The kernel's or a module's function at `address`; NULL if there is none. It lasts until the next call. */
const char *capture_kernel_function(struct capture *capture, uint64_t address);

/* Gives another opened, not yet loaded object this one's maps, for each that it declares by the same name. */
int capture_share_maps(const struct capture *capture, struct bpf_object *object);
