/* Gauges for the units whose memory keeps rising. Their names and labels are permanent. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* Appends them in Prometheus's text format, and leaves any failure in the buffer. `recorded` ends now. */
void growth_expose(struct profile *profile, struct span recorded, struct buffer *out);
