/* Walks the log, following which guest task runs on each vCPU. */
#include "pairing.h"

#include <errno.h>

static const struct task_ids unknown_task = {UNKNOWN_ID, UNKNOWN_ID};

static void leave_vcpu(struct guest_calls *pairing, struct vcpu *vcpu, uint32_t position)
{
    if (vcpu->task)
        ((struct task *)table_row(pairing->tasks, vcpu->task))->left_at = position;
    vcpu->task = 0;
}

static struct task *find_task(struct guest_calls *pairing, uint32_t vcpu, struct task_ids ids, uint32_t *id)
{
    struct task key = {
        .ids = ids,
        .process = ((const struct vcpu *)table_row(pairing->vcpus, vcpu))->process,
        .vcpu = ids.tid <= 0 ? vcpu : 0,
    };

    return table_intern(pairing->tasks, &key, id) < 0 ? NULL : table_row(pairing->tasks, *id);
}

static int doubt_task(struct guest_calls *pairing, uint32_t vcpu, struct task_ids ids)
{
    uint32_t id = 0;
    struct task *task = find_task(pairing, vcpu, ids, &id);

    if (!task)
        return -ENOMEM;
    task->last_doubted = pairing->call_count;
    return 0;
}

/* A task that was off its vCPU during any loss in its VM may have run, unseen, on the vCPU that had it. */
static int run_task(struct guest_calls *pairing, uint32_t vcpu_id, struct task_ids ids, const char *comm)
{
    struct vcpu *vcpu = table_row(pairing->vcpus, vcpu_id);
    struct task *task = find_task(pairing, vcpu_id, ids, &vcpu->task);

    if (!task)
        return -ENOMEM;
    if (ids.tid == UNKNOWN_ID || task->left_at == NEVER || task->left_at < guest_of(pairing, vcpu)->loss_end)
        task->last_doubted = pairing->call_count;
    task->left_at = NEVER;
    if (*comm)
        task->comm = profile_string_sized(pairing->profile, comm, strnlen(comm, GUEST_COMM_SIZE));
    return 0;
}

/* The task that the vCPU's next switch says was running, unless a loss comes first. */
static struct task_ids task_leaving_next(const struct guest_calls *pairing, const struct guest *guest,
                                         uint32_t position)
{
    uint32_t boundary = pairing->records[position].boundary;

    if (!boundary || record_at(pairing, boundary)->after_loss)
        return unknown_task;
    return protocol_decode(guest->protocol, record_at(pairing, boundary)).previous;
}

static int switch_task(struct guest_calls *pairing, uint32_t vcpu_id, const struct step *step,
                       uint32_t position)
{
    struct vcpu *vcpu = table_row(pairing->vcpus, vcpu_id);
    struct task_ids leaving = task_leaving_next(pairing, guest_of(pairing, vcpu), position);

    leave_vcpu(pairing, vcpu, position);
    if (leaving.tid == UNKNOWN_ID || leaving.tid == step->next.tid)
        return run_task(pairing, vcpu_id, step->next, step->next_comm);

    /* Nothing tells when one task gave way to the other, so the calls until then belong to neither. */
    pairing->totals.missed_switches += passes_at(pairing, position);
    if (doubt_task(pairing, vcpu_id, step->next) < 0 || doubt_task(pairing, vcpu_id, leaving) < 0)
        return -ENOMEM;
    return run_task(pairing, vcpu_id, unknown_task, "");
}

static int take_record(struct guest_calls *pairing, uint32_t position)
{
    const struct record *record = &pairing->records[position];
    uint32_t vcpu_id = vcpu_at(pairing, position);
    struct vcpu *vcpu = table_row(pairing->vcpus, vcpu_id);
    struct guest *guest = guest_of(pairing, vcpu);
    struct step step = protocol_decode(guest->protocol, record_at(pairing, position));
    int r = 0;

    if (step.kind == STEP_SWITCH)
        r = switch_task(pairing, vcpu_id, &step, position);
    else if (!vcpu->task)
        r = run_task(pairing, vcpu_id, task_leaving_next(pairing, guest, position), "");
    if (r >= 0 && step.kind == STEP_ENTRY)
        r = stacks_enter(pairing, vcpu->task, &step, position);
    if (r >= 0 && step.kind == STEP_EXIT)
        r = stacks_exit(pairing, vcpu->task, &step, position);
    if (step.kind == STEP_MALFORMED)
        pairing->totals.malformed += passes_at(pairing, position);
    if (record->before_loss) {
        leave_vcpu(pairing, vcpu, position);
        guest->loss_end = MAX(guest->loss_end, record->boundary);
    }
    return r;
}

int guest_calls_pair(struct profile *profile, const struct query *query,
                     const struct pairing_options *options, struct guest_calls **out)
{
    AUTO(guest_calls_free) struct guest_calls *pairing = malloc(sizeof(*pairing));

    if (!pairing)
        return -ENOMEM;
    *pairing = (struct guest_calls){.profile = profile, .query = query, .options = options};
    if (filter_new(profile, query, &pairing->filter) < 0 ||
        table_new(sizeof(struct task), offsetof(struct task, comm), UINT32_MAX, &pairing->tasks) < 0 ||
        survey_log(pairing) < 0 || stacks_init(pairing) < 0)
        return -ENOMEM;
    for (uint32_t position = 1; position <= pairing->record_count; position++)
        if (take_record(pairing, position) < 0)
            return -ENOMEM;
    select_calls(pairing);
    *out = TAKE(pairing);
    return 0;
}

void guest_calls_free(struct guest_calls *calls)
{
    if (!calls)
        return;
    filter_free(calls->filter);
    free(calls->records);
    free(calls->guests);
    free(calls->vcpu_of_thread);
    table_free(calls->vcpus);
    table_free(calls->tasks);
    table_free(calls->functions);
    table_free(calls->open_calls);
    free(calls->calls);
    free(calls);
}

size_t guest_calls_count(const struct guest_calls *calls)
{
    return calls->call_count;
}

struct guest_call guest_calls_at(const struct guest_calls *calls, size_t index)
{
    const struct call *call = &calls->calls[index + 1];
    const struct hypercall_log_row *entry = record_at(calls, call->entry);
    const struct function *function = table_row(calls->functions, call->function);
    const struct task *task = table_row(calls->tasks, call->task);

    return (struct guest_call){
        .function = function->name,
        .address = function->address,
        .start_ns = entry->time_ns,
        .host_ns = (uint64_t)record_at(calls, call->end)->time_ns - (uint64_t)entry->time_ns,
        .guest_ns =
            protocol_decode(calls->guests[task->process].protocol, record_at(calls, call->end)).guest_ns,
        .depth = call->depth,
        .thread = entry->thread,
        .vcpu_plus_one = entry->vcpu_plus_one,
        .track = 2 * call->task - (function->space == MODE_USER),
        .guest_pid = task->ids.pid,
        .guest_tid = task->ids.tid,
        .guest_comm = call->comm ?: task->comm,
        .space = function->space,
    };
}

const struct pairing_totals *guest_calls_totals(const struct guest_calls *calls)
{
    return &calls->totals;
}
