/* Writes a profile in any of report's formats. Functions return 0, or a negative errno with the call's error
 * set. */
#pragma once

#include "cli/call.h"

/* `extra` may be NULL; see answer_add_extra(). */
int export_report(struct call *call, struct profile *profile, const struct answer *extra);
/* --weight, or else --sort. */
int call_weight(struct call *call, enum query_sort *out);
