/* Sums hypercalls and guest memory faults per VM and vCPU. */
#include "hypercalls/counts.h"

#include "answer.h"
#include "hypercalls/names.h"
#include "query/values.h"

#include <errno.h>

/* A thread has a row in the profile for each name and cgroup that it had, so it is known here by its TID. */
struct vcpu_key {
    uint32_t process;
    uint32_t host_tid;
    uint32_t vcpu_plus_one;
};

struct count {
    uint64_t what; /* a number or a region */
    struct vcpu_key vcpu;
    uint16_t abi;
    uint16_t other;
    /* end of key */
    uint32_t tid;
    uint64_t count;
};

struct vm {
    uint32_t process;
    /* end of key */
    uint32_t vcpus;
    uint64_t hypercalls;
    uint64_t guest_faults;
    uint64_t events;
    uint64_t host_faults;
    uint64_t untraced;
};

struct counting {
    struct profile *profile;
    const struct query *query;
    enum guest_view view;
    struct filter *filter;
    struct table *counts, *vms, *vcpus;
    uint64_t hypercalls, guest_faults;
    bool sees_guest_faults, sees_host_faults, sees_untraced;
};

static void counting_release(struct counting *counting)
{
    filter_free(counting->filter);
    table_free(counting->counts);
    table_free(counting->vms);
    table_free(counting->vcpus);
}

static int add_count(struct counting *counting, enum guest_view view, uint32_t thread_id, struct count count)
{
    const struct thread_row *thread = profile_thread(counting->profile, thread_id);
    struct vm *vm = table_upsert(counting->vms, &thread->process);
    struct vcpu_key host_thread = {thread->process, thread->host_tid, 0};
    uint32_t id = 0;

    int added = table_intern(counting->vcpus, &host_thread, &id);
    if (!vm || added < 0)
        return -ENOMEM;
    vm->vcpus += added && thread_id;
    vm->events += count.count;
    *(view == GUEST_VIEW_FAULTS ? &vm->guest_faults : &vm->hypercalls) += count.count;
    *(view == GUEST_VIEW_FAULTS ? &counting->guest_faults : &counting->hypercalls) += count.count;
    if (view != counting->view)
        return 0;

    count.vcpu.process = thread->process;
    count.vcpu.host_tid = thread->host_tid;
    struct count *row = table_upsert(counting->counts, &count);
    if (!row)
        return -ENOMEM;
    row->tid = thread->tid;
    row->count += count.count;
    return 0;
}

static int count_guests(struct counting *counting)
{
    int r = 0;

    PROFILE_FOREACH (counting->profile, TABLE_HYPERCALLS, id) {
        const struct hypercall_row *row = profile_hypercall(counting->profile, id);
        struct count count = {row->nr, {0, 0, row->vcpu_plus_one}, row->abi, row->other, 0, row->count};

        if (r >= 0 && filter_event(counting->filter, row->thread, row->span))
            r = add_count(counting, GUEST_VIEW_HYPERCALLS, row->thread, count);
    }
    PROFILE_FOREACH (counting->profile, TABLE_GUEST_FAULTS, id) {
        const struct guest_fault_row *row = profile_guest_fault(counting->profile, id);
        struct count count = {row->region, {0, 0, row->vcpu_plus_one}, 0, row->other, 0, row->count};

        if (r >= 0 && filter_event(counting->filter, row->thread, row->span))
            r = add_count(counting, GUEST_VIEW_FAULTS, row->thread, count);
    }
    return r;
}

static void count_host_faults(struct counting *counting)
{
    const struct profile *profile = counting->profile;

    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);
        struct vm *vm = table_lookup(counting->vms, &profile_thread(profile, fault->thread)->process);

        if (vm && filter_event(counting->filter, fault->thread, fault->span))
            *(fault->flags & FAULT_UNTRACED ? &vm->untraced : &vm->host_faults) += fault->count;
    }
}

/* A recording that holds no event of a kind may never have asked for it. */
static void find_coverage(struct counting *counting)
{
    const struct profile *profile = counting->profile;

    counting->sees_guest_faults = profile_count(profile, TABLE_GUEST_FAULTS);
    counting->sees_host_faults = profile_count(profile, TABLE_FAULTS);
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        uint8_t capture = profile_source(profile, id)->capture;

        counting->sees_guest_faults |= capture != 0;
        counting->sees_host_faults |= capture != 0;
        counting->sees_untraced |= capture >= CAPTURE_TIMING;
    }
}

static json_t *count_if_known(bool known, uint64_t count)
{
    return known ? json_count(count) : json_null();
}

