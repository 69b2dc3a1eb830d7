/* The system calls behind a report's faults: those that took untraced ones, and those that gave pages back.
 */
#include "report_private.h"

#include "model/words.h"
#include "query/filter.h"
#include "query/frames.h"
#include "query/values.h"

#include <errno.h>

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

        if (!(untraced ? fault->flags & FAULT_UNTRACED : fault->release) || !filter_fault(filter, fault))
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

static json_t *tally_json(struct profile *profile, const struct tally *tally)
{
    const struct release_row *release = profile_release(profile, tally->release);
    uint32_t stack = tally->release ? release->stack : tally->stack;
    struct shown_frame innermost = frame_innermost(profile, profile_stack(profile, stack)->frame);
    json_t *row = json_object();

    json_set_process(row, profile, tally->process);
    json_object_set_new(row, "call",
                        tally->release ? json_text_or_null(release_word(release->call))
                                       : json_profile_text(profile, innermost.function));
    json_object_set_new(row, "caller", json_profile_text(profile, frame_caller(profile, stack, 0).function));
    json_object_set_new(row, "count", json_count(tally->count));
    json_object_set_new(row, "major", json_count(tally->major));
    if (tally->release) {
        json_object_set_new(row, "gap_ns", json_count(tally->gap_ns / MAX(tally->count, 1)));
        json_object_set_new(row, "calls", json_count(release->calls));
        json_object_set_new(row, "calls_bytes", json_count(release->bytes));
        json_object_set_new(row, "calls_time_ns",
                            release->time_ns ? json_count(release->time_ns) : json_null());
    }
    json_object_set_new(row, "stack", stack_to_json(profile, stack, 0));
    return row;
}

static json_t *list_calls(const struct report *report, bool untraced)
{
    AUTO(table_free) struct table *tallies = NULL;

    if (table_new(sizeof(struct tally), offsetof(struct tally, release) + sizeof(uint32_t), UINT32_MAX,
                  &tallies) < 0 ||
        tally_faults(report, untraced, tallies) < 0)
        return NULL;

    size_t count = table_count(tallies);
    AUTO_FREE const struct tally **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return NULL;
    TABLE_FOREACH (tallies, id)
        sorted[id - 1] = table_row(tallies, id);
    qsort(sorted, count, sizeof(*sorted), compare_tallies);

    json_t *list = json_array();
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++)
        json_array_append_new(list, tally_json(report->profile, sorted[i]));
    return list;
}

static json_int_t number_in(json_t *row, const char *field)
{
    return json_integer_value(json_object_get(row, field));
}

static json_t *note_of(json_t *row)
{
    const char *call = json_string_value(json_object_get(row, "call")) ?: "the kernel";
    const char *caller = json_string_value(json_object_get(row, "caller"))
                             ?: json_string_value(json_object_get(row, "comm")) ?: "an unknown process";

    if (!json_object_get(row, "calls"))
        return json_sprintf("%s took %lld untraced faults for %s, which are in no row", call,
                            number_in(row, "count"), caller);

    char cost[48] = "were not timed";
    if (number_in(row, "calls_time_ns"))
        snprintf(cost, sizeof(cost), "took %.3f ms", (double)number_in(row, "calls_time_ns") / 1e6);
    return json_sprintf("%lld faults came %.3f ms, on average, after %s in %s; its %lld calls %s",
                        number_in(row, "count"), (double)number_in(row, "gap_ns") / 1e6, call, caller,
                        number_in(row, "calls"), cost);
}

static void add_list(json_t *summary, const char *field, json_t *list, uint64_t least_noted)
{
    for (size_t i = 0; i < MIN(json_array_size(list), MOST_NOTED); i++)
        if ((uint64_t)number_in(json_array_get(list, i), "count") >= least_noted)
            json_array_append_new(json_object_get(summary, "notes"), note_of(json_array_get(list, i)));
    json_object_set_new(summary, field, list);
}

void report_add_calls(const struct report *report, json_t *summary)
{
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(report->query, &keys);

    if (json_is_integer(json_object_get(json_object_get(summary, "totals"), "untraced")))
        add_list(summary, "untraced", report->untraced ? list_calls(report, true) : json_array(),
                 MAX(LEAST_NOTED_UNTRACED, report->totals.count / 20));
    for (size_t i = 0; i < key_count; i++)
        if (keys[i] == KEY_RELEASED_BY)
            add_list(summary, "releases", list_calls(report, false), 0);
}
