/* Lists the slowest single faults. */
#include "mappings.h"
#include "model/words.h"
#include "query/frames.h"
#include "views/answer.h"
#include "views/measure.h"
#include "views/memory.h"

#include <errno.h>

#define COLUMNS \
    "time,start_ns,pid,comm,tid,thread,time_ns,kind,cause,major,address,mapping,offset,waited_for,wait_ns," \
    "lock_holder,function,caller,stack,complete"

static int compare_slow_faults(const void *left, const void *right, void *major_first)
{
    const struct slow_fault_row *a = *(const struct slow_fault_row *const *)left;
    const struct slow_fault_row *b = *(const struct slow_fault_row *const *)right;

    if (*(bool *)major_first &&
        (a->fault.severity == SEVERITY_MAJOR) != (b->fault.severity == SEVERITY_MAJOR))
        return a->fault.severity == SEVERITY_MAJOR ? -1 : 1;
    return compare_descending(a->fault.time_ns, b->fault.time_ns) ?: (a > b) - (a < b);
}

static json_t *slow_fault_json(struct profile *profile, const struct slow_fault_row *slow)
{
    const struct fault_row *fault = &slow->fault;
    const struct thread_row *thread = profile_thread(profile, fault->thread);
    const struct mapping_row *mapping = profile_mapping(profile, fault->mapping);
    json_t *row = json_pack("{so sI}", "time", json_seconds(fault->bucket_ns), "start_ns",
                            (json_int_t)fault->bucket_ns);

    json_set_process(row, profile, thread->process);
    json_object_set_new(row, "tid", json_id_or_null(thread->tid));
    json_object_set_new(row, "thread", json_profile_text(profile, thread->name));
    json_object_set_new(row, "time_ns", json_count(fault->time_ns));
    json_object_set_new(row, "kind", json_text_or_null(kind_word(fault->kind)));
    json_object_set_new(row, "cause", json_text_or_null(cause_word(fault->cause)));
    json_object_set_new(row, "major",
                        fault->severity ? json_count(fault->severity == SEVERITY_MAJOR) : json_null());
    json_object_set_new(row, "address", json_hex(slow->address));
    json_object_set_new(row, "mapping", json_profile_text(profile, mapping->name));
    json_object_set_new(row, "offset", json_file_offset(mapping, slow->address));
    json_object_set_new(row, "waited_for", json_text_or_null(wait_word(fault->wait)));
    json_object_set_new(row, "wait_ns",
                        fault->wait && slow->wait_ns ? json_count(slow->wait_ns) : json_null());
    json_object_set_new(row, "lock_holder", json_profile_text(profile, slow->lock_holder));
    json_object_set_new(row, "function",
                        json_profile_text(profile, frame_innermost(profile, fault->frame).function));
    json_object_set_new(
        row, "caller",
        json_profile_text(profile, frame_caller(profile, fault->stack, fault->frame).function));
    json_object_set_new(row, "stack", stack_to_json(profile, fault->stack, fault->frame));
    json_object_set_new(row, "complete", json_boolean(profile_stack(profile, fault->stack)->complete));
    return row;
}

int slow_to_json(struct profile *profile, const struct query *query, json_t **out)
{
    uint32_t kept = profile_count(profile, TABLE_SLOW_FAULTS);
    AUTO(json_decref) json_t *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE const struct slow_fault_row **faults = calloc(kept + 1, sizeof(*faults));
    size_t count = 0;

    if (!kept && best_capture(profile) < CAPTURE_TIMING)
        return -ENODATA;

    int r = faults ? answer_new(profile, query, COLUMNS, &answer) : -ENOMEM;
    r = r ?: filter_new(profile, query, &filter);
    if (r < 0)
        return r;
    if (json_integer_value(json_object_get(json_object_get(answer, "totals"), "sampled")))
        answer_add_note(answer, "slow minor faults may be missing, since only a sample of them was timed");
    PROFILE_FOREACH (profile, TABLE_SLOW_FAULTS, id)
        if (filter_fault(filter, &profile_slow_fault(profile, id)->fault))
            faults[count++] = profile_slow_fault(profile, id);
    qsort_r(faults, count, sizeof(*faults), compare_slow_faults, &(bool){query_sort(query) == SORT_MAJOR});
    count = answer_limit(answer, query, count);
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = answer_add_row(answer, slow_fault_json(profile, faults[i]));
    if (r >= 0)
        *out = TAKE(answer);
    return r;
}