static json_t *count_json(const struct counting *counting, uint32_t id)
{
    const struct count *count = table_row(counting->counts, id);
    json_t *row = json_object();

    json_set_process(row, counting->profile, count->vcpu.process);
    json_object_set_new(row, "tid", json_id_or_null(count->tid));
    json_object_set_new(row, "vcpu", json_vcpu(count->vcpu.vcpu_plus_one));
    if (counting->view == GUEST_VIEW_FAULTS) {
        json_object_set_new(row, "region", count->other ? json_null() : json_hex(count->what));
    } else {
        json_object_set_new(row, "abi",
                            json_text_or_null(count->other ? NULL : hypercall_abi_word(count->abi)));
        json_object_set_new(row, "nr", count->other ? json_null() : json_integer((json_int_t)count->what));
        json_object_set_new(row, "name",
                            json_text_or_null(count->other ? NULL : hypercall_name(count->abi, count->what)));
    }
    json_object_set_new(row, "count", json_count(count->count));
    json_object_set_new(row, "other", json_boolean(count->other));
    return row;
}

static json_t *vm_json(const struct counting *counting, uint32_t id)
{
    const struct vm *vm = table_row(counting->vms, id);
    json_t *row = json_object();

    json_set_process(row, counting->profile, vm->process);
    json_object_set_new(row, "vcpus", json_id_or_null(vm->vcpus));
    json_object_set_new(row, "hypercalls", json_count(vm->hypercalls));
    json_object_set_new(row, "guest_faults", count_if_known(counting->sees_guest_faults, vm->guest_faults));
    json_object_set_new(row, "host_faults", count_if_known(counting->sees_host_faults, vm->host_faults));
    json_object_set_new(row, "untraced", count_if_known(counting->sees_untraced, vm->untraced));
    return row;
}

static json_t *rows_json(const struct counting *counting, bool of_vms, size_t length)
{
    AUTO_FREE uint32_t *ids = of_vms ? answer_ranking(counting->vms, offsetof(struct vm, events))
                                     : answer_ranking(counting->counts, offsetof(struct count, count));
    AUTO(json_decref) json_t *rows = ids ? json_array() : NULL;

    for (size_t i = 0; rows && i < length; i++)
        if (json_array_append_new(rows, (of_vms ? vm_json : count_json)(counting, ids[i])) < 0)
            return NULL;
    return TAKE(rows);
}

static json_t *totals_json(const struct counting *counting)
{
    uint64_t lost = 0;

    if (counting->view != GUEST_VIEW_FAULTS)
        lost += filter_lost(counting->filter, LOSS_HYPERCALLS);
    if (counting->view != GUEST_VIEW_HYPERCALLS)
        lost += filter_lost(counting->filter, LOSS_GUEST_FAULTS);
    return json_pack("{so so so}", "hypercalls", json_count(counting->hypercalls), "guest_faults",
                     count_if_known(counting->sees_guest_faults, counting->guest_faults), "lost",
                     json_count(lost));
}

static json_t *notes_json(const struct counting *counting)
{
    json_t *notes = json_notes(counting->profile);

    if (counting->view == GUEST_VIEW_FAULTS && !counting->sees_guest_faults)
        json_array_append_new(notes, json_string("this input records no guest memory faults; faultd does"));
    return notes;
}

int guest_counts_to_json(struct profile *profile, const struct query *query, enum guest_view view,
                         json_t **out)
{
    __attribute__((cleanup(counting_release))) struct counting counting = {
        .profile = profile, .query = query, .view = view};

    if (filter_new(profile, query, &counting.filter) < 0 ||
        table_new(sizeof(struct count), offsetof(struct count, tid), UINT32_MAX, &counting.counts) < 0 ||
        table_new(sizeof(struct vm), offsetof(struct vm, vcpus), UINT32_MAX, &counting.vms) < 0 ||
        table_new(sizeof(struct vcpu_key), sizeof(struct vcpu_key), UINT32_MAX, &counting.vcpus) < 0 ||
        count_guests(&counting) < 0)
        return -ENOMEM;
    bool exact = !filter_overran_window(counting.filter);
    count_host_faults(&counting);
    find_coverage(&counting);

    bool of_vms = view == GUEST_VIEW_VMS;
    uint32_t row_count = table_count(of_vms ? counting.vms : counting.counts);
    json_t *answer = json_pack(
        "{so s{sb} so so sI so so}", "totals", totals_json(&counting), "window", "exact", exact, "columns",
        answer_columns((of_vms ? vm_json : count_json)(&counting, 0)), "notes", notes_json(&counting),
        "row_count", (json_int_t)row_count, "vms", rows_json(&counting, true, table_count(counting.vms)),
        "rows", rows_json(&counting, of_vms, answer_length(query, row_count)));
    if (!answer)
        return -ENOMEM;
    *out = answer;
    return 0;
}
