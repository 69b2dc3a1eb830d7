/* --format chrome: slow faults as slices on their threads, and each process's fault rate as a counter. */
#include "base/table.h"
#include "formats/format.h"
#include "model/words.h"
#include "text/cells.h"
#include "text/json_text.h"
#include "views/charts.h"
#include "views/memory.h"

#include <math.h>

#define MOST_STEPS 500

struct trace {
    const struct export_job *job;
    struct time_axis axis;
    struct buffer text;
    json_t *named; /* the tracks that have their name */
    size_t count;
};

static void add_event(struct trace *trace, json_t *event)
{
    buffer_printf(&trace->text, trace->count++ ? ",\n" : "\n");
    json_text_append_new(&trace->text, event);
}

static void name_track(struct trace *trace, const char *kind, json_int_t pid, json_int_t tid,
                       const char *name)
{
    char key[64];

    snprintf(key, sizeof(key), "%s %lld %lld", kind, pid, tid);
    if (!name || json_object_get(trace->named, key))
        return;
    json_object_set_new(trace->named, key, json_true());
    add_event(trace, json_pack("{ss ss sI sI s{ss}}", "ph", "M", "name", kind, "pid", pid, "tid", tid, "args",
                               "name", name));
}

static void add_counter(struct trace *trace, const struct timeline_cell *cell, const bool *causes)
{
    const struct process_row *process = profile_process(trace->job->profile, cell->process);
    double step_ns = (double)trace->axis.step_ns;
    json_t *rates = json_object();

    for (unsigned cause = 0; cause < CAUSE_SLOTS; cause++)
        if (causes[cause])
            json_object_set_new(rates, cause_word(cause) ?: "faults",
                                json_real(round(cell->count[cause] * 1e12 / step_ns) / 1000));
    add_event(trace, json_pack("{ss ss sI sf so}", "ph", "C", "name", "faults/s", "pid",
                               (json_int_t)process->pid, "ts", cell->step * step_ns / 1000, "args", rates));
}

/* A counter belongs to a PID, which an exec shares between two of the profile's processes. */
static int merge_by_pid(struct trace *trace, const struct table *cells, struct table *merged, bool *causes)
{
    const struct profile *profile = trace->job->profile;
    AUTO(table_free) struct table *latest = NULL; /* PID, process */
    int r = table_new(2 * sizeof(uint32_t), sizeof(uint32_t), INT32_MAX, &latest);

    for (uint32_t id = profile_count(profile, TABLE_PROCESSES); r >= 0 && id > 0; id--) {
        uint32_t *pair = table_upsert(latest, &profile_process(profile, id)->pid);

        if (!pair)
            return -ENOMEM;
        if (!pair[1] ||
            profile_process(profile, id)->started_ns > profile_process(profile, pair[1])->started_ns)
            pair[1] = id;
    }
    for (uint32_t id = 1; r >= 0 && id <= table_count(cells); id++) {
        const struct timeline_cell *cell = table_row(cells, id);
        const uint32_t *pair = table_lookup(latest, &profile_process(profile, cell->process)->pid);
        uint32_t process = pair ? pair[1] : 0;
        /* The empty cell after it brings the counter back to zero. */
        struct timeline_cell *sum = table_upsert(merged, (uint32_t[]){process, cell->step + 1})
                                        ? table_upsert(merged, (uint32_t[]){process, cell->step})
                                        : NULL;

        if (!sum)
            return -ENOMEM;
        for (unsigned cause = 0; cause < CAUSE_SLOTS; cause++) {
            sum->count[cause] += cell->count[cause];
            causes[cause] |= cell->count[cause] > 0;
        }
    }
    return r;
}

static int compare_steps(const void *left, const void *right)
{
    const struct timeline_cell *a = *(struct timeline_cell *const *)left,
                               *b = *(struct timeline_cell *const *)right;

    return (a->step > b->step) - (a->step < b->step) ?: (a > b) - (a < b);
}

