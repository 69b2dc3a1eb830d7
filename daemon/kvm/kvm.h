/* Traces virtual machines from the host: their hypercalls, and their faults on guest memory. With --no-kvm
 * there is no `struct kvm`, and every function here accepts NULL. */
#pragma once

#include "record/recorder.h"

struct kvm;

/* Called with privileges, before the helper is forked. Returns 0 or -ENOMEM: a kernel without kvm is no
 * failure. */
int kvm_new(const struct options *options, struct capture *capture, struct kvm **out);
void kvm_free(struct kvm *kvm);

/* Runs in the helper's copy of `kvm`, twice a second. */
void kvm_attach_if_loaded(void *kvm);
/* NULL while it is tracing. */
const char *kvm_why_not(const struct kvm *kvm, bool helper_is_running);

/* Counts a record of the KVM programs. Returns true if it is a hypercall, and then fills `call`. */
bool kvm_take_record(struct kvm *kvm, struct recorder *recorder, const struct record *record, size_t size,
                     struct hypercall_log_row *call);
/* Shows folding which threads the single hypercalls refer to. */
void kvm_visit_roots(struct kvm *kvm, root_visitor *visitor, void *state);
/* Adds the window of single hypercalls, and what was recorded, to a forked copy of the profile. */
void kvm_finish_profile(struct kvm *kvm, struct recorder *recorder);
