/* The single events in a snapshot or the daemon's profile. Faults are there only as counts. */
#include "events/listing.h"
#include "query/filter.h"

#include <errno.h>
#include <inttypes.h>

static void decode_hypercall(const struct event *event, struct fields *out)
{
    static const char *const names[] = {"a0", "a1", "a2", "a3"};
    const struct hypercall_log_row *call = event->source;

    fields_add_number(out, slice_of("nr"), FIELD_PLAIN, FIELD_NUMBER, "%" PRIu64, call->nr);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        fields_add_number(out, slice_of(names[i]), FIELD_PLAIN, FIELD_TEXT, "0x%" PRIx64, call->arguments[i]);
}

static int compare_calls(const void *left, const void *right, void *profile)
{
    const struct hypercall_log_row *a = profile_hypercall_log(profile, *(const uint32_t *)left);
    const struct hypercall_log_row *b = profile_hypercall_log(profile, *(const uint32_t *)right);

    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static int take_call(struct listing *listing, const struct profile *profile, struct hypercall_log_row *call)
{
    static const char *const names[] = {[HYPERCALL_KVM] = "kvm_hypercall",
                                        [HYPERCALL_HYPERV] = "kvm_hv_hypercall",
                                        [HYPERCALL_XEN] = "kvm_xen_hypercall"};
    const struct thread_row *thread = profile_thread(profile, call->thread);
    struct event event = {
        .time_ns = call->time_ns,
        .task = {(int32_t)thread->tid ?: UNKNOWN_ID,
                 (int32_t)profile_process(profile, thread->process)->pid ?: UNKNOWN_ID,
                 slice_of(profile_text(profile, thread->name))},
        .cpu = UNKNOWN_ID,
        .name = slice_of(call->abi < ARRAY_SIZE(names) ? names[call->abi] : "hypercall"),
        .decode = decode_hypercall,
        .source = call,
    };

    return listing->sink.event(&listing->sink, &event);
}

static void explain_gaps(struct listing *listing, struct profile *profile)
{
    PROFILE_FOREACH (profile, TABLE_LOSSES, id) {
        const struct loss_row *loss = profile_loss(profile, id);

        if (loss->kind == LOSS_HYPERCALLS)
            listing->sink.lost += loss->count;
        if (loss->kind == LOSS_HYPERCALL_LOG && loss->count)
            profile_add_note(listing->names,
                             "Older hypercalls have left the log; `hypercalls` still counts them.");
    }
    if (listing_wants(listing->call, "page_fault_user") || listing_wants(listing->call, "page_fault_kernel"))
        profile_add_note(listing->names,
                         "The daemon and its snapshots keep single hypercalls, but faults only as "
                         "counts: `events --follow` streams faults, and `slow` lists the slowest.");
}

int listing_take_profile(struct listing *listing, struct profile *profile)
{
    uint32_t count = profile_count(profile, TABLE_HYPERCALL_LOG);
    AUTO_FREE uint32_t *order = calloc((size_t)count + 1, sizeof(*order));
    int r = 0;

    if (!order)
        return -ENOMEM;
    explain_gaps(listing, profile);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    qsort_r(order, count, sizeof(*order), compare_calls, profile);
    for (uint32_t i = 0; r >= 0 && i < count; i++)
        r = take_call(listing, profile, profile_hypercall_log(profile, order[i]));
    return r;
}
