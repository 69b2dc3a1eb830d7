/* The KVM programs' attachment. It needs CAP_SYS_ADMIN, so once faultd has started only the helper makes it.
 */
#pragma once

#include "capture/capture.h"

struct probes;

/* Must come before the helper's fork, so that the main process learns what the helper's copy achieves. */
int probes_new(const struct capture *capture, struct probes **out);
void probes_free(struct probes *probes);

/* Tries once for each load of the module, which then stays in use until this process exits. */
void probes_attach_if_loaded(struct probes *probes);
/* NULL while they are attached. */
const char *probes_why_not(const struct probes *probes, bool helper_is_running);
