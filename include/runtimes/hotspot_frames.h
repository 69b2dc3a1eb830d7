/* Reads a frame in a JVM's code cache, from what the kernel side sent about that code. */
#pragma once

#include "live/unwind.h"
#include "runtimes/hotspot_records.h"

/* The items of one JVM. */
struct hotspot_items {
    uint64_t seed;
    /* The bytes that were sent under `id`, which need not be aligned; or NULL. */
    const void *(*find)(void *context, uint64_t id, size_t *size);
    void *context;
};

struct hotspot_frame {
    char stub[HOTSPOT_STUB_NAME_SIZE];                  /* the JVM's own code that is running, or empty */
    struct runtime_position levels[HOTSPOT_MAX_LEVELS]; /* the methods, innermost first */
    size_t level_count;
    struct unwind_rule rule;
    bool depends_on_stack; /* and not only on the address */
};

/* What the address alone tells. False if nothing was sent about it. */
bool hotspot_read_site(const struct hotspot_items *items, uint64_t ip, struct hotspot_frame *out);
/* The same for the frame at which the unwinder stands. */
bool hotspot_read_frame(const struct hotspot_items *items, struct unwinder *unwinder,
                        struct hotspot_frame *out);
