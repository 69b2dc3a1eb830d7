/* Looks over the whole log before pairing, which has to know what lies ahead on each vCPU. */
#include "pairing.h"

#include <errno.h>

static int compare_records(const void *left, const void *right, void *profile)
{
    const struct hypercall_log_row *a = profile_hypercall_log(profile, ((const struct record *)left)->row);
    const struct hypercall_log_row *b = profile_hypercall_log(profile, ((const struct record *)right)->row);

    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static int find_vcpus(struct guest_calls *pairing)
{
    for (uint32_t id = 0; id <= profile_count(pairing->profile, TABLE_THREADS); id++) {
        const struct thread_row *thread = profile_thread(pairing->profile, id);
        struct vcpu key = {.process = thread->process, .host_tid = thread->host_tid};

        if (table_intern(pairing->vcpus, &key, &pairing->vcpu_of_thread[id]) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Thread filters wait until the calls are paired: a guest task moves between vCPUs. */
static void gather_records(struct guest_calls *pairing)
{
    struct profile *profile = pairing->profile;
    bool in_order = true;

    PROFILE_FOREACH (profile, TABLE_HYPERCALL_LOG, id) {
        const struct hypercall_log_row *row = profile_hypercall_log(profile, id);
        uint32_t process = profile_thread(profile, row->thread)->process;

        if (!filter_span(pairing->filter, process, (struct span){row->time_ns, row->time_ns}))
            continue;
        struct record *record = &pairing->records[++pairing->record_count];
        record->row = id;
        in_order &= pairing->record_count == 1 || compare_records(record - 1, record, profile) <= 0;
        pairing->guests[process].votes[protocol_suggested_by(row)]++;
    }
    if (!in_order)
        qsort_r(pairing->records + 1, pairing->record_count, sizeof(struct record), compare_records, profile);
}

static void choose_protocols(struct guest_calls *pairing)
{
    for (uint32_t id = 0; id <= profile_count(pairing->profile, TABLE_PROCESSES); id++) {
        struct guest *guest = &pairing->guests[id];
        bool hypergraph = guest->votes[PROTOCOL_HYPERGRAPH] > guest->votes[PROTOCOL_CLASSIC];

        guest->protocol = pairing->options->protocol ?: (hypergraph ? PROTOCOL_HYPERGRAPH : PROTOCOL_CLASSIC);
    }
}

static void find_boundaries(struct guest_calls *pairing)
{
    for (uint32_t position = pairing->record_count; position > 0; position--) {
        const struct hypercall_log_row *row = record_at(pairing, position);
        struct vcpu *vcpu = table_row(pairing->vcpus, vcpu_at(pairing, position));

        pairing->records[position].boundary = vcpu->boundary;
        pairing->records[position].before_loss = vcpu->before_loss;
        vcpu->before_loss = row->after_loss;
        if (row->after_loss || protocol_decode(guest_of(pairing, vcpu)->protocol, row).kind == STEP_SWITCH)
            vcpu->boundary = position;
    }
    TABLE_FOREACH (pairing->vcpus, id) {
        const struct vcpu *vcpu = table_row(pairing->vcpus, id);
        struct guest *guest = guest_of(pairing, vcpu);

        if (vcpu->before_loss)
            guest->loss_end = MAX(guest->loss_end, vcpu->boundary);
    }
}

int survey_log(struct guest_calls *pairing)
{
    const struct profile *profile = pairing->profile;

    pairing->records = calloc(profile_count(profile, TABLE_HYPERCALL_LOG) + 1, sizeof(*pairing->records));
    pairing->guests = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(*pairing->guests));
    pairing->vcpu_of_thread = calloc(profile_count(profile, TABLE_THREADS) + 1, sizeof(uint32_t));
    if (!pairing->records || !pairing->guests || !pairing->vcpu_of_thread ||
        table_new(sizeof(struct vcpu), offsetof(struct vcpu, task), UINT32_MAX, &pairing->vcpus) < 0 ||
        find_vcpus(pairing) < 0)
        return -ENOMEM;
    gather_records(pairing);
    choose_protocols(pairing);
    find_boundaries(pairing);
    return 0;
}
