/* Finds an instruction's unwind rule, trying the cheapest and surest source first. */
#include "object_parts.h"

static bool is_one_of(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (streq(name, *names))
            return true;
    return false;
}

static struct unwind_rule go_rule(const struct architecture *architecture, const struct go_frame *frame,
                                  bool is_return)
{
    /* mcall abandons the goroutine, and starts afresh at the top of the thread's own stack. */
    static const char *const first[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", NULL};
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", NULL};

    if (is_one_of(frame->function, first) || (is_return && streq(frame->function, "runtime.mcall")) ||
        starts_with(frame->function, "_rt0_"))
        return (struct unwind_rule){.step = UNWIND_OUTERMOST};
    if (frame->switches_stack)
        return (struct unwind_rule){.step = UNWIND_STOP};
    return architecture->go_rule(frame, is_one_of(frame->function, injected));
}

static bool take_frame(const struct architecture *architecture, Dwarf_Frame *frame, uint64_t ip,
                       struct unwind_rule *out)
{
    if (!frame)
        return false;
    *out = dwarf_rule(architecture, frame, ip);
    free(frame);
    return true;
}

void object_file_rule(struct object_file *file, uint64_t offset, bool is_return, struct unwind_rule *out)
{
    const struct architecture *architecture = architecture_of(file->image);
    struct go_frame go_frame;
    uint64_t address;

    *out = (struct unwind_rule){.step = UNWIND_STOP};
    if (!architecture || !object_code_address(file, offset, is_return, &address))
        return;
    uint64_t ip = address + is_return;

    /* Where arm64's trampoline has unwind data, that leaves the interrupted frame out. */
    if (architecture->sigreturn_rule(&file->code, ip, out) ||
        take_frame(architecture, object_eh_frame(file, address), ip, out))
        return;
    if (go_table_frame(object_go_table(file), address, &go_frame)) {
        *out = go_rule(architecture, &go_frame, is_return);
        return;
    }
    if ((!is_return && architecture->plt_rule(&file->code, ip, out)) ||
        take_frame(architecture, object_debug_frame(file, address), ip, out) ||
        architecture->traced_rule(&file->code, ip, is_return, out))
        return;
    out->step = machine_is_entry_code(&file->code, address) ? UNWIND_OUTERMOST : UNWIND_NO_DATA;
}
