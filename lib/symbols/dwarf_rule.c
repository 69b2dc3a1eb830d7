/* Reduces DWARF's call frame rules to sums of one register, by evaluating them symbolically. */
#include "machine.h"

#include <dwarf.h>

#define MAX_TERMS 8
#define CONSTANT (-1)

/* base + index * scale + addend, or if loaded, *(base + index * scale + offset) + addend. */
struct term {
    int base; /* enum unwind_register, or CONSTANT */
    int index;
    uint64_t scale; /* 0: there is no index */
    bool is_loaded;
    uint64_t offset;
    uint64_t addend;
};

struct machine {
    const struct architecture *architecture;
    uint64_t ip;
    struct term terms[MAX_TERMS];
    size_t count;
    bool is_value; /* the result is the value itself, not where it is stored */
};

static bool push(struct machine *machine, int base, uint64_t addend)
{
    if (machine->count == MAX_TERMS)
        return false;
    machine->terms[machine->count++] = (struct term){.base = base, .addend = addend};
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t addend)
{
    /* PLT rules test the low bits of the instruction pointer, which loading does not change. */
    if (number == (uint64_t)machine->architecture->dwarf_ip)
        return push(machine, CONSTANT, machine->ip + addend);
    for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
        if ((uint64_t)machine->architecture->dwarf_registers[i] == number)
            return push(machine, i, addend);
    return false;
}

static bool load(struct machine *machine)
{
    if (machine->count == 0)
        return false;
    struct term *top = &machine->terms[machine->count - 1];

    if (top->is_loaded || top->base == CONSTANT)
        return false;
    *top = (struct term){top->base, top->index, top->scale, .is_loaded = true, .offset = top->addend};
    return true;
}

/* OpenSSL's big-number code finds its frame at a distance that a register holds. */
static bool scale_register(struct term *term, uint64_t factor)
{
    if (term->is_loaded || term->scale || term->base == UNWIND_CFA || !factor || factor > UINT8_MAX)
        return false;
    *term = (struct term){CONSTANT, term->base, factor, .addend = term->addend * factor};
    return true;
}

static bool add_index(struct term *term, struct term index)
{
    if (term->is_loaded || term->scale || (index.base != CONSTANT && !scale_register(&index, 1)))
        return false;
    term->index = index.index;
    term->scale = index.scale;
    term->addend += index.addend;
    return true;
}

static bool combine(struct machine *machine, unsigned operation)
{
    if (machine->count < 2)
        return false;
    struct term right = machine->terms[--machine->count], *left = &machine->terms[machine->count - 1];

    if (right.base != CONSTANT || right.scale)
        return operation == DW_OP_plus && add_index(left, right);
    if (operation == DW_OP_mul)
        return left->base != CONSTANT && scale_register(left, right.addend);
    if (operation == DW_OP_plus || operation == DW_OP_minus)
        left->addend += operation == DW_OP_plus ? right.addend : 0 - right.addend;
    else if (left->base != CONSTANT || left->scale)
        return false;
    else if (operation == DW_OP_and)
        left->addend &= right.addend;
    else if (operation == DW_OP_ge)
        left->addend = (int64_t)left->addend >= (int64_t)right.addend;
    else
        left->addend = right.addend < 64 ? left->addend << right.addend : 0;
    return true;
}

static bool execute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, CONSTANT, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, CONSTANT, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        machine->is_value = true;
        return push_register(machine, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(machine, UNWIND_CFA, 0);
    case DW_OP_plus_uconst:
        return push(machine, CONSTANT, op->number) && combine(machine, DW_OP_plus);
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_mul:
    case DW_OP_and:
    case DW_OP_ge:
    case DW_OP_shl:
        return combine(machine, op->atom);
    case DW_OP_deref:
        return load(machine);
    case DW_OP_stack_value:
        machine->is_value = true;
        return true;
    default:
        return false;
    }
}

static bool fits(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* Only the CFA may have an index, or an addend after its load. For the CFA, `cfa_of` receives those. */
static struct unwind_value evaluate(struct machine machine, const Dwarf_Op *ops, size_t count,
                                    struct unwind_rule *cfa_of)
{
    const struct unwind_value unknown = {0};

    for (size_t i = 0; i < count; i++)
        if (!execute(&machine, &ops[i]))
            return unknown;
    if (machine.count == 0 || (!machine.is_value && !load(&machine)))
        return unknown;
    struct term result = machine.terms[machine.count - 1];

    if (result.base == CONSTANT || !fits(result.offset) || !fits(result.addend))
        return unknown;
    if (!cfa_of && (result.scale || (result.is_loaded && result.addend)))
        return unknown;
    if (cfa_of) {
        cfa_of->cfa_index = (uint8_t)result.index;
        cfa_of->cfa_scale = (uint8_t)result.scale;
        cfa_of->cfa_addend = result.is_loaded ? (int32_t)result.addend : 0;
    }
    if (!result.is_loaded)
        return (struct unwind_value){UNWIND_VALUE, (uint16_t)result.base, (int32_t)result.addend};
    return (struct unwind_value){UNWIND_LOAD, (uint16_t)result.base, (int32_t)result.offset};
}

struct unwind_rule dwarf_rule(const struct architecture *architecture, Dwarf_Frame *frame, uint64_t ip)
{
    const struct unwind_rule stop = {.step = UNWIND_STOP};
    struct unwind_rule rule = architecture->at_entry;
    struct machine machine = {.architecture = architecture, .ip = ip};
    bool is_signal = false;
    Dwarf_Op memory[3], *ops;
    size_t count;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

    if (dwarf_frame_register(frame, return_column, memory, &ops, &count) != 0)
        return stop;
    /* libdw gives ops for "undefined", and NULL for "same value". Only the usual column is ever marked. */
    if (count == 0 && ops && return_column == architecture->dwarf_return)
        return (struct unwind_rule){.step = UNWIND_OUTERMOST};
    if (count == 0) {
        memory[0] = (Dwarf_Op){.atom = DW_OP_regx, .number = return_column};
        ops = memory;
        count = architecture->has_link_register;
    }
    rule.step = is_signal ? UNWIND_SIGNAL : UNWIND_CALL;
    rule.return_address = evaluate(machine, ops, count, NULL);
    /* Registers without a rule keep the ABI's defaults, and not libdw's, which take rax for rbx. */
    for (unsigned i = 0; i < UNWIND_REGISTER_COUNT; i++)
        if (dwarf_frame_register(frame, architecture->dwarf_registers[i], memory, &ops, &count) == 0 &&
            count > 0)
            rule.registers[i] = evaluate(machine, ops, count, NULL);
    if (architecture->has_link_register && !is_signal) /* The call overwrote the caller's own. */
        rule.registers[UNWIND_LR] = (struct unwind_value){0};
    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return stop;
    machine.is_value = true;
    rule.cfa = evaluate(machine, ops, count, &rule);
    if (rule.cfa.how == UNWIND_UNKNOWN || rule.cfa.base == UNWIND_CFA ||
        rule.return_address.how == UNWIND_UNKNOWN || rule.registers[UNWIND_SP].how == UNWIND_UNKNOWN)
        return stop;
    return rule;
}
