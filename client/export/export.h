/* A profile in any of report's formats. */
#pragma once

#include "cli/call.h"
#include "model/profile.h"
#include "views/flame.h"

/* `extra` (may be NULL) has members to add to the answer; its "notes" join the answer's. */
int export_report(struct call *call, struct profile *profile, json_t *extra);
/* --weight, or else --sort. */
int call_weight(struct call *call, enum query_sort *out);

/* What the writers of whole files work from. */
struct export_job {
    struct profile *profile;
    const struct query *query;
    enum query_sort weight;
    json_t *summary; /* totals and notes */
    FILE *out;
};

int folded_write(const struct export_job *job, const struct flame *flame, size_t series_count);
/* With two series, the second gives the widths and the change from the first the colours. */
int svg_write(const struct export_job *job, const struct flame *flame, size_t series_count);
int html_write(const struct export_job *job);
int chrome_write(const struct export_job *job);
