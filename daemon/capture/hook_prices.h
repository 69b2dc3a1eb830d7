/*
 * Entering a hook is most of its cost, and no BPF program can time that. So as it attaches the hooks, the
 * daemon times faults of its own, before and after each.
 */
#pragma once

#include <stdint.h>

struct hook_prices {
    int64_t tracepoint_ns;
    int64_t end_hook_ns;
};

/* The nanoseconds of one fault just now; 0 if it cannot be told. */
int64_t time_own_fault(void);
/* From the times with no hook on the faults' way, with the end hook, and with the start hook too. */
struct hook_prices hook_prices_from(int64_t plain_ns, int64_t with_end_ns, int64_t with_both_ns);
