/* The daemon's losses, cost and features as metrics. Their names and labels are permanent. */
#pragma once

#include "serve/server.h"

/* A worker's CPU time goes with it when it is restarted, and a counter must not follow it down. */
struct own_metrics {
    uint64_t helpers_cpu_ns;
    uint64_t last_reading_ns;
};

void own_metrics_expose(struct own_metrics *own, const struct service *service, struct buffer *out);
