/* KVM's hypercalls and guest memory faults. */
#pragma once

#include "record/recorder.h"

struct kvm;
struct server;

/* Called with privileges, before the helper is forked. A kernel without kvm is no failure. */
int kvm_new(const struct options *options, struct capture *capture, struct kvm **out);
void kvm_free(struct kvm *kvm);

/* Runs in the helper's copy of `kvm`, twice a second. */
void kvm_attach_if_loaded(void *kvm);
/* NULL while it is tracing. */
const char *kvm_why_not(const struct kvm *kvm, bool helper_is_running);

void kvm_take_record(struct kvm *kvm, struct recorder *recorder, struct server *server,
                     const struct record *record, size_t size, uint32_t cpu);
void kvm_visit_roots(struct kvm *kvm, root_visitor *visitor, void *state);
/* Adds the window of single hypercalls to a forked copy of the profile. */
void kvm_finish_profile(struct kvm *kvm, struct recorder *recorder);
