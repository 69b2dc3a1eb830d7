/* History has single hypercalls that have left the daemon's own log, and lacks others. */
#pragma once

#include "model/profile.h"

/* Makes the losses of the log what is counted less what is logged, for each thread and minute. Returns 0 or
 * -ENOMEM. */
int recount_log_losses(struct profile *profile);
