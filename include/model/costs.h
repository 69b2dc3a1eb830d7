/* The parts of what faultd costs, which the budget adds up and `status` shows. */
#pragma once

enum cost_part {
    COST_COUNTING, /* the hooks for what is always exact; the one part that the budget does not bound */
    COST_STACKS,
    COST_TIMING,
    COST_MAPPING_CALLS,
    COST_DAEMON,
    COST_HELPER,
    COST_WORKERS,
    COST_PART_COUNT,
};