static int add_counters(struct trace *trace)
{
    struct profile *profile = trace->job->profile;
    AUTO(table_free) struct table *cells = NULL, *merged = NULL;
    bool causes[CAUSE_SLOTS] = {0};
    int r = timeline_new(profile, trace->job->query, MOST_STEPS, true, &trace->axis, &cells)
                ?: table_new(sizeof(struct timeline_cell), offsetof(struct timeline_cell, count), INT32_MAX,
                             &merged);

    r = r ?: merge_by_pid(trace, cells, merged, causes);
    if (r < 0)
        return r;

    AUTO_FREE const struct timeline_cell **sorted = calloc(table_count(merged) + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    TABLE_FOREACH (merged, id)
        sorted[id - 1] = table_row(merged, id);
    qsort(sorted, table_count(merged), sizeof(*sorted), compare_steps);
    for (size_t i = 0; i < table_count(merged); i++) {
        const struct process_row *process = profile_process(profile, sorted[i]->process);

        name_track(trace, "process_name", process->pid, 0, profile_text(profile, process->comm));
        add_counter(trace, sorted[i], causes);
    }
    return 0;
}

static void add_slice(struct trace *trace, const struct row *row)
{
    static const enum field_id details[] = {FIELD_KIND,   FIELD_CAUSE,      FIELD_ADDRESS,     FIELD_MAPPING,
                                            FIELD_OFFSET, FIELD_WAITED_FOR, FIELD_LOCK_HOLDER, FIELD_CALLER};
    json_int_t pid = row_integer(row, FIELD_PID), tid = row_integer(row, FIELD_TID);
    int64_t start_ns = (int64_t)((uint64_t)row_integer(row, FIELD_START_NS) - (uint64_t)trace->axis.start_ns);
    json_t *arguments = json_object();
    AUTO_BUFFER struct buffer stack = {0};

    for (size_t i = 0; i < ARRAY_SIZE(details); i++)
        if (row_knows(row, details[i]))
            json_object_set_new(arguments, field_name(details[i]), field_to_json(row, details[i]));
    value_append(&stack, row, FIELD_STACK);
    json_object_set_new(arguments, field_name(FIELD_STACK), json_text_or_null(stack.data));
    name_track(trace, "thread_name", pid, tid, row_text(row, FIELD_THREAD));
    add_event(trace,
              json_pack("{ss ss ss sI sI sf sf so}", "ph", "X", "cat", row_text(row, FIELD_CAUSE) ?: "fault",
                        "name", row_text(row, FIELD_FUNCTION) ?: "fault", "pid", pid, "tid", tid, "ts",
                        (double)start_ns / 1000, "dur", row_number(row, FIELD_TIME_NS) / 1000, "args",
                        arguments));
}

static int write_chrome(const struct export_job *job)
{
    AUTO(json_decref) json_t *named = json_object(), *about = NULL;
    AUTO(answer_free) struct answer *slow = NULL;
    AUTO_STRING_LIST struct string_list caveats = {0};
    struct trace trace = {.job = job, .named = named};

    buffer_printf(&trace.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    int r = answer_caveats(job->summary, &caveats) ?: add_counters(&trace) ?: slow_answer(job->profile, job->query, &slow);
    for (size_t i = 0; slow && i < slow->rows.count; i++)
        add_slice(&trace, slow->rows.items[i]);
    about = json_pack("{so so so}", "start", json_seconds(trace.axis.start_ns), "totals",
                      row_to_json(NULL, job->summary->totals), "notes", strings_to_json(&caveats));
    buffer_printf(&trace.text, "\n],\"otherData\":");
    json_text_append(&trace.text, about);
    buffer_printf(&trace.text, "}\n");
    /* Faults that were not timed still have their rates. */
    r = (r == -ENODATA ? 0 : r) ?: trace.text.error;
    if (r >= 0)
        fwrite(trace.text.data, 1, trace.text.size, job->out);
    buffer_release(&trace.text);
    return r;
}

OUTPUT_FORMAT(chrome, .position = 90, .write_profile = write_chrome, .needs_clock = true,
              .uses_timeline = true);
