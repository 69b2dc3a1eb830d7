/* Sets the machine up through /dev/kvm. */
#include "machine.h"

#include "base/macros.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define MIB (UINT64_C(1) << 20)
#define MEMORY_SIZE (256 * MIB)
#define PAGE_TABLES 0x1000
#define CODE 0x8000
#define ACTIONS(vcpu) ((2 + 16 * (vcpu)) * MIB)
#define MAX_CPUID_ENTRIES 256

enum {
    PAGE_WRITABLE = 0x3,
    PAGE_HUGE = 0x80,
    CR4_PAE = 0x20,
    EFER_LONG_MODE = 0x500,
    HYPERV_CPUID_INTERFACE = 0x40000001,
    HYPERV_SIGNATURE = 0x31237648,
    HYPERV_MSR_GUEST_OS_ID = 0x40000000,
    XEN_MSR_HYPERCALL_PAGE = 0x40000200,
};
#define CR0_PROTECTED_PAGING 0x80000031

extern const char guest_code[], guest_code_end[];

#define CHECKED(call) \
    ({ \
        int result = (call); \
        if (result < 0) \
            err(1, "%s", #call); \
        result; \
    })

static void *map(size_t size, int flags, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

static char *create_memory(int vm)
{
    char *memory = map(MEMORY_SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    struct kvm_userspace_memory_region slot = {.memory_size = MEMORY_SIZE,
                                               .userspace_addr = (uintptr_t)memory};
    uint64_t(*tables)[512] = (void *)(memory + PAGE_TABLES);

    CHECKED(madvise(memory, MEMORY_SIZE, MADV_NOHUGEPAGE));
    CHECKED(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &slot));
    tables[0][0] = (PAGE_TABLES + sizeof(*tables)) | PAGE_WRITABLE;
    tables[1][0] = (PAGE_TABLES + 2 * sizeof(*tables)) | PAGE_WRITABLE;
    for (uint64_t i = 0; i < MEMORY_SIZE / (2 * MIB); i++)
        tables[2][i] = i * 2 * MIB | PAGE_WRITABLE | PAGE_HUGE;
    memcpy(memory + CODE, guest_code, (uintptr_t)guest_code_end - (uintptr_t)guest_code);
    return memory;
}

static void set_cpuid(int kvm, int vcpu, bool hyperv)
{
    AUTO_FREE struct kvm_cpuid2 *cpuid =
        calloc(1, sizeof(*cpuid) + MAX_CPUID_ENTRIES * sizeof(*cpuid->entries));

    if (!cpuid)
        err(1, "calloc");
    cpuid->nent = MAX_CPUID_ENTRIES;
    CHECKED(ioctl(kvm, KVM_GET_SUPPORTED_CPUID, cpuid));
    for (uint32_t i = 0; hyperv && i < cpuid->nent; i++)
        if (cpuid->entries[i].function == HYPERV_CPUID_INTERFACE)
            cpuid->entries[i].eax = HYPERV_SIGNATURE;
    CHECKED(ioctl(vcpu, KVM_SET_CPUID2, cpuid));
}

static void enable_hyperv(int vcpu)
{
    AUTO_FREE struct kvm_msrs *msrs = calloc(1, sizeof(*msrs) + sizeof(*msrs->entries));

    if (!msrs)
        err(1, "calloc");
    msrs->nmsrs = 1;
    msrs->entries[0] = (struct kvm_msr_entry){.index = HYPERV_MSR_GUEST_OS_ID, .data = 1};
    if (ioctl(vcpu, KVM_SET_MSRS, msrs) != 1)
        errx(1, "KVM does not emulate Hyper-V");
}

static void enter_long_mode(int vcpu, uint64_t actions)
{
    struct kvm_segment data = {.limit = UINT32_MAX, .selector = 16, .type = 3, .present = 1, .s = 1, .g = 1};
    struct kvm_regs registers = {.rip = CODE, .rflags = 2, .r13 = actions, .r15 = actions};
    struct kvm_sregs system;

    CHECKED(ioctl(vcpu, KVM_GET_SREGS, &system));
    system.cs = system.ds = system.es = system.ss = data;
    system.cs.selector = 8;
    system.cs.type = 11;
    system.cs.l = 1;
    system.cr0 = CR0_PROTECTED_PAGING;
    system.cr3 = PAGE_TABLES;
    system.cr4 = CR4_PAE;
    system.efer = EFER_LONG_MODE;
    CHECKED(ioctl(vcpu, KVM_SET_SREGS, &system));
    CHECKED(ioctl(vcpu, KVM_SET_REGS, &registers));
}

void machine_create(const char *abi, struct vcpu vcpus[VCPU_COUNT])
{
    struct kvm_xen_hvm_config xen = {.flags = KVM_XEN_HVM_CONFIG_INTERCEPT_HCALL,
                                     .msr = XEN_MSR_HYPERCALL_PAGE};
    int kvm = CHECKED(open("/dev/kvm", O_RDWR | O_CLOEXEC));
    int vm = CHECKED(ioctl(kvm, KVM_CREATE_VM, 0));
    char *memory = create_memory(vm);

    if (streq(abi, "xen"))
        CHECKED(ioctl(vm, KVM_XEN_HVM_CONFIG, &xen));
    for (int id = 0; id < VCPU_COUNT; id++) {
        struct vcpu *vcpu = &vcpus[id];

        vcpu->fd = CHECKED(ioctl(vm, KVM_CREATE_VCPU, id));
        vcpu->run = map(CHECKED(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0)), MAP_SHARED, vcpu->fd);
        vcpu->actions = (struct action *)(memory + ACTIONS(id));
        set_cpuid(kvm, vcpu->fd, streq(abi, "hyperv"));
        if (streq(abi, "hyperv"))
            enable_hyperv(vcpu->fd);
        enter_long_mode(vcpu->fd, ACTIONS(id));
    }
}

void vcpu_run_until_halt(const struct vcpu *vcpu)
{
    for (;;) {
        if (ioctl(vcpu->fd, KVM_RUN, 0) < 0 && errno != EINTR)
            err(1, "KVM_RUN");

        uint32_t reason = vcpu->run->exit_reason;
        if (reason == KVM_EXIT_HLT)
            return;
        if (reason != KVM_EXIT_INTR && reason != KVM_EXIT_XEN && reason != KVM_EXIT_HYPERV)
            errx(1, "the guest stopped with exit reason %u", reason);
    }
}
