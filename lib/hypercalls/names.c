/* The x86 hypercall numbers of KVM, Hyper-V and Xen. */
#include "hypercalls/names.h"

#include "base/macros.h"
#include "model/rows.h"

struct named {
    uint16_t nr;
    const char *name;
};

#define KVM(nr, name) \
    { \
        nr, "KVM_HC_" #name \
    }
#define HYPERV(nr, name) \
    { \
        nr, "HVCALL_" #name \
    }
#define XEN(nr, name) \
    { \
        nr, "HYPERVISOR_" #name \
    }

static const struct named kvm[] = {
    KVM(1, VAPIC_POLL_IRQ), KVM(2, MMU_OP),    KVM(3, FEATURES),     KVM(5, KICK_CPU),
    KVM(9, CLOCK_PAIRING),  KVM(10, SEND_IPI), KVM(11, SCHED_YIELD), KVM(12, MAP_GPA_RANGE),
};

static const struct named hyperv[] = {
    HYPERV(0x02, FLUSH_VIRTUAL_ADDRESS_SPACE),
    HYPERV(0x03, FLUSH_VIRTUAL_ADDRESS_LIST),
    HYPERV(0x08, NOTIFY_LONG_SPIN_WAIT),
    HYPERV(0x0b, SEND_IPI),
    HYPERV(0x13, FLUSH_VIRTUAL_ADDRESS_SPACE_EX),
    HYPERV(0x14, FLUSH_VIRTUAL_ADDRESS_LIST_EX),
    HYPERV(0x15, SEND_IPI_EX),
    HYPERV(0x46, GET_PARTITION_ID),
    HYPERV(0x50, GET_VP_REGISTERS),
    HYPERV(0x51, SET_VP_REGISTERS),
    HYPERV(0x5c, POST_MESSAGE),
    HYPERV(0x5d, SIGNAL_EVENT),
    HYPERV(0x69, POST_DEBUG_DATA),
    HYPERV(0x6a, RETRIEVE_DEBUG_DATA),
    HYPERV(0x6b, RESET_DEBUG_SESSION),
    HYPERV(0x7e, RETARGET_INTERRUPT),
    HYPERV(0xaf, FLUSH_GUEST_PHYSICAL_ADDRESS_SPACE),
    HYPERV(0xb0, FLUSH_GUEST_PHYSICAL_ADDRESS_LIST),
    {0x8001, "HV_EXT_CALL_QUERY_CAPABILITIES"},
    {0x8003, "HV_EXT_CALL_MEMORY_HEAT_HINT"},
};

static const struct named xen[] = {
    XEN(0, set_trap_table),
    XEN(1, mmu_update),
    XEN(2, set_gdt),
    XEN(3, stack_switch),
    XEN(4, set_callbacks),
    XEN(5, fpu_taskswitch),
    XEN(6, sched_op_compat),
    XEN(7, platform_op),
    XEN(8, set_debugreg),
    XEN(9, get_debugreg),
    XEN(10, update_descriptor),
    XEN(12, memory_op),
    XEN(13, multicall),
    XEN(14, update_va_mapping),
    XEN(15, set_timer_op),
    XEN(16, event_channel_op_compat),
    XEN(17, xen_version),
    XEN(18, console_io),
    XEN(19, physdev_op_compat),
    XEN(20, grant_table_op),
    XEN(21, vm_assist),
    XEN(22, update_va_mapping_otherdomain),
    XEN(23, iret),
    XEN(24, vcpu_op),
    XEN(25, set_segment_base),
    XEN(26, mmuext_op),
    XEN(27, xsm_op),
    XEN(28, nmi_op),
    XEN(29, sched_op),
    XEN(30, callback_op),
    XEN(31, xenoprof_op),
    XEN(32, event_channel_op),
    XEN(33, physdev_op),
    XEN(34, hvm_op),
    XEN(35, sysctl),
    XEN(36, domctl),
    XEN(37, kexec_op),
    XEN(38, tmem_op),
    XEN(40, xenpmu_op),
    XEN(41, dm_op),
};

static const struct {
    const char *word;
    const char *event;
    const struct named *names;
    size_t count;
} abis[] = {
    [HYPERCALL_KVM] = {"kvm", "kvm_hypercall", kvm, ARRAY_SIZE(kvm)},
    [HYPERCALL_HYPERV] = {"hyperv", "kvm_hv_hypercall", hyperv, ARRAY_SIZE(hyperv)},
    [HYPERCALL_XEN] = {"xen", "kvm_xen_hypercall", xen, ARRAY_SIZE(xen)},
};

const char *hypercall_abi_word(unsigned abi)
{
    return abi < ARRAY_SIZE(abis) ? abis[abi].word : NULL;
}

const char *hypercall_event_name(unsigned abi)
{
    return abi < ARRAY_SIZE(abis) ? abis[abi].event : "hypercall";
}

const char *hypercall_name(unsigned abi, uint64_t nr)
{
    for (size_t i = 0; abi < ARRAY_SIZE(abis) && i < abis[abi].count; i++)
        if (abis[abi].names[i].nr == nr)
            return abis[abi].names[i].name;
    return NULL;
}
