/* What --metrics-listen serves: Prometheus metrics and, with --metrics-pprof, profiles. */
#pragma once

#include "serve/server.h"

struct metrics;

/* Without --metrics-listen it gives NULL, which every function here accepts. `service` must outlive it.
 * Returns 0 or a negative errno. */
int metrics_new(sd_event *event, const struct service *service, struct metrics **out, struct error *error);
void metrics_free(struct metrics *metrics);
DEFINE_AUTO(struct metrics *, metrics_free)

/* ADDR:PORT, as it is bound. */
const char *metrics_address(const struct metrics *metrics);
/* Answers the requests that were waiting for the recorder. */
void metrics_progress(struct metrics *metrics);
void metrics_before_folding(struct metrics *metrics);
void metrics_after_folding(struct metrics *metrics);
