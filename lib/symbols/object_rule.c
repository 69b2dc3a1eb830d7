/* Finds an instruction's unwind rule, trying the cheapest and surest source first. */
#include "object_parts.h"

static bool is_one_of(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (streq(name, *names))
            return true;
    return false;
}

static struct unwind_rule go_rule(struct machine_code *code, uint64_t ip, const struct go_frame *frame,
                                  bool is_return)
{
    const struct architecture *architecture = architecture_of(code->image);
    /* mcall abandons the goroutine, and starts afresh at the top of the thread's own stack. */
    static const char *const first[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", NULL};
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", NULL};

    if (is_one_of(frame->function, first) || (is_return && streq(frame->function, "runtime.mcall")) ||
        starts_with(frame->function, "_rt0_"))
        return (struct unwind_rule){.step = UNWIND_OUTERMOST};
    /* A call from C back into Go fakes a frame on the goroutine's stack, as if called from where that
     * stopped. */
    if (architecture->go_switch_rule && is_return && streq(frame->function, "runtime.cgocallback"))
        return architecture->go_rule(frame, true);
    if (frame->switches_stack)
        return architecture->go_switch_rule ? architecture->go_switch_rule(code, ip, frame)
                                            : (struct unwind_rule){.step = UNWIND_STOP};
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

static bool flow_rule(struct object_file *file, uint64_t ip, bool is_return, struct unwind_rule *out)
{
    const struct architecture *architecture = architecture_of(file->image);

    /* This reads megabytes, and a pointer to a function on the stack may be asked about as a return address.
     */
    if (!architecture->flow_rule || (is_return && !architecture->follows_call(&file->code, ip)))
        return false;
    const struct elf_symbol *symbol = elf_symbols_find(object_symbols(file), ip - is_return, NULL);

    /* These are entered by a jump, with a frame already there. V8's all keep the frame pointer. */
    if (symbol && (strstr(symbol->name, ".cold") || starts_with(symbol->name, "Builtins_")))
        return false;
    return architecture->flow_rule(&file->code, ip, is_return,
                                   symbol && !symbol->is_unsized ? symbol->start : 0, out);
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
        *out = go_rule(&file->code, ip, &go_frame, is_return);
        return;
    }
    if ((!is_return && architecture->plt_rule(&file->code, ip, out)) ||
        take_frame(architecture, object_debug_frame(file, address), ip, out) ||
        architecture->traced_rule(&file->code, ip, is_return, out))
        return;
    if (machine_is_entry_code(&file->code, address))
        out->step = UNWIND_OUTERMOST;
    else if (!flow_rule(file, ip, is_return, out))
        out->step = UNWIND_NO_DATA;
}
