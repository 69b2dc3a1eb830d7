/*
 * Programs named timing_* and stacks_* belong to those capture levels. Calls are followed either by the
 * locks_* programs or by the calls_* ones.
 */
#include "capture/programs.h"

#include "capture/fault_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Only x86 traces its TLB flushes, and not those that AMD's INVLPGB broadcasts. */
static bool traces_every_flush(const struct kernel *kernel)
{
#ifdef __x86_64__
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    bool broadcasts = __get_cpuid(0x80000008, &eax, &ebx, &ecx, &edx) && ebx & 1 << 3;
#else
    bool broadcasts = true;
#endif
    return !broadcasts && kernel_tracepoint(kernel, "tlb_flush");
}

/* Where every fault takes the process's mapping lock, a hook on it costs more than it saves. */
static bool can_follow_locks(const struct kernel *kernel)
{
    return kernel->faults_lock_one_mapping && kernel_tracepoint(kernel, "mmap_lock_released") &&
           kernel_tracepoint(kernel, "vm_unmapped_area") &&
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
                         kernel_tracepoint(kernel, section + strlen(TRACEPOINT_SECTION));

        if (!available && !starts_with(name, "timing_") && strcmp(name, "module_loaded") != 0)
            return error_set(error, -ENOTSUP, "this kernel has no hook %s; faultd needs Linux 6.1 or later",
                             section);
        bpf_program__set_autoload(program, wanted && available);
    }
    return 0;
}

int programs_choose(struct bpf_object *object, const struct kernel *kernel, bool hook_calls,
                    struct capture_settings *settings, struct error *error)
{
    settings->from_locks = !hook_calls && can_follow_locks(kernel);
    settings->madvise_skips_lock = settings->from_locks && kernel->madvise_locks_one_mapping;
    /* Only x86 has the fault tracepoints. The variable lets the other way be tested there. */
    settings->from_event = getenv("FAULTD_NO_FAULT_TRACEPOINTS") ||
                           !kernel_tracepoint(kernel, "page_fault_user") ||
                           !kernel_tracepoint(kernel, "page_fault_kernel");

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
