/* What must be attached after set-up: the kvm module's tracepoints, the end hook when the budget allows it,
 * and the events of a CPU that comes online. */
#pragma once

#include "serve/server.h"

/* It asks only for the capabilities that this kernel and these options can call for. */
struct helper_chore late_attach_chore(struct service *service);
