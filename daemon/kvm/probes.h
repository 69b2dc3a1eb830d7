/* Loads and attaches the KVM programs. That needs CAP_SYS_ADMIN, so after the start only the helper does it.
 */
#pragma once

#include "capture/capture.h"

struct probes;

/* Call it before the helper is forked: they share the result of attaching. Returns 0 or -ENOMEM. */
int probes_new(const struct capture *capture, struct probes **out);
void probes_free(struct probes *probes);

/* Tries once for each load of the module, which then stays in use until this process exits. */
void probes_attach_if_loaded(struct probes *probes);
/* NULL while they are attached. */
const char *probes_why_not(const struct probes *probes, bool helper_is_running);
