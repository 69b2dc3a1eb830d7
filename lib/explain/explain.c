/* Ranks the findings that matter, and says why there are no others. */
#include "explain/explain.h"

#include "finding.h"
#include "growth.h"
#include "query/frames.h"
#include "query/report.h"

#include <errno.h>

static const enum field_id columns[] = {FIELD_ID,
                                        FIELD_PID,
                                        FIELD_COMM,
                                        FIELD_STARTED,
                                        FIELD_FAULTS,
                                        FIELD_TIME_NS,
                                        FIELD_PERCENT,
                                        FIELD_BYTES,
                                        FIELD_PHASE,
                                        FIELD_SUMMARY,
                                        FIELD_ADVICE,
                                        FIELD_SETTINGS,
                                        FIELD_TRADEOFF,
                                        FIELD_MAPPING,
                                        FIELD_CGROUP,
                                        FIELD_MEMORY_LIMIT,
                                        FIELD_LOCK_HOLDER,
                                        FIELD_CALLER,
                                        FIELD_STACK,
                                        FIELD_COMPLETE,
                                        FIELD_STACK_PERCENT,
                                        FIELD_ALLOCATOR,
                                        FIELD_RELEASE_CALL,
                                        FIELD_RELEASE_CALLS,
                                        FIELD_RELEASE_TIME_NS,
                                        FIELD_RELEASE_LARGEST_BYTES,
                                        FIELD_RELEASE_GAP_NS,
                                        FIELD_RELEASED_BY,
                                        FIELD_ESTIMATED,
                                        FIELD_SAVING_NS,
                                        FIELD_MEMORY_NEEDED,
                                        FIELD_SINCE,
                                        FIELD_UNTIL,
                                        FIELD_RESIDENT_BYTES,
                                        FIELD_GROWTH_RATE,
                                        FIELD_TIME_LEFT_NS,
                                        FIELD_NONE};

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(const struct finding *const *)left,
                         *b = *(const struct finding *const *)right;

    return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns) ?: (a > b) - (a < b);
}

static const struct finding *larger_finding(const struct study *study, const struct finding *finding,
                                            enum finding_id id, enum manager manager)
{
    const struct finding *other = table_lookup(
        study->findings, &(struct finding){.process = finding->process, .id = id, .manager = manager});

    return other && other->bytes > finding->bytes &&
                   finding_matters(other, &study->subjects[finding->process])
               ? other
               : NULL;
}

static text_id caller_of(const struct study *study, const struct finding *finding)
{
    return frame_caller(study->profile, finding->site.stack, finding->site.frame).function;
}

/* The first round of thrashing or churn looks like another finding, whose fix would not help. */
static bool is_superseded(const struct study *study, const struct finding *finding)
{
    for (enum manager manager = 0; finding->id == FINDING_FIRST_TOUCH && manager < MANAGER_COUNT; manager++) {
        const struct finding *churn = larger_finding(study, finding, FINDING_CHURN, manager);

        if (churn && caller_of(study, churn) == caller_of(study, finding))
            return true;
    }
    return finding->id == FINDING_COLD_FILE && larger_finding(study, finding, FINDING_THRASHING, 0);
}

/* A script may read any field of any finding. */
static struct row *with_every_column(struct row *row)
{
    FIELDS_FOREACH (columns, field)
        if (row && !row_has(row, *field))
            row_set_unknown(row, *field);
    return row;
}

static int add_rows(struct answer *answer, const struct study *study)
{
    AUTO_FREE const struct finding **ranked = calloc(table_count(study->findings) + 1, sizeof(*ranked));
    AUTO_ROW_LIST struct row_list growths = {0};
    size_t count = 0;
    int r = growth_add_findings(study->profile, study->query, &growths);

    if (!ranked)
        return -ENOMEM;
    TABLE_FOREACH (study->findings, id) {
        const struct finding *finding = table_row(study->findings, id);
        struct subject *subject = &study->subjects[finding->process];

        if (!finding_matters(finding, subject))
            continue;
        subject->found_ns += finding->lost_ns;
        if (!is_superseded(study, finding))
            ranked[count++] = finding;
    }
    qsort(ranked, count, sizeof(*ranked), compare_findings);
    count = answer_limit(answer, query_limit(study->query), growths.count + count);
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = answer_add_row(answer, with_every_column(i < growths.count
                                                         ? row_ref(growths.items[i])
                                                         : finding_row(study, ranked[i - growths.count])));
    return r;
}

