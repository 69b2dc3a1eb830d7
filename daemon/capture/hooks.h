/* Attaches the loaded programs, in the order that loses nothing, and holds those on the faults' way. */
#pragma once

#include "base/error.h"
#include "capture/hook_prices.h"
#include "records.h"

struct hooks;
struct faults_bpf;

/* Returns 0, or a negative errno and the step that failed. Recording has begun when it returns. */
int hooks_attach(struct faults_bpf *bpf, struct shared_state *shared, uint32_t cpu_count, struct hooks **out,
                 struct error *error);
void hooks_free(struct hooks *hooks);

struct hook_prices hooks_prices(const struct hooks *hooks);

/* True if there are perf events, which the helper's copy then looks after with hooks_update_events(). */
bool hooks_have_events(const struct hooks *hooks);
/* Call once the helper has been forked. An event could not be closed while this process held it too. */
void hooks_leave_events_to_helper(struct hooks *hooks);
/* Turns the end hook on or off as the daemon wants, and gives events to CPUs that have come online. */
void hooks_update_events(struct hooks *hooks);
