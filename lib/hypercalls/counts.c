/* Sums hypercalls and guest memory faults per VM and vCPU. */
#include "hypercalls/counts.h"

#include "hypercalls/names.h"
#include "query/filter.h"
#include "query/profile_fields.h"
#include "ranking.h"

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

static struct row *count_row(const struct counting *counting, uint32_t id)
{
    const struct count *count = table_row(counting->counts, id);
    struct row *row = row_new();

    row_set_process(row, counting->profile, count->vcpu.process);
    row_set_nonzero(row, FIELD_TID, count->tid);
    row_set_count_if(row, FIELD_VCPU, count->vcpu.vcpu_plus_one, count->vcpu.vcpu_plus_one - 1);
    if (counting->view == GUEST_VIEW_FAULTS) {
        row_set_address_if(row, FIELD_REGION, !count->other, count->what);
    } else {
        row_set_text(row, FIELD_ABI, count->other ? NULL : hypercall_abi_word(count->abi));
        if (count->other)
            row_set_unknown(row, FIELD_NR);
        else
            row_set_integer(row, FIELD_NR, (int64_t)count->what);
        row_set_text(row, FIELD_NAME, count->other ? NULL : hypercall_name(count->abi, count->what));
    }
    row_set_count(row, FIELD_COUNT, count->count);
    row_set_flag(row, FIELD_OTHER, count->other);
    return row;
}

static struct row *vm_row(const struct counting *counting, uint32_t id)
{
    const struct vm *vm = table_row(counting->vms, id);
    struct row *row = row_new();

    row_set_process(row, counting->profile, vm->process);
    row_set_nonzero(row, FIELD_VCPUS, vm->vcpus);
    row_set_count(row, FIELD_HYPERCALLS, vm->hypercalls);
    row_set_count_if(row, FIELD_GUEST_FAULTS, counting->sees_guest_faults, vm->guest_faults);
    row_set_count_if(row, FIELD_HOST_FAULTS, counting->sees_host_faults, vm->host_faults);
    row_set_count_if(row, FIELD_UNTRACED, counting->sees_untraced, vm->untraced);
    return row;
}

static void add_rows(const struct counting *counting, bool of_vms, size_t count, struct row_list *out)
{
    AUTO_FREE uint32_t *ids = of_vms ? rank_by_weight(counting->vms, offsetof(struct vm, events))
                                     : rank_by_weight(counting->counts, offsetof(struct count, count));

    if (!ids)
        out->error = -ENOMEM;
    for (size_t i = 0; ids && i < count; i++)
        row_list_add(out, (of_vms ? vm_row : count_row)(counting, ids[i]));
}

static void set_totals(const struct counting *counting, struct row *totals)
{
    uint64_t lost = 0;

    if (counting->view != GUEST_VIEW_FAULTS)
        lost += filter_lost(counting->filter, LOSS_HYPERCALLS);
    if (counting->view != GUEST_VIEW_HYPERCALLS)
        lost += filter_lost(counting->filter, LOSS_GUEST_FAULTS);
    row_set_count(totals, FIELD_HYPERCALLS, counting->hypercalls);
    row_set_count_if(totals, FIELD_GUEST_FAULTS, counting->sees_guest_faults, counting->guest_faults);
    row_set_count(totals, FIELD_LOST, lost);
}

static void fill_answer(const struct counting *counting, struct answer *answer)
{
    bool of_vms = counting->view == GUEST_VIEW_VMS;
    size_t shown = answer_limit(answer, query_limit(counting->query),
                                table_count(of_vms ? counting->vms : counting->counts));
    struct row_list vms = {0};

    answer_set_columns_like(answer, (of_vms ? vm_row : count_row)(counting, 0));
    add_rows(counting, of_vms, shown, &answer->rows);
    add_rows(counting, true, table_count(counting->vms), &vms);
    row_set_list(answer->about, FIELD_VMS, &vms);
    set_totals(counting, answer->totals);
    answer_add_profile_notes(answer, counting->profile);
    if (counting->view == GUEST_VIEW_FAULTS && !counting->sees_guest_faults)
        answer_add_note(answer, "this input records no guest memory faults; faultd does");
}

int guest_counts_answer(struct profile *profile, const struct query *query, enum guest_view view,
                        struct answer **out)
{
    __attribute__((cleanup(counting_release))) struct counting counting = {
        .profile = profile, .query = query, .view = view};
    AUTO(answer_free) struct answer *answer = NULL;

    if (filter_new(profile, query, &counting.filter) < 0 ||
        table_new(sizeof(struct count), offsetof(struct count, tid), UINT32_MAX, &counting.counts) < 0 ||
        table_new(sizeof(struct vm), offsetof(struct vm, vcpus), UINT32_MAX, &counting.vms) < 0 ||
        table_new(sizeof(struct vcpu_key), sizeof(struct vcpu_key), UINT32_MAX, &counting.vcpus) < 0 ||
        count_guests(&counting) < 0 || answer_new(NULL, &answer) < 0)
        return -ENOMEM;
    row_set_flag(answer->window, FIELD_EXACT, !filter_overran_window(counting.filter));
    count_host_faults(&counting);
    find_coverage(&counting);
    fill_answer(&counting, answer);
    return answer_finish(&answer, out);
}
