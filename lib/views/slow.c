/* Lists the slowest single faults. */
#include "mappings.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/report.h"
#include "views/measure.h"
#include "views/memory.h"

#include <errno.h>

static const enum field_id columns[] = {
    FIELD_TIME,    FIELD_START_NS,   FIELD_PID,     FIELD_COMM,        FIELD_TID,      FIELD_THREAD,
    FIELD_TIME_NS, FIELD_KIND,       FIELD_CAUSE,   FIELD_MAJOR,       FIELD_ADDRESS,  FIELD_MAPPING,
    FIELD_OFFSET,  FIELD_WAITED_FOR, FIELD_WAIT_NS, FIELD_LOCK_HOLDER, FIELD_FUNCTION, FIELD_CALLER,
    FIELD_STACK,   FIELD_COMPLETE,   FIELD_NONE};

static int compare_slow_faults(const void *left, const void *right, void *major_first)
{
    const struct slow_fault_row *a = *(const struct slow_fault_row *const *)left;
    const struct slow_fault_row *b = *(const struct slow_fault_row *const *)right;

    if (*(bool *)major_first &&
        (a->fault.severity == SEVERITY_MAJOR) != (b->fault.severity == SEVERITY_MAJOR))
        return a->fault.severity == SEVERITY_MAJOR ? -1 : 1;
    return compare_descending(a->fault.time_ns, b->fault.time_ns) ?: (a > b) - (a < b);
}

static struct row *describe_slow_fault(struct profile *profile, const struct slow_fault_row *slow)
{
    const struct fault_row *fault = &slow->fault;
    const struct thread_row *thread = profile_thread(profile, fault->thread);
    const struct mapping_row *mapping = profile_mapping(profile, fault->mapping);
    struct row *row = row_new();

    row_set_time(row, FIELD_TIME, fault->bucket_ns);
    row_set_integer(row, FIELD_START_NS, fault->bucket_ns);
    row_set_process(row, profile, thread->process);
    row_set_name(row, FIELD_COMM, profile, thread_comm(profile, fault->thread));
    row_set_nonzero(row, FIELD_TID, thread->tid);
    row_set_name(row, FIELD_THREAD, profile, thread->name);
    row_set_count(row, FIELD_TIME_NS, fault->time_ns);
    row_set_text(row, FIELD_KIND, kind_word(fault->kind));
    row_set_text(row, FIELD_CAUSE, cause_word(fault->cause));
    row_set_count_if(row, FIELD_MAJOR, fault->severity, fault->severity == SEVERITY_MAJOR);
    row_set_address(row, FIELD_ADDRESS, slow->address);
    row_set_name(row, FIELD_MAPPING, profile, mapping->name);
    row_set_file_offset(row, mapping, slow->address);
    row_set_text(row, FIELD_WAITED_FOR, wait_word(fault->wait));
    row_set_count_if(row, FIELD_WAIT_NS, fault->wait && slow->wait_ns, slow->wait_ns);
    row_set_name(row, FIELD_LOCK_HOLDER, profile, slow->lock_holder);
    row_set_name(row, FIELD_FUNCTION, profile, frame_innermost(profile, fault->frame).function);
    row_set_name(row, FIELD_CALLER, profile, frame_caller(profile, fault->stack, fault->frame).function);
    row_set_stack(row, FIELD_STACK, profile, fault->stack, fault->frame);
    row_set_flag(row, FIELD_COMPLETE, profile_stack(profile, fault->stack)->complete);
    return row;
}

int slow_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    uint32_t kept = profile_count(profile, TABLE_SLOW_FAULTS);
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE const struct slow_fault_row **faults = calloc(kept + 1, sizeof(*faults));
    size_t count = 0;

    if (!kept && best_capture(profile) < CAPTURE_TIMING)
        return -ENODATA;

    int r = faults ? report_summarize(profile, query, columns, &answer) : -ENOMEM;
    r = r ?: filter_new(profile, query, &filter);
    if (r < 0)
        return r;
    if (row_integer(answer->totals, FIELD_SAMPLED))
        answer_add_note(answer, "slow minor faults may be missing, since only a sample of them was timed");
    PROFILE_FOREACH (profile, TABLE_SLOW_FAULTS, id)
        if (filter_fault(filter, &profile_slow_fault(profile, id)->fault))
            faults[count++] = profile_slow_fault(profile, id);
    qsort_r(faults, count, sizeof(*faults), compare_slow_faults, &(bool){query_sort(query) == SORT_MAJOR});
    count = answer_limit(answer, query_limit(query), count);
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = answer_add_row(answer, describe_slow_fault(profile, faults[i]));
    return r < 0 ? r : answer_finish(&answer, out);
}
