#include "live/unwind.h"

#include "records.h"

#define FRAME_RECORD_SIZE 16

_Static_assert(RECORD_REGISTER_COUNT == UNWIND_CFA && RECORD_GOROUTINE_SP == UNWIND_GOROUTINE_SP,
               "a record has the registers that rules use");

static const struct unwind_rule frame_pointer_rule = {
    .step = UNWIND_CALL,
    .cfa = {UNWIND_VALUE, UNWIND_FP, FRAME_RECORD_SIZE},
    .return_address = {UNWIND_LOAD, UNWIND_CFA, -8},
    .registers = {[UNWIND_SP] = {UNWIND_VALUE, UNWIND_CFA, 0}, [UNWIND_FP] = {UNWIND_LOAD, UNWIND_CFA, -16}},
};

#ifdef __aarch64__
const struct unwind_rule *unwind_rule_at_entry(void)
{
    static const struct unwind_rule rule = ARM64_RULE_AT_ENTRY;

    return &rule;
}

/* The signature's width follows the kernel's address size. Without the feature, xpaclri does nothing. */
static struct unwind_machine this_machine(void)
{
    const uint64_t user_bits = ~(UINT64_C(1) << 55);
    register uint64_t stripped __asm__("x30") = user_bits;

    __asm__("hint #7" : "+r"(stripped));
    return (struct unwind_machine){.signature_bits = user_bits ^ stripped, .records_float = true};
}
#else
const struct unwind_rule *unwind_rule_at_entry(void)
{
    static const struct unwind_rule rule = X86_RULE_AT_ENTRY;

    return &rule;
}

static struct unwind_machine this_machine(void)
{
    return (struct unwind_machine){0};
}
#endif

void unwinder_start(struct unwinder *unwinder, uint64_t ip, const uint64_t *registers, stack_reader *read,
                    void *context)
{
    *unwinder = (struct unwinder){.machine = this_machine(), .read = read, .context = context, .ip = ip};
    for (int i = 0; i < RECORD_REGISTER_COUNT; i++)
        unwinder->registers[i] = (struct unwind_slot){SLOT_INITIAL, registers[i]};
}

static bool slot_value(struct unwinder *unwinder, struct unwind_slot slot, uint64_t *value)
{
    if (slot.state == SLOT_SAVED_AT)
        return unwinder->read(unwinder->context, slot.value, value);
    *value = slot.value;
    return slot.state != SLOT_UNKNOWN;
}

bool unwinder_register(struct unwinder *unwinder, unsigned number, uint64_t *value)
{
    if (number >= UNWIND_CFA)
        return false;
    if (unwinder->registers[number].state == SLOT_INITIAL)
        unwinder->initial_used |= 1U << number;
    return slot_value(unwinder, unwinder->registers[number], value);
}

static struct unwind_slot evaluate(struct unwinder *unwinder, struct unwind_value rule, const uint64_t *cfa)
{
    uint64_t base = cfa ? *cfa : 0;

    if ((rule.how != UNWIND_VALUE && rule.how != UNWIND_LOAD) ||
        !(rule.base == UNWIND_CFA ? cfa != NULL : unwinder_register(unwinder, rule.base, &base)))
        return (struct unwind_slot){SLOT_UNKNOWN, 0};
    return (struct unwind_slot){rule.how == UNWIND_LOAD ? SLOT_SAVED_AT : SLOT_VALUE, base + rule.offset};
}

/* With the stack pointer in doubt, a frame is found by its frame record, which the frame pointer points at.
 */
static struct unwind_value cfa_rule_of(const struct unwinder *unwinder, const struct unwind_rule *rule)
{
    struct unwind_value fp = rule->registers[UNWIND_FP], ip = rule->return_address;

    if (!unwinder->sp_is_least || rule->cfa.base != UNWIND_SP)
        return rule->cfa;
    if (rule->step != UNWIND_CALL || rule->cfa.how != UNWIND_VALUE || fp.how != UNWIND_LOAD ||
        fp.base != UNWIND_CFA || ip.how != UNWIND_LOAD || ip.base != UNWIND_CFA ||
        (int64_t)ip.offset - fp.offset != sizeof(uint64_t) || fp.offset == INT32_MIN)
        return (struct unwind_value){0};
    return (struct unwind_value){UNWIND_VALUE, UNWIND_FP, -fp.offset};
}

static bool find_cfa(struct unwinder *unwinder, const struct unwind_rule *rule, uint64_t *cfa)
{
    struct unwind_slot slot = evaluate(unwinder, cfa_rule_of(unwinder, rule), NULL);
    uint64_t index = 0;

    if (rule->cfa_scale && !unwinder_register(unwinder, rule->cfa_index, &index))
        return false;
    slot.value += index * rule->cfa_scale;
    if (!slot_value(unwinder, slot, cfa))
        return false;
    *cfa += rule->cfa_addend;
    return true;
}

bool unwinder_step(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    struct unwind_slot callers[UNWIND_REGISTER_COUNT];
    uint64_t sp = 0, cfa = 0, ip = 0;

    if (rule->step == UNWIND_NO_DATA)
        rule = &frame_pointer_rule;
    if ((rule->step != UNWIND_CALL && rule->step != UNWIND_SIGNAL && rule->step != UNWIND_SWITCH) ||
        !unwinder_register(unwinder, UNWIND_SP, &sp) || !find_cfa(unwinder, rule, &cfa))
        return false;
    /* Only a signal or Go moves to another stack, and only an innermost frame can take no room on it. */
    if (rule->step == UNWIND_CALL && (cfa < sp || (cfa == sp && unwinder->is_return)))
        return false;
    if (!slot_value(unwinder, evaluate(unwinder, rule->return_address, &cfa), &ip) || ip == 0)
        return false;

    for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
        callers[i] = rule->registers[i].how == UNWIND_SAME ? unwinder->registers[i]
                                                           : evaluate(unwinder, rule->registers[i], &cfa);
    memcpy(unwinder->registers, callers, sizeof(callers));
    if (rule->cfa.base == UNWIND_GOROUTINE_SP) /* A second switch would lead to the same place again. */
        unwinder->registers[UNWIND_GOROUTINE_SP].state = SLOT_UNKNOWN;
    unwinder->ip = ip & ~unwinder->machine.signature_bits;
    unwinder->sp_is_least = unwinder->machine.records_float && rule == &frame_pointer_rule;
    unwinder->is_return = rule->step != UNWIND_SIGNAL;
    return true;
}
