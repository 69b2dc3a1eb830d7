/* faultctl report: ranked rows. */
#include "cli/verb.h"
#include "input/load.h"
#include "output/export.h"
#include "output/render.h"

static int report_from_daemon(struct call *call)
{
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = call_connect(call, &connection);

    if (r >= 0)
        r = connection_report(connection, call->query, &answer, &call->error);
    return r < 0 ? r : render_answer(call, answer);
}

static int run_report(struct call *call)
{
    AUTO(profile_free) struct profile *profile = NULL;
    enum query_sort weight;
    int r = call_weight(call, &weight);

    if (r < 0)
        return r;
    if (!call->operand_count && call->format->write_row)
        return report_from_daemon(call);
    r = load_profile(call, 0, &profile);
    return r < 0 ? r : export_report(call, profile, NULL);
}

VERB(.name = "report", .position = 30, .operands = "[FILE...]", .summary = "rank fault sites, or export them",
     .description = "Groups faults (by pid,ip,kind unless --by says otherwise) and ranks the groups.",
     .examples = "  faultctl report -p 4242 --by caller --sort time\n"
                 "  faultctl report --per tid -n 3 --since 10m\n"
                 "  faultctl report --by stack --cause cow before.faultd\n"
                 "  faultctl report --format svg --weight time -o faults.svg",
     .groups = OPTIONS_READING | OPTIONS_GROUPING | OPTIONS_SORT | OPTIONS_WEIGHT, .writes_profiles = true,
     .writes_flames = true, .run = run_report);
