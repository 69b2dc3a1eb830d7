/* Hypercalls and guest memory faults. An object of its own, because kvm may be loaded later, or never. */
#include "kvm_records.h"
#include "threads.h"

#define GUEST_LEVEL_BITS 9

const char LICENSE[] SEC("license") = "Dual BSD/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_node {
    struct hlist_node *next;
};
struct hlist_head {
    struct hlist_node *first;
};
struct task_struct___kvm {
    struct hlist_head preempt_notifiers;
};
struct preempt_notifier {
    struct hlist_node link;
};
union kvm_mmu_page_role {
    unsigned int direct : 1;
};
struct kvm_mmu {
    union kvm_mmu_page_role root_role;
};
struct kvm_vcpu_arch {
    struct kvm_mmu *mmu;
};
struct kvm_vcpu {
    struct preempt_notifier preempt_notifier;
    int vcpu_id;
    struct kvm_vcpu_arch arch;
};
struct kvm_page_fault {
    __u64 gfn;
    __u8 goal_level;
    void *slot;
};
struct trace_event_raw_kvm_xen_hypercall {
    __u8 cpl;
};

#pragma clang attribute pop

/* Whether the thread has lost a hypercall since the last one that it sent. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} hypercall_gaps SEC(".maps");

/* The hypercall tracepoints name no vCPU, but a thread that runs one has that vCPU's preempt notifier. */
static __always_inline __u32 running_vcpu_plus_one(void)
{
    struct task_struct___kvm *task = (void *)bpf_get_current_task();
    void *link = BPF_CORE_READ(task, preempt_notifiers.first);
    struct kvm_vcpu *vcpu = link - bpf_core_field_offset(struct kvm_vcpu, preempt_notifier.link);

    return link ? BPF_CORE_READ(vcpu, vcpu_id) + 1 : 0;
}

enum readiness {
    NOT_WATCHED,
    CANNOT_SEND,
    READY,
};

static __always_inline enum readiness prepare(struct ring *ring, struct record *head)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct thread *thread = thread_watched(task, &no_memory);

    if ((!thread && !no_memory) || !ring_open(ring))
        return NOT_WATCHED;
    head->tid = task->pid;
    head->time = record_clock();
    return thread_announce(thread, head->time, SLOT_KVM) ? READY : CANNOT_SEND;
}

static __always_inline int send_hypercall(enum record_abi abi, __u64 nr, __u64 a0, __u64 a1, __u64 a2,
                                          __u64 a3)
{
    struct hypercall_record record = {{RECORD_HYPERCALL, abi, 0, 0, 0}, nr, {a0, a1, a2, a3}, 0, 0};
    struct ring ring;
    enum readiness readiness = prepare(&ring, &record.head);

    if (readiness == NOT_WATCHED)
        return 0;
    __u32 *gap = bpf_task_storage_get(&hypercall_gaps, bpf_get_current_task_btf(), NULL,
                                      BPF_LOCAL_STORAGE_GET_F_CREATE);
    record.head.flags = !gap || *gap ? HYPERCALL_AFTER_LOSS : 0;
    record.vcpu_plus_one = running_vcpu_plus_one();

    bool sent = readiness == READY && ring_send(&ring, &record, sizeof(record));
    if (!sent)
        ring_count_loss(&ring, RECORD_LOSS_HYPERCALLS);
    if (gap)
        *gap = !sent;
    return 0;
}

SEC("tp_btf/kvm_hypercall")
int kvm_hypercall(const __u64 *a)
{
    return send_hypercall(RECORD_ABI_KVM, a[0], a[1], a[2], a[3], a[4]);
}

/* Its arguments are code, fast, var_cnt, rep_cnt, rep_idx, ingpa and outgpa. */
SEC("tp_btf/kvm_hv_hypercall")
int kvm_hv_hypercall(const __u64 *a)
{
    return send_hypercall(RECORD_ABI_HYPERV, (__u16)a[0], a[5], a[6], (__u16)a[3], (__u8)a[1]);
}

/* Newer kernels put the privilege level before the number. */
SEC("tp_btf/kvm_xen_hypercall")
int kvm_xen_hypercall(const __u64 *a)
{
    __u64 nr = a[0], a0 = a[1], a1 = a[2], a2 = a[3], a3 = a[4], a4 = a[5];

    if (bpf_core_field_exists(struct trace_event_raw_kvm_xen_hypercall, cpl))
        return send_hypercall(RECORD_ABI_XEN, a0, a1, a2, a3, a4);
    return send_hypercall(RECORD_ABI_XEN, nr, a0, a1, a2, a3);
}

SEC("tp_btf/kvm_page_fault")
int kvm_page_fault(const __u64 *a)
{
    struct kvm_vcpu *vcpu = (void *)a[0];
    struct guest_fault_record record = {{RECORD_GUEST_FAULT, 0, 0, 0, 0}, a[1], 0, 0};
    struct ring ring;

    if (!vcpu) /* Never so, but Linux 6.12's verifier takes it for possible. */
        return 0;
    enum readiness readiness = prepare(&ring, &record.head);
    if (readiness == NOT_WATCHED)
        return 0;
    record.vcpu_plus_one = BPF_CORE_READ(vcpu, vcpu_id) + 1;
    /* Under shadow page tables the address is a virtual one, or a nested guest's. */
    struct kvm_mmu *mmu = BPF_CORE_READ(vcpu, arch.mmu);
    record.head.detail = BPF_CORE_READ_BITFIELD_PROBED(mmu, root_role.direct);
    if (readiness != READY || !ring_send(&ring, &record, sizeof(record)))
        ring_count_loss(&ring, RECORD_LOSS_GUEST_FAULTS);
    return 0;
}

/* Unlike kvm_page_fault, this knows the guest-physical page under shadow page tables too, and its size. */
SEC("tp_btf/kvm_mmu_spte_requested")
int kvm_mmu_spte_requested(const __u64 *a)
{
    struct kvm_page_fault *fault = (void *)plain_address((void *)a[0]);
    struct guest_page_record record = {{RECORD_GUEST_PAGE, 0, 0, 0, 0}, 0};
    struct ring ring;

    if (!BPF_CORE_READ(fault, slot)) /* An emulated device. */
        return 0;
    enum readiness readiness = prepare(&ring, &record.head);
    if (readiness == NOT_WATCHED)
        return 0;
    __u32 order = (BPF_CORE_READ(fault, goal_level) - 1) * GUEST_LEVEL_BITS;
    record.head.detail = PAGE_SHIFT + order;
    record.address = BPF_CORE_READ(fault, gfn) >> order << record.head.detail;
    if (readiness != READY || !ring_has_room_for_detail(&ring, sizeof(record)) ||
        !ring_send(&ring, &record, sizeof(record)))
        __sync_fetch_and_add(&ring.cpu->lost_guest_pages, 1);
    return 0;
}
