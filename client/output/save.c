#include "output/save.h"

#include "cli/verb.h"
#include "input/load.h"
#include "output/render.h"
#include "query/filter.h"
#include "query/report.h"
#include "snapshot/snapshot.h"

int save_input(struct call *call)
{
    AUTO(profile_free) struct profile *profile = NULL, *selected = NULL;
    AUTO(answer_free) struct answer *summary = NULL;

    if (!call->output)
        return call_misuse(call, "%s needs -o FILE", call->verb->name);
    if (streq(call->output, "-") && isatty(STDOUT_FILENO))
        return call_misuse(call, "a snapshot is a binary file; give -o a file's name, or a pipe");

    int r = load_profile(call, LOAD_TIMELINE | LOAD_HYPERCALL_LOG, &profile);
    if (r >= 0 && (call->operand_count || query_filters_by_sample(call->query)))
        r = profile_select_only(profile, call->query, &selected);
    if (r >= 0)
        r = snapshot_write(call->output, selected ?: profile, &call->error);
    if (r >= 0 && report_summarize(profile, call->query, NULL, &summary) >= 0)
        warn_of_caveats(summary);
    return r;
}
