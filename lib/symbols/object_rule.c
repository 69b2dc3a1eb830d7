/* Finds an instruction's unwind rule, trying the cheapest and surest source first. */
#include "object_parts.h"

static bool is_one_of(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (streq(name, *names))
            return true;
    return false;
}

static struct unwind_rule go_rule(const struct go_frame *frame, bool is_return)
{
    /* mcall abandons the goroutine, and starts afresh at the top of the thread's own stack. */
    static const char *const first[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", NULL};
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", NULL};
    struct unwind_rule rule = x86_plain_rule(frame->size);

    if (is_one_of(frame->function, first) || (is_return && streq(frame->function, "runtime.mcall")) ||
        starts_with(frame->function, "_rt0_"))
        return (struct unwind_rule){.step = UNWIND_OUTERMOST};
    if (frame->switches_stack)
        return (struct unwind_rule){.step = UNWIND_STOP};
    if (is_one_of(frame->function, injected))
        rule.step = UNWIND_SIGNAL;
    /* The table does not say whether registers were saved yet, and no Go caller needs them. */
    rule.registers[UNWIND_BX].how = UNWIND_UNKNOWN;
    if (frame->size > 0)
        rule.registers[UNWIND_FP].how = UNWIND_UNKNOWN;
    return rule;
}

static bool take_frame(Dwarf_Frame *frame, uint64_t ip, struct unwind_rule *out)
{
    if (!frame)
        return false;
    *out = x86_dwarf_rule(frame, ip);
    free(frame);
    return true;
}

void object_file_rule(struct object_file *file, uint64_t offset, bool is_return, struct unwind_rule *out)
{
    struct go_frame go_frame;
    uint64_t address;

    *out = (struct unwind_rule){.step = UNWIND_STOP};
    if (!x86_can_unwind(file->image) || !object_code_address(file, offset, is_return, &address))
        return;
    uint64_t ip = address + is_return;

    if (take_frame(object_eh_frame(file, address), ip, out) || x86_sigreturn_rule(&file->code, ip, out))
        return;
    if (go_table_frame(object_go_table(file), address, &go_frame)) {
        *out = go_rule(&go_frame, is_return);
        return;
    }
    if ((!is_return && x86_plt_rule(&file->code, ip, out)) ||
        take_frame(object_debug_frame(file, address), ip, out) ||
        x86_traced_rule(&file->code, ip, is_return, out))
        return;
    out->step = x86_is_entry_code(&file->code, address) ? UNWIND_OUTERMOST : UNWIND_NO_DATA;
}
