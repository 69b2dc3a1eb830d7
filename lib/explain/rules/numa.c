/* numa-balancing: faults by which the kernel learns which node uses a page. */
#include "rule.h"

static void diagnose(struct diagnosis *d)
{
    buffer_printf(&d->summary,
                  "Automatic NUMA balancing keeps making its pages fault, above all in %s, to learn "
                  "which node uses them.",
                  mapping_name(d));
    buffer_printf(&d->advice, "Bind the process and its memory to a node with numactl --cpunodebind and "
                              "--membind, which exempts it, or turn balancing off.");
    buffer_printf(&d->settings, "sysctl kernel.numa_balancing=0");
    buffer_printf(&d->tradeoff,
                  "Pages no longer follow the threads that use them, so remote accesses can grow. "
                  "The setting holds for the whole host.");
    d->saving_ns = d->finding->lost_ns;
}

const struct rule numa_rule = {.id = "numa-balancing", .least_faults = 100, .diagnose = diagnose};
