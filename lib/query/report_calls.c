/* The system calls behind a report's faults: those that took untraced ones, and those that gave pages back.
 */
#include "report_private.h"

#include "model/words.h"
#include "query/filter.h"
#include "query/frames.h"
#include "query/profile_fields.h"

#include <errno.h>
#include <stdio.h>

#define MOST_LISTED 25
#define MOST_NOTED 3
#define LEAST_NOTED_UNTRACED 100 /* every exec takes a few */

struct tally {
    uint32_t process;
    uint32_t stack;
    uint32_t release;
    /* end of key */
    uint64_t count;
    uint64_t major;
    uint64_t gap_ns;
};

static int tally_faults(const struct report *report, bool untraced, struct table *tallies)
{
    AUTO(filter_free) struct filter *filter = NULL;
    int r = filter_new(report->profile, report->query, &filter);

    for (uint32_t id = 1; r >= 0 && id <= profile_count(report->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(report->profile, id);

        if (!(untraced ? fault->flags & FAULT_UNTRACED : fault->release) || !fault->count ||
            !filter_fault(filter, fault))
            continue;
        /* An estimate for a program may take its release from another run. */
        uint32_t process = fault->flags & FAULT_SKIPPED
                               ? profile_release(report->profile, fault->release)->process
                               : profile_thread(report->profile, fault->thread)->process;
        struct tally *tally = table_upsert(tallies, &(struct tally){.process = process,
                                                                    .stack = untraced ? fault->stack : 0,
                                                                    .release = fault->release});
        if (!tally)
            return -ENOMEM;
        tally->count += fault->count;
        tally->major += fault->severity == SEVERITY_MAJOR ? fault->count : 0;
        tally->gap_ns += fault->release_gap_ns;
    }
    return r;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = *(const struct tally *const *)left, *b = *(const struct tally *const *)right;

    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : (a > b) - (a < b);
}

static struct row *tally_row(struct profile *profile, const struct tally *tally)
{
    const struct release_row *release = profile_release(profile, tally->release);
    uint32_t stack = tally->release ? release->stack : tally->stack;
    struct shown_frame innermost = frame_innermost(profile, profile_stack(profile, stack)->frame);
    struct row *row = row_new();

    row_set_process(row, profile, tally->process);
    row_set_text(row, FIELD_CALL,
                 tally->release ? release_word(release->call) : profile_text(profile, innermost.function));
    row_set_name(row, FIELD_CALLER, profile, frame_caller(profile, stack, 0).function);
    row_set_count(row, FIELD_COUNT, tally->count);
    row_set_count(row, FIELD_MAJOR, tally->major);
    if (tally->release) {
        row_set_count(row, FIELD_GAP_NS, tally->gap_ns / MAX(tally->count, 1));
        row_set_count(row, FIELD_CALLS, release->calls);
        row_set_count(row, FIELD_CALLS_BYTES, release->bytes);
        row_set_count_if(row, FIELD_CALLS_TIME_NS, release->time_ns, release->time_ns);
    }
    row_set_stack(row, FIELD_STACK, profile, stack, 0);
    return row;
}

static int list_calls(const struct report *report, bool untraced, struct row_list *out)
{
    AUTO(table_free) struct table *tallies = NULL;
    int r = table_new(sizeof(struct tally), offsetof(struct tally, release) + sizeof(uint32_t), UINT32_MAX,
                      &tallies)
                ?: tally_faults(report, untraced, tallies);

    if (r < 0)
        return r;

    size_t count = table_count(tallies);
    AUTO_FREE const struct tally **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    TABLE_FOREACH (tallies, id)
        sorted[id - 1] = table_row(tallies, id);
    qsort(sorted, count, sizeof(*sorted), compare_tallies);
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++)
        row_list_add(out, tally_row(report->profile, sorted[i]));
    return out->error;
}

static void add_note(struct answer *answer, const struct row *row)
{
    const char *call = row_text(row, FIELD_CALL) ?: "the kernel";
    const char *caller = row_text(row, FIELD_CALLER) ?: row_text(row, FIELD_COMM) ?: "an unknown process";
    char cost[48] = "were not timed";

    if (!row_has(row, FIELD_CALLS)) {
        answer_add_note(answer, "%s took %" PRId64 " untraced faults for %s, which are in no row", call,
                        row_integer(row, FIELD_COUNT), caller);
        return;
    }
    if (row_knows(row, FIELD_CALLS_TIME_NS))
        snprintf(cost, sizeof(cost), "took %.3f ms", row_number(row, FIELD_CALLS_TIME_NS) / 1e6);
    answer_add_note(answer,
                    "%" PRId64 " faults came %.3f ms, on average, after %s in %s; its %" PRId64 " calls %s",
                    row_integer(row, FIELD_COUNT), row_number(row, FIELD_GAP_NS) / 1e6, call, caller,
                    row_integer(row, FIELD_CALLS), cost);
}

static void add_list(const struct report *report, struct answer *answer, enum field_id field,
                     uint64_t least_noted)
{
    bool untraced = field == FIELD_UNTRACED_CALLS;
    struct row_list list = {0};

    if (!untraced || report->untraced)
        list.error = list_calls(report, untraced, &list);
    for (size_t i = 0; i < MIN(list.count, MOST_NOTED); i++)
        if ((uint64_t)row_integer(list.items[i], FIELD_COUNT) >= least_noted)
            add_note(answer, list.items[i]);
    row_set_list(answer->about, field, &list);
}

void report_add_calls(const struct report *report, struct answer *answer)
{
    if (row_knows(answer->totals, FIELD_UNTRACED))
        add_list(report, answer, FIELD_UNTRACED_CALLS, MAX(LEAST_NOTED_UNTRACED, report->totals.count / 20));
    if (query_groups_by(report->query, KEY_RELEASED_BY))
        add_list(report, answer, FIELD_RELEASES, 0);
}
