/* Turns the KVM programs' records into counts and single hypercalls. */
#include "kvm/kvm.h"

#include "kvm/probes.h"
#include "kvm/window.h"
#include "kvm_records.h"

#include <errno.h>

#define WINDOW_SHARE 5                         /* of --max-memory */
#define MEMORY_A_GUEST_PAGE 512                /* of --max-memory; a row takes about a tenth of this */
#define MAX_WINDOW_BYTES ((uint64_t)256 << 20) /* its export must fit into one answer */

/* With --no-kvm there is none. */
struct kvm {
    struct probes *probes;
    struct window *window;
    const struct capture *capture;
    uint32_t most_guest_pages;
};

DEFINE_AUTO(struct kvm *, kvm_free)

int kvm_new(const struct options *options, struct capture *capture, struct kvm **out)
{
    AUTO(kvm_free) struct kvm *kvm = NULL;

    if (!options->no_kvm) {
        kvm = calloc(1, sizeof(*kvm));
        if (!kvm || probes_new(capture, &kvm->probes) < 0 ||
            window_new(MIN(options->max_memory / WINDOW_SHARE, MAX_WINDOW_BYTES), &kvm->window) < 0)
            return -ENOMEM;
        kvm->capture = capture;
        kvm->most_guest_pages = MIN(options->max_memory / MEMORY_A_GUEST_PAGE, UINT32_MAX);
        probes_attach_if_loaded(kvm->probes);
    }
    *out = TAKE(kvm);
    return 0;
}

void kvm_free(struct kvm *kvm)
{
    if (!kvm)
        return;
    probes_free(kvm->probes);
    window_free(kvm->window);
    free(kvm);
}

void kvm_attach_if_loaded(void *kvm)
{
    if (kvm)
        probes_attach_if_loaded(((struct kvm *)kvm)->probes);
}

const char *kvm_why_not(const struct kvm *kvm, bool helper_is_running)
{
    return kvm ? probes_why_not(kvm->probes, helper_is_running) : "turned off by --no-kvm";
}

static struct hypercall_log_row take_hypercall(struct kvm *kvm, struct recorder *recorder,
                                               const struct hypercall_record *record)
{
    struct hypercall_log_row call = {
        .time_ns = recorder_unix_ns(recorder, record->head.time),
        .thread = recorder_thread_row(recorder, record->head.tid),
        .vcpu_plus_one = record->vcpu_plus_one,
        .nr = record->nr,
        .abi = record->head.detail,
        .after_loss = record->head.flags & HYPERCALL_AFTER_LOSS,
    };
    struct profile *profile = recorder_profile(recorder);
    int64_t dropped_ns = 0;

    memcpy(call.arguments, record->arguments, sizeof(call.arguments));
    profile_add_hypercall(profile, &call, recorder_bucket_ns(call.time_ns), false);
    if (window_add(kvm->window, &call, &dropped_ns))
        profile_put_loss(
            profile, &(struct loss_row){
                         recorder_bucket_ns(dropped_ns), LOSS_HYPERCALL_LOG, {dropped_ns, dropped_ns}, 1});
    return call;
}

static void take_guest_fault(struct recorder *recorder, const struct guest_fault_record *record)
{
    int64_t time_ns = recorder_unix_ns(recorder, record->head.time);
    bool is_physical = record->head.detail;
    struct guest_fault_row row = {
        .bucket_ns = recorder_bucket_ns(time_ns),
        .region = is_physical ? record->address & ~(GUEST_REGION_SIZE - 1) : 0,
        .thread = recorder_thread_row(recorder, record->head.tid),
        .vcpu_plus_one = record->vcpu_plus_one,
        .other = !is_physical,
        .span = {time_ns, time_ns},
        .count = 1,
    };

    profile_put_guest_fault(recorder_profile(recorder), &row);
}

static void take_guest_page(const struct kvm *kvm, struct recorder *recorder,
                            const struct guest_page_record *record)
{
    int64_t time_ns = recorder_unix_ns(recorder, record->head.time);
    struct guest_page_row row = {record->address,
                                 recorder_thread_row(recorder, record->head.tid),
                                 record->head.detail,
                                 {time_ns, time_ns}};
    struct profile *profile = recorder_profile(recorder);

    if (profile_count(profile, TABLE_GUEST_PAGES) >= kvm->most_guest_pages &&
        !profile_find(profile, TABLE_GUEST_PAGES, &row))
        row = (struct guest_page_row){.thread = row.thread, .span = row.span};
    profile_put_guest_page(profile, &row);
}

bool kvm_take_record(struct kvm *kvm, struct recorder *recorder, const struct record *record, size_t size,
                     struct hypercall_log_row *call)
{
    if (kvm && record->type == RECORD_HYPERCALL && size >= sizeof(struct hypercall_record)) {
        *call = take_hypercall(kvm, recorder, (const void *)record);
        return true;
    }
    if (record->type == RECORD_GUEST_FAULT && size >= sizeof(struct guest_fault_record))
        take_guest_fault(recorder, (const void *)record);
    if (kvm && record->type == RECORD_GUEST_PAGE && size >= sizeof(struct guest_page_record))
        take_guest_page(kvm, recorder, (const void *)record);
    return false;
}

void kvm_visit_roots(struct kvm *kvm, root_visitor *visitor, void *state)
{
    if (kvm)
        window_visit_roots(kvm->window, visitor, state);
}

void kvm_finish_profile(struct kvm *kvm, struct recorder *recorder)
{
    struct profile *profile = recorder_profile(recorder);

    if (!kvm)
        return;
    window_export(kvm->window, profile);
    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        profile_source(profile, id)->features |= SOURCE_GUEST_PAGES;
    if (capture_doubts(kvm->capture).lost_guest_pages)
        profile_add_note(profile, "some pages of guests are missing: the rings were full; raise --ring-size");
}
