#pragma once

#include "workload.h"

#include <sched.h>

static inline void stay_on(int cpu)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    MUST(sched_setaffinity(0, sizeof(one), &one) == 0);
}
