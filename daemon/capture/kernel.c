#include "capture/kernel.h"

#include "loading.h"

#include <bpf/btf.h>
#include <errno.h>

#define TRACEPOINT_TYPE "btf_trace_"

/* In one pass: each search by name would walk all of the kernel's types again. */
static void survey(struct kernel *kernel)
{
    for (uint32_t id = 1, count = btf__type_cnt(kernel->btf); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(kernel->btf, id);
        const char *name = btf__name_by_offset(kernel->btf, type->name_off);

        if (btf_is_typedef(type) && starts_with(name, TRACEPOINT_TYPE) &&
            kernel->tracepoint_count < MAX_TRACEPOINTS) {
            kernel->tracepoints[kernel->tracepoint_count].name = name + strlen(TRACEPOINT_TYPE);
            kernel->tracepoints[kernel->tracepoint_count++].type = id;
        }
        if (btf_is_struct(type) && streq(name, WORDS_TYPE))
            kernel->words_type = id;
        if (btf_is_func(type) && streq(name, "bpf_iter_task"))
            kernel->task_iterator_type = id;
        kernel->faults_lock_one_mapping |= btf_is_func(type) && streq(name, "lock_vma_under_rcu");
        kernel->madvise_locks_one_mapping |= btf_is_enum(type) && streq(name, "madvise_lock_mode");
#ifdef __x86_64__ /* It turns a load from a user address into 0. Elsewhere that faults, and may take a lock. \
                   */
        if (btf_is_func(type) && streq(name, "bpf_rdonly_cast"))
            kernel->cast_function = id;
#endif
        kernel->allocates_anywhere |= btf_is_func(type) && strstr(name, "kmalloc_nolock");
    }
}

int kernel_new(struct kernel **out, struct error *error)
{
    AUTO(kernel_free) struct kernel *kernel = calloc(1, sizeof(*kernel));

    if (!kernel)
        return error_set(error, -ENOMEM, "out of memory");
    kernel->btf = btf__load_vmlinux_btf();
    if (!kernel->btf)
        return error_set(error, -ENOENT,
                         "cannot read this kernel's BTF; use one built with CONFIG_DEBUG_INFO_BTF");
    survey(kernel);
    *out = TAKE(kernel);
    return 0;
}

void kernel_free(struct kernel *kernel)
{
    if (kernel)
        btf__free(kernel->btf);
    free(kernel);
}

uint32_t kernel_tracepoint(const struct kernel *kernel, const char *name)
{
    for (size_t i = 0; i < kernel->tracepoint_count; i++)
        if (streq(kernel->tracepoints[i].name, name))
            return kernel->tracepoints[i].type;
    return 0;
}