/* All the processes that faulted as one, so that many brief ones add up. */
static struct subject sum_subjects(const struct study *study)
{
    struct subject all = {0};

    PROFILE_FOREACH (study->profile, TABLE_PROCESSES, id) {
        const struct subject *subject = &study->subjects[id];

        all.cpu_ns += subject->lost_ns ? subject_time_ns(subject) : 0;
        all.cpu_is_estimate |= subject->lost_ns && subject->cpu_is_estimate;
        all.lost_ns += subject->lost_ns;
        all.found_ns += subject->found_ns;
    }
    return all;
}

static void add_verdict(struct answer *answer, const struct study *study)
{
    struct subject all = sum_subjects(study);
    double rest_ns = all.lost_ns - all.found_ns, percent = 100 * rest_ns / subject_time_ns(&all);

    row_set_count(answer->totals, FIELD_CPU_NS, whole(all.cpu_ns));
    row_set_percent(answer->totals, FIELD_PERCENT, whole(all.lost_ns), whole(subject_time_ns(&all)));
    row_mark_estimate(answer->totals, FIELD_CPU_NS, all.cpu_is_estimate);
    row_mark_estimate(answer->totals, FIELD_PERCENT,
                      all.cpu_is_estimate || row_is_estimate(answer->totals, FIELD_TIME_NS));
    if (rest_ns > all.found_ns && subject_is_hurt_by(&all, rest_ns))
        answer_add_note(
            answer,
            "%s in faults (%.1f%% of the processes' time) is in no finding: it is spread over small "
            "causes or brief processes, or has no known fix; see `faultctl report --by comm,cause "
            "--sort time`",
            human_duration(rest_ns).text, percent);
    else if (!all.lost_ns)
        answer_add_note(answer, "no timed faults match, so there is nothing to explain");
    else if (!all.found_ns && percent < 100 * LEAST_SHARE)
        answer_add_note(answer, NEGLIGIBLE_NOTE ": %s, or %.2f%% of %s of process time",
                        human_duration(rest_ns).text, percent, human_duration(all.cpu_ns).text);
    else if (!all.found_ns)
        answer_add_note(answer, NEGLIGIBLE_NOTE ": only %s in all", human_duration(rest_ns).text);
}

static void add_caveats(struct answer *answer, const struct study *study)
{
    bool lacks_stacks = false;

    PROFILE_FOREACH (study->profile, TABLE_SOURCES, id)
        lacks_stacks |= profile_source(study->profile, id)->capture == CAPTURE_TIMING;
    if (lacks_stacks)
        answer_add_note(answer,
                        "findings need faultd's --capture stacks to name callers and releasing stacks");
    if (study->untimed_faults)
        answer_add_note(answer, "%s faults have no timed sample, and are taken to cost %s each",
                        human_count(study->untimed_faults).text, human_duration(UNTIMED_FAULT_NS).text);
    if (study->folded_faults)
        answer_add_note(answer,
                        "%s faults lost their detail at faultd's --max-memory, so findings may be missing or "
                        "too small",
                        human_count(study->folded_faults).text);
}

static bool has_causes(const struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        if (profile_source(profile, id)->capture >= CAPTURE_TIMING)
            return true;
    return false;
}

int explain_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    __attribute__((cleanup(study_release))) struct study study = {.profile = profile, .query = query};
    AUTO(answer_free) struct answer *answer = NULL;

    if (!has_causes(profile))
        return -ENODATA;

    int r = report_summarize(profile, query, columns, &answer);
    if (r >= 0)
        r = study_gather(&study);
    if (r >= 0)
        r = add_rows(answer, &study);
    if (r < 0)
        return r;
    add_verdict(answer, &study);
    add_caveats(answer, &study);
    return answer_finish(&answer, out);
}
