/* Judges each setting, and makes its row. */
#include "try/results.h"

#include "base/human.h"

#include <math.h>

#define UNCHANGED_FAULTS 0.05

static const enum field_id measure_fields[MEASURE_COUNT] = {
    [MEASURE_WALL] = FIELD_WALL_NS,
    [MEASURE_CPU] = FIELD_CPU_NS,
    [MEASURE_FAULTS] = FIELD_FAULTS,
    [MEASURE_PEAK_RSS] = FIELD_PEAK_RSS_BYTES,
};

struct outcome {
    const struct trial *plain, *trial;
    size_t runs;
};

static double median(const struct trial *trial, enum measure measure, size_t runs)
{
    return spread_of(trial->measured[measure], runs).median;
}

static double ratio(const struct outcome *outcome, enum measure measure)
{
    return median(outcome->trial, measure, outcome->runs) /
           MAX(median(outcome->plain, measure, outcome->runs), 1);
}

static int change(const struct outcome *outcome, enum measure measure)
{
    return clear_change(outcome->plain->measured[measure], outcome->trial->measured[measure], outcome->runs);
}

/* -1 is better, and 1 is worse. */
static int verdict(const struct outcome *outcome)
{
    return outcome->trial->exit_status ? 1 : change(outcome, MEASURE_WALL);
}

static int compare_outcomes(const void *left, const void *right)
{
    const struct outcome *a = left, *b = right;
    double ratio_a = a->trial->exit_status ? INFINITY : ratio(a, MEASURE_WALL);
    double ratio_b = b->trial->exit_status ? INFINITY : ratio(b, MEASURE_WALL);

    return verdict(a) - verdict(b)
               ?: (ratio_a > ratio_b) - (ratio_a < ratio_b) ?: (a->trial > b->trial) - (a->trial < b->trial);
}

static void set_record(struct row *row, enum field_id field, struct row *record)
{
    struct row_list list = {0};

    row_list_add(&list, record);
    row_set_list(row, field, &list);
}

static struct row *measurements_row(const struct trial *trial, size_t runs)
{
    struct row *medians = row_new(), *least = row_new(), *most = row_new();

    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        struct spread spread = spread_of(trial->measured[measure], runs);

        row_set_count_if(medians, measure_fields[measure], !trial->exit_status, (uint64_t)spread.median);
        row_set_count_if(least, measure_fields[measure], !trial->exit_status, (uint64_t)spread.least);
        row_set_count_if(most, measure_fields[measure], !trial->exit_status, (uint64_t)spread.most);
    }
    set_record(medians, FIELD_MIN, least);
    set_record(medians, FIELD_MAX, most);
    return medians;
}

static void describe_no_change(struct buffer *out, const struct outcome *outcome)
{
    buffer_printf(out, "Any change in wall time is under 2%% or within the noise of %zu %s.", outcome->runs,
                  outcome->runs == 1 ? "run" : "runs");
    if (change(outcome, MEASURE_CPU))
        buffer_printf(out, " CPU time clearly %s.", change(outcome, MEASURE_CPU) < 0 ? "fell" : "rose");
    else if (fabs(ratio(outcome, MEASURE_FAULTS) - 1) < UNCHANGED_FAULTS)
        buffer_printf(out, " The faults stayed too, so the command may ignore the setting, or set its own.");
    else
        buffer_printf(out, " More --runs can show a smaller change.");
}

static void describe(struct buffer *out, const struct outcome *outcome)
{
    const struct trial *trial = outcome->trial;
    double saved_ns =
        median(outcome->plain, MEASURE_WALL, outcome->runs) - median(trial, MEASURE_WALL, outcome->runs);

    if (trial->exit_status)
        buffer_printf(out, "The command failed: it %s.", trial->failure.text);
    else if (!verdict(outcome))
        describe_no_change(out, outcome);
    else if (saved_ns > 0)
        buffer_printf(out, "It ran %.2f times as fast, and saved %s.", 1 / ratio(outcome, MEASURE_WALL),
                      human_duration(saved_ns).text);
    else
        buffer_printf(out, "It took %.2f times as long, and lost %s.", ratio(outcome, MEASURE_WALL),
                      human_duration(-saved_ns).text);
}

static struct row *outcome_row(const struct outcome *outcome)
{
    static const char *const words[] = {"better", "same", "worse"};
    const struct row *finding = outcome->trial->finding;
    AUTO_BUFFER struct buffer summary = {0};
    struct row *row = row_new();

    describe(&summary, outcome);
    row_set_text(row, FIELD_ID, row_text(finding, FIELD_ID) ?: "given");
    row_set_text(row, FIELD_SETTINGS, outcome->trial->settings);
    row_set_text(row, FIELD_VERDICT, words[verdict(outcome) + 1]);
    row_set_text(row, FIELD_SUMMARY, summary.data);
    set_record(row, FIELD_WITHOUT_SETTING, measurements_row(outcome->plain, outcome->runs));
    set_record(row, FIELD_WITH_SETTING, measurements_row(outcome->trial, outcome->runs));
    row_set_count_if(row, FIELD_SAVING_NS, finding, row_integer(finding, FIELD_SAVING_NS));
    row_set_text(row, FIELD_TRADEOFF, row_text(finding, FIELD_TRADEOFF));
    row_list_estimates(row);
    row_mark_estimate(row, FIELD_SAVING_NS, true);
    return row;
}

int results_add_rows(struct answer *answer, const struct trial *trials, size_t count, size_t runs)
{
    AUTO_FREE struct outcome *outcomes = calloc(count, sizeof(*outcomes));
    int r = 0;

    if (!outcomes)
        return -ENOMEM;
    for (size_t i = 1; i < count; i++)
        outcomes[i - 1] = (struct outcome){&trials[0], &trials[i], runs};
    qsort(outcomes, count - 1, sizeof(*outcomes), compare_outcomes);
    answer_set_columns(answer,
                       FIELDS(FIELD_ID, FIELD_SETTINGS, FIELD_VERDICT, FIELD_SUMMARY, FIELD_WITHOUT_SETTING,
                              FIELD_WITH_SETTING, FIELD_SAVING_NS, FIELD_TRADEOFF, FIELD_ESTIMATED));
    row_set_count(answer->totals, FIELD_RUNS, runs);
    answer->row_count = count - 1;
    for (size_t i = 0; r >= 0 && i < count - 1; i++)
        r = answer_add_row(answer, outcome_row(&outcomes[i]));
    return r;
}
