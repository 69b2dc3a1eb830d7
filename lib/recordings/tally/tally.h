/*
 * A tally counts what a reader finds, by distinct row, and at the end stores the counts in the profile. It
 * must wait for the end, because a recording often tells only then which process a thread belongs to, and so
 * what its addresses mean. Counting never fails at once: tally_store() returns the first failure as a
 * negative errno.
 */
#pragma once

#include "recordings/event.h"
#include "recordings/recording.h"
#include "recordings/tally/address_space.h"

enum site_flag {
    SITE_KERNEL = 1,
    SITE_RETURN = 2,
    SITE_OFFSET = 4, /* `address` is a file offset in `object` */
};

/* An instruction, as far as the recording describes it. All zeros is "not known". */
struct site {
    uint64_t address;
    text_id object;
    uint32_t symbol;
    uint64_t flags; /* enum site_flag */
};

/* perf can record several events that count the same faults. Only one is stored; of equals, the first here.
 */
enum fault_counter {
    COUNTER_TRACEPOINT,
    COUNTER_BY_SEVERITY,
    COUNTER_ALL_FAULTS,
    COUNTER_COUNT,
};

struct fault {
    int64_t time_ns;
    struct task task;
    struct site site;
    uint32_t chain; /* from tally_chain(); it starts with `site` */
    uint64_t address;
    text_id mapping_name; /* of what holds `address`, if the recording says */
    bool has_address;
    uint8_t counter; /* enum fault_counter */
    uint8_t kind;
    uint8_t mode;
    uint8_t severity;
    uint64_t weight;
};

/* What the user's options say about every recording of a call. */
struct tally_setup {
    const struct recording_options *options;
    struct address_space maps;
    struct address_space program; /* --binary, if it is not position-independent */
    struct symbol_list *kernel_symbols;
    int64_t since_ns;
    int64_t until_ns;
    int64_t origin_ns; /* what "+2s" counts from; INT64_MAX if the window does not */
};

/* What a format is like. */
struct tally_traits {
    const char *name;
    bool one_process;
    bool accesses; /* and no times */
};

struct tally;

int tally_new(struct profile *profile, const struct tally_setup *setup, struct tally_traits traits,
              struct tally **out);
void tally_free(struct tally *tally);
DEFINE_AUTO(struct tally *, tally_free)

/* Where readers put strings, symbols and notes. */
struct profile *tally_profile(const struct tally *tally);
void tally_set_host(struct tally *tally, struct slice host);
/* Some events have no time, so none of the times mean anything. */
void tally_set_untimed(struct tally *tally);
void tally_set_page_size(struct tally *tally, uint32_t size);
/* Takes over the mappings that the recording has for a process. Call it before the first fault. */
void tally_add_space(struct tally *tally, struct address_space *space);

/* Any event at all: it tells the recording's extent, and may name a process. */
void tally_event(struct tally *tally, int64_t time_ns, const struct task *task);
/* From the first event to the last; first_ns > last_ns if there was none. */
struct span tally_span(const struct tally *tally);
void tally_fault(struct tally *tally, const struct fault *fault);
void tally_hypercall(struct tally *tally, int64_t time_ns, const struct task *task, enum hypercall_abi abi,
                     uint64_t nr, const uint64_t arguments[4]);
void tally_guest_fault(struct tally *tally, int64_t time_ns, const struct task *task, uint64_t address);
void tally_set_vcpu(struct tally *tally, const struct task *task, uint32_t vcpu);
/* Events of any type that were lost before the next one; 0 if the recording does not say how many. */
void tally_lost(struct tally *tally, uint64_t count);

uint32_t tally_symbol(struct tally *tally, struct slice function, uint32_t inlined_into);
/* The call chain of these sites, innermost first. */
uint32_t tally_chain(struct tally *tally, const struct site *sites, size_t count);
/* Chains that start with these two addresses start inside a sampler, and the fault is their third site. */
void tally_set_sampler(struct tally *tally, uint64_t handler, uint64_t trampoline);
/* In this thread, offset 0 of `object` is at `address`. */
void tally_set_load_address(struct tally *tally, const struct task *task, text_id object, uint64_t address);

int tally_store(struct tally *tally);
