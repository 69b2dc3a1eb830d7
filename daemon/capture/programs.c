/*
 * Programs named timing_* and stacks_* belong to those capture levels. Calls are followed either by the
 * locks_* programs or by the calls_* ones. Of two twins, *_sampled and *_unsampled, one is loaded.
 */
#include "capture/programs.h"

#include "capture/fault_events.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#define TRACEPOINT_SECTION "tp_btf/"
#define TRACEPOINT_TYPE "btf_trace_"
#define MAX_TRACEPOINTS 8192

struct kernel {
    struct btf *btf;
    const char *tracepoints[MAX_TRACEPOINTS];
    size_t tracepoint_count;
    bool faults_lock_one_mapping;
    bool madvise_locks_one_mapping;
    bool casts_addresses;
    bool allocates_anywhere;
};

static void kernel_free(struct kernel *kernel)
{
    if (kernel)
        btf__free(kernel->btf);
    free(kernel);
}

DEFINE_AUTO(struct kernel *, kernel_free)

/* In one pass: each search by name would walk all of the kernel's types again. */
static void survey(struct kernel *kernel)
{
    for (uint32_t id = 1; id < btf__type_cnt(kernel->btf); id++) {
        const struct btf_type *type = btf__type_by_id(kernel->btf, id);
        const char *name = btf__name_by_offset(kernel->btf, type->name_off);

        if (btf_is_typedef(type) && starts_with(name, TRACEPOINT_TYPE) &&
            kernel->tracepoint_count < MAX_TRACEPOINTS)
            kernel->tracepoints[kernel->tracepoint_count++] = name + strlen(TRACEPOINT_TYPE);
        kernel->faults_lock_one_mapping |= btf_is_func(type) && strcmp(name, "lock_vma_under_rcu") == 0;
        kernel->madvise_locks_one_mapping |= btf_is_enum(type) && strcmp(name, "madvise_lock_mode") == 0;
        kernel->casts_addresses |= btf_is_func(type) && strcmp(name, "bpf_rdonly_cast") == 0;
        kernel->allocates_anywhere |= btf_is_func(type) && strstr(name, "kmalloc_nolock");
    }
}

static bool has_tracepoint(const struct kernel *kernel, const char *name)
{
    for (size_t i = 0; i < kernel->tracepoint_count; i++)
        if (strcmp(kernel->tracepoints[i], name) == 0)
            return true;
    return false;
}

/* Only x86 traces its TLB flushes, and not those that AMD's INVLPGB broadcasts. */
static bool traces_every_flush(const struct kernel *kernel)
{
#ifdef __x86_64__
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    bool broadcasts = __get_cpuid(0x80000008, &eax, &ebx, &ecx, &edx) && ebx & 1 << 3;
#else
    bool broadcasts = true;
#endif
    return !broadcasts && has_tracepoint(kernel, "tlb_flush");
}

/* x86 turns a load from a user address into 0. Elsewhere it is a fault, which may take the mapping lock. */
static bool can_read_directly(const struct kernel *kernel)
{
#ifdef __x86_64__
    bool checks_addresses = true;
#else
    bool checks_addresses = false;
#endif
    return checks_addresses && kernel->casts_addresses;
}

/* Where every fault takes the process's mapping lock, a hook on it costs more than it saves. */
static bool can_follow_locks(const struct kernel *kernel)
{
    return kernel->faults_lock_one_mapping && has_tracepoint(kernel, "mmap_lock_released") &&
           has_tracepoint(kernel, "vm_unmapped_area") &&
           (!kernel->madvise_locks_one_mapping || traces_every_flush(kernel));
}

/* The variable lets tests take a hook away. */
static bool is_wanted(const char *name, const struct kernel *kernel, const struct capture_settings *settings)
{
    const char *disabled = getenv("FAULTD_DISABLE_HOOK");
    const struct {
        const char *prefix;
        bool wanted;
    } rules[] = {
        {disabled && *disabled ? disabled : "-", false},
        {"preempt_", kernel->allocates_anywhere}, /* It runs under the scheduler's lock. */
        {"timing_", settings->timing},
        {"stacks_", settings->stacks},
        {"calls_enter", !settings->from_locks && settings->timing},
        {"calls_", !settings->from_locks},
        {"locks_flushed", settings->madvise_skips_lock && settings->timing},
        {"locks_", settings->from_locks},
        {"start_on_event", settings->from_event},
        {"start_on_tracepoint", !settings->from_event},
    };

    if (ends_with(name, settings->may_sample ? "_unsampled" : "_sampled"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        if (starts_with(name, rules[i].prefix))
            return rules[i].wanted;
    return true;
}

/* A kernel without the tracepoint of an optional program lacks what it would have reported. */
static int choose_each(struct bpf_object *object, const struct kernel *kernel,
                       const struct capture_settings *settings, struct error *error)
{
    struct bpf_program *program = NULL;

    bpf_object__for_each_program (program, object) {
        const char *name = bpf_program__name(program), *section = bpf_program__section_name(program);
        bool wanted = is_wanted(name, kernel, settings);
        bool available = !wanted || !starts_with(section, TRACEPOINT_SECTION) ||
                         has_tracepoint(kernel, section + strlen(TRACEPOINT_SECTION));

        if (!available && !starts_with(name, "timing_") && strcmp(name, "module_loaded") != 0)
            return error_set(error, -ENOTSUP, "this kernel has no hook %s; faultd needs Linux 6.1 or later",
                             section);
        bpf_program__set_autoload(program, wanted && available);
    }
    return 0;
}

int programs_choose(struct bpf_object *object, bool hook_calls, struct capture_settings *settings,
                    struct error *error)
{
    AUTO(kernel_free) struct kernel *kernel = calloc(1, sizeof(*kernel));

    if (!kernel)
        return error_set(error, -ENOMEM, "out of memory");
    kernel->btf = btf__load_vmlinux_btf();
    if (!kernel->btf)
        return error_set(error, -ENOENT,
                         "cannot read this kernel's BTF; use one built with CONFIG_DEBUG_INFO_BTF");
    survey(kernel);
    settings->from_locks = !hook_calls && can_follow_locks(kernel);
    settings->madvise_skips_lock = settings->from_locks && kernel->madvise_locks_one_mapping;
    settings->direct_reads = can_read_directly(kernel);
    /* Only x86 has the fault tracepoints. The variable lets the other way be tested there. */
    settings->from_event = getenv("FAULTD_NO_FAULT_TRACEPOINTS") ||
                           !has_tracepoint(kernel, "page_fault_user") ||
                           !has_tracepoint(kernel, "page_fault_kernel");

    int r = settings->from_event ? fault_events_probe() : 0;
    if (r < 0)
        return error_set(error, r,
                         "this kernel has no fault tracepoints, and refuses perf events (%s); run as root",
                         strerror(-r));
    return choose_each(object, kernel, settings, error);
}

/* Our own reads of user memory fault inside the start hook, so its skips say nothing. */
struct skipped_programs programs_skipped(const struct bpf_object *object)
{
    struct bpf_program *program = NULL;
    struct skipped_programs skipped = {0};

    bpf_object__for_each_program (program, object) {
        const char *name = bpf_program__name(program);
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);

        if (!bpf_program__autoload(program) || starts_with(name, "start_") ||
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) < 0)
            continue;
        if (starts_with(name, "calls_") || starts_with(name, "locks_"))
            skipped.calls += info.recursion_misses;
        else if (starts_with(name, "timing_"))
            skipped.waits += info.recursion_misses;
        else
            skipped.others += info.recursion_misses;
    }
    return skipped;
}
