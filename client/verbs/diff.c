/* faultctl diff: what changed between two runs. */
#include "views/diff.h"
#include "cli/verb.h"
#include "export/export.h"
#include "input/load.h"
#include "output/cells.h"
#include "output/destination.h"
#include "output/prose.h"
#include "output/render.h"
#include "output/words.h"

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

static int write_flame(struct call *call, struct profile *const *profiles, json_t *answer)
{
    struct export_job job = {.weight = query_sort(call->query), .summary = answer};
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(flame_free) struct flame *flame = NULL;
    int r = flame_new(true, &flame);

    query_unset(call->query, "limit");
    for (size_t side = 0; r >= 0 && side < FLAME_SERIES; side++)
        r = flame_add(flame, profiles[side], call->query, side, &job.weight, 1);
    r = r ?: flame_finish(flame) ?: destination_open(call, &destination);
    if (r < 0)
        return r;
    job.out = destination.stream;
    r = (call->format == FORMAT_SVG ? svg_write : folded_write)(&job, flame, FLAME_SERIES)
            ?: destination_commit(call, &destination);
    prose_warn(answer);
    return r;
}

/* A table shows a field as a duration if its name says that it is one. */
static void name_as_durations(json_t *answer)
{
    json_t *columns = json_object_get(answer, "columns"), *row;
    size_t index;

    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = json_string_value(json_array_get(columns, i));

        if (!streq(name, "before") && !streq(name, "after") && !streq(name, "delta"))
            continue;

        json_t *renamed = json_sprintf("%s_ns", name);
        json_array_foreach (json_object_get(answer, "rows"), index, row) {
            json_object_set(row, json_string_value(renamed), json_object_get(row, name));
            if (json_is_estimate(row, name))
                json_array_append(json_object_get(row, "estimated"), renamed);
        }
        json_array_set_new(columns, i, renamed);
    }
}

static int check_threshold(struct call *call, json_t *answer, double percent)
{
    json_t *totals = json_object_get(answer, "totals");
    AUTO_BUFFER struct buffer change = {0};

    if (isinf(percent) || number_field(totals, "delta") * 100 <= number_field(totals, "before") * percent)
        return 0;
    prose_append_totals(&change, answer);
    return error_set(&call->error, -ERANGE, "%s: more than --fail-above %g%% allows", change.data ?: "",
                     percent);
}

static int run_diff(struct call *call)
{
    AUTO(profile_free) struct profile *before = NULL, *after = NULL;
    AUTO(json_decref) json_t *answer = NULL;
    double percent;
    int r = read_threshold(call, &percent);

    if (r >= 0 && call->operand_count != 2)
        r = call_misuse(call, "diff needs two files: the run before, and the run after");
    if (r >= 0 && call_has(call, "per"))
        r = call_misuse(call, "diff has one ranking; put the key of --per into --by");
    if (r >= 0 && call_has(call, "weight") &&
        query_set(call->query, "sort", call_option(call, "weight"), NULL) < 0)
        r = call_weight(call, &(enum query_sort){0});
    r = r ?: load_files(call, call->operands, 1, 0, &before) ?: load_files(call, call->operands + 1, 1, 0, &after);
    if (r < 0)
        return r;
    r = diff_to_json(before, after, call->query, &answer);
    if (r == -ENODATA)
        return error_set(&call->error, r,
                         "one of the runs was not timed, so only their counts can be compared");
    if (r < 0)
        return r;
    if (call->format == FORMAT_TABLE && query_sort(call->query) == SORT_TIME)
        name_as_durations(answer);
    r = FORMAT_BIT(call->format) & ROW_FORMATS
            ? render_answer(call, answer)
            : write_flame(call, (struct profile *[]){before, after}, answer);
    return r < 0 ? r : check_threshold(call, answer, percent);
}

static const struct option_spec options[] = {
    {"fail-above", 0, "PERCENT", "exit with 1 if the total grew by more than this"},
    {0},
};

VERB(.name = "diff", .position = 70, .operands = "BEFORE AFTER", .summary = "compare two runs",
     .description = "Compares two snapshots or recordings by function,kind, or as --by says, the\n"
                    "largest change first. Rows are matched by name, so load addresses and rebuilds\n"
                    "do not matter. --sort chooses what is compared.",
     .examples = "  faultctl diff old.faultd new.faultd --by caller --sort time\n"
                 "  faultctl diff old.faultd new.faultd --format svg -o change.svg\n"
                 "  faultctl diff main.faultd branch.faultd --fail-above 10",
     .groups = (OPTIONS_READING & ~OPTIONS_SOCKET) | OPTIONS_GROUPING | OPTIONS_SORT | OPTIONS_WEIGHT,
     .options = options, .formats = FORMAT_BIT(FORMAT_SVG) | FORMAT_BIT(FORMAT_FOLDED),
     .default_by = "function,kind", .run = run_diff);
