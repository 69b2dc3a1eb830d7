/* faultctl diff: what changed between two runs. */
#include "views/diff.h"
#include "cli/verb.h"
#include "input/load.h"
#include "input/resident.h"
#include "output/destination.h"
#include "output/export.h"
#include "output/render.h"
#include "text/prose.h"
#include "views/gate.h"

#include <errno.h>
#include <math.h>

static int read_threshold(struct call *call, double *percent)
{
    const char *text = call_option(call, "fail-above");
    char *end = NULL;

    *percent = text ? strtod(text, &end) : INFINITY;
    if (text && (end == text || !(streq(end, "") || streq(end, "%")) || !isfinite(*percent) || *percent < 0))
        return call_misuse(call, "--fail-above takes a percentage such as 10 or 2.5, not '%s'", text);
    return 0;
}

static int write_flame(struct call *call, struct profile *const *profiles, const struct answer *answer)
{
    struct export_job job = {
        .weight = query_sort(call->query), .summary = answer, .counts_bytes = call_has(call, "resident")};
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(flame_free) struct flame *flame = NULL;
    int r = flame_new(true, &flame);

    query_unset(call->query, QUERY_LIMIT);
    for (size_t side = 0; r >= 0 && side < FLAME_SERIES; side++)
        r = flame_add(flame, profiles[side], call->query, side, &job.weight, 1);
    r = r ?: flame_finish(flame) ?: destination_open(call, &destination);
    if (r < 0)
        return r;
    job.out = destination.stream;
    r = call->format->write_flame(&job, flame, FLAME_SERIES) ?: destination_commit(call, &destination);
    warn_of_caveats(answer);
    return r;
}

static int check_memory_is_known(struct call *call, const struct row *totals)
{
    if (row_integer(totals, FIELD_LOST) || !row_integer(totals, FIELD_AFTER))
        return error_set(&call->error, -ERANGE,
                         "cannot tell whether memory grew by more than --fail-above allows: %s",
                         row_integer(totals, FIELD_LOST) ? "faults were lost" : "the second run shows none");
    return 0;
}

static int check_threshold(struct call *call, struct profile *before, struct profile *after,
                           const struct answer *answer, double percent)
{
    const struct row *totals = answer->totals;
    AUTO_BUFFER struct buffer change = {0};
    struct gate_verdict verdict;

    if (isinf(percent))
        return 0;
    if ((query_sort(call->query) == SORT_TIME || call_has(call, "resident")) &&
        row_number(totals, FIELD_DELTA) * 100 > row_number(totals, FIELD_BEFORE) * percent) {
        prose_append_totals(&change, answer);
        return error_set(&call->error, -ERANGE, "%s: more than --fail-above %g%% allows", change.data ?: "",
                         percent);
    }
    if (call_has(call, "resident"))
        return check_memory_is_known(call, totals);

    int r = gate_check_growth(before, after, call->query, percent, &verdict);
    if (r < 0)
        return r;
    if (!verdict.passes)
        return error_set(&call->error, -ERANGE, "%s", verdict.reason.text);
    if (verdict.reason.text[0])
        print_warning("%s", verdict.reason.text);
    return 0;
}

static int compare_memory(struct call *call, double percent)
{
    AUTO(profile_free) struct profile *before = NULL, *after = NULL;
    AUTO(resident_free) struct resident *held_before = NULL, *held_after = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    enum resident_moment moment = RESIDENT_AT_END;

    if (call_has(call, "sort") || call_has(call, "weight") || query_groups_by(call->query, KEY_TIME))
        return call_misuse(
            call, "--resident compares the bytes of one moment; leave out --sort, --weight and the key time");
    if (!call_has(call, "by")) {
        query_unset(call->query, QUERY_BY);
        query_add_key(call->query, KEY_CALLER);
    }

    int r = call_resident_moment(call, &moment) ?: load_files(call, call->operands, 1, 0, &before);
    r = r ?: load_files(call, call->operands + 1, 1, 0, &after);
    r = r ?: call_resident(call, before, call->operands[0], moment, &held_before);
    r = r ?: call_resident(call, after, call->operands[1], moment, &held_after);
    r = r ?: diff_resident(held_before, held_after, &answer);
    if (r != 0)
        return r;
    /* The window has chosen the censuses, whose holdings may be older. */
    query_unset(call->query, QUERY_SINCE);
    query_unset(call->query, QUERY_UNTIL);
    r = call->format->write_row
            ? render_answer(call, answer)
            : write_flame(
                  call, (struct profile *[]){resident_as_faults(held_before), resident_as_faults(held_after)},
                  answer);
    return r < 0 ? r : check_threshold(call, before, after, answer, percent);
}

static int run_diff(struct call *call)
{
    AUTO(profile_free) struct profile *before = NULL, *after = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    enum query_sort compared = SORT_COUNT;
    double percent;
    int r = read_threshold(call, &percent);

    if (r >= 0 && call->operand_count != 2)
        r = call_misuse(call, "diff needs two files: the run before, and the run after");
    if (r >= 0 && call_has(call, "per"))
        r = call_misuse(call, "diff has one ranking; put the key of --per into --by");
    if (r >= 0 && call_has(call, "resident"))
        return compare_memory(call, percent);
    if (r >= 0 && call_has(call, "at"))
        r = call_misuse(call, "--at chooses a moment of resident memory; add --resident");
    r = r ?: call_weight(call, &compared);
    if (r >= 0 && call_has(call, "weight"))
        query_set_sort(call->query, compared);
    r = r ?: load_files(call, call->operands, 1, 0, &before) ?: load_files(call, call->operands + 1, 1, 0, &after);
    if (r < 0)
        return r;
    r = diff_answer(before, after, call->query, &answer);
    if (r == -ENODATA)
        return error_set(&call->error, r,
                         "one of the runs was not timed, so only their counts can be compared");
    if (r < 0)
        return r;
    r = call->format->write_row ? render_answer(call, answer)
                                : write_flame(call, (struct profile *[]){before, after}, answer);
    return r < 0 ? r : check_threshold(call, before, after, answer, percent);
}

static const struct option_spec options[] = {
    {"fail-above", 0, "PERCENT", "exit with 1 if the total grew by more, or if that cannot be told"},
    {"resident", 0, NULL, "compare resident memory, by caller unless --by says otherwise"},
    AT_OPTION,
    {0},
};

VERB(.name = "diff", .position = 70, .operands = "BEFORE AFTER", .summary = "compare two runs",
     .description = "Compares two snapshots or recordings by function,kind, or as --by says, the\n"
                    "largest change first. Rows are matched by name, so load addresses and rebuilds\n"
                    "do not matter. --sort chooses what is compared.",
     .examples = "  faultctl diff old.faultd new.faultd --by caller --sort time\n"
                 "  faultctl diff old.faultd new.faultd --format svg -o change.svg\n"
                 "  faultctl diff old.faultd new.faultd --resident --at peak\n"
                 "  faultctl diff main.faultd branch.faultd --fail-above 10",
     .groups = (OPTIONS_READING & ~OPTIONS_SOCKET) | OPTIONS_GROUPING | OPTIONS_SORT | OPTIONS_WEIGHT,
     .options = options, .writes_flames = true, .default_by = KEYS(KEY_FUNCTION, KEY_KIND), .run = run_diff);
