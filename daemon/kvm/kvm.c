#include "kvm/kvm.h"

int kvm_new(UNUSED const struct options *options, UNUSED struct capture *capture, struct kvm **out)
{
    *out = NULL;
    return 0;
}

void kvm_free(UNUSED struct kvm *kvm)
{
}

void kvm_attach_if_loaded(UNUSED void *kvm)
{
}

const char *kvm_why_not(UNUSED const struct kvm *kvm)
{
    return "this build does not trace KVM";
}

void kvm_take_record(UNUSED struct kvm *kvm, UNUSED struct recorder *recorder, UNUSED struct server *server,
                     UNUSED const struct record *record, UNUSED size_t size, UNUSED uint32_t cpu)
{
}

void kvm_visit_roots(UNUSED struct kvm *kvm, UNUSED root_visitor *visitor, UNUSED void *state)
{
}

void kvm_finish_profile(UNUSED struct kvm *kvm, UNUSED struct recorder *recorder)
{
}
