/* The pprof endpoint, for continuous profilers. */
#pragma once

#include "metrics/http.h"
#include "serve/server.h"

#define PROFILES_PATH "/debug/pprof/faults"

struct profiles;

/* Returns 0 or -ENOMEM. */
int profiles_new(sd_event *event, const struct service *service, struct profiles **out);
/* Turns away the requests that still wait. */
void profiles_free(struct profiles *profiles);

/* Queues the request, or refuses it at once. */
void profiles_take(struct profiles *profiles, struct http_request *request);
/* Starts the next profile whose time has come. */
void profiles_progress(struct profiles *profiles);
