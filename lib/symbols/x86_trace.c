/*
 * Finds the unwind rule of code that has none by following it to its return. Every library has such code
 * (_init, _fini and the C runtime's constructors), and it takes the library's first fault.
 */
#include "trace.h"
#include "x86.h"

#define MAX_STEPS 512

enum holding {
    HOLDS_FIRST, /* what it held where the trace began */
    HOLDS_OTHER,
    HOLDS_SLOT,    /* what the stack held at `offset` where the trace began */
    HOLDS_ADDRESS, /* the stack address `offset` */
};

struct kept {
    enum holding holds;
    int32_t offset;
    bool is_pushed; /* its first value is at `pushed_at` */
    int32_t pushed_at;
};

/* Stack addresses count from the stack pointer where the trace began. */
struct path {
    uint64_t ip;
    int32_t sp;
    bool has_called;
    int32_t call_sp;
    struct kept kept[X86_KEPT_COUNT];
};

static struct kept *kept_of(struct path *path, unsigned name)
{
    int kept = x86_kept_register(name);

    return kept < 0 ? NULL : &path->kept[kept];
}

static enum outcome move_sp(struct path *path, int64_t by)
{
    if (by < -MAX_FRAME || by > MAX_FRAME || llabs(path->sp + by) > MAX_FRAME)
        return LOST;
    path->sp += (int32_t)by;
    return GOES_ON;
}

static enum outcome push(struct path *path, struct kept *kept)
{
    if (kept && kept->holds == HOLDS_FIRST && !kept->is_pushed) {
        kept->is_pushed = true;
        kept->pushed_at = path->sp - X86_WORD;
    }
    return move_sp(path, -X86_WORD);
}

static enum outcome pop(struct path *path, struct kept *kept)
{
    if (kept && kept->is_pushed && kept->pushed_at == path->sp) {
        *kept = (struct kept){.holds = HOLDS_FIRST};
    } else if (kept) {
        kept->holds = path->sp >= 0 ? HOLDS_SLOT : HOLDS_OTHER;
        kept->offset = path->sp;
    }
    return move_sp(path, X86_WORD);
}

static enum outcome leave(struct path *path)
{
    struct kept *fp = &path->kept[X86_KEPT_FP];

    if (fp->holds != HOLDS_ADDRESS)
        return LOST;
    path->sp = fp->offset;
    return pop(path, fp);
}

static enum outcome note_call(struct path *path)
{
    if (path->has_called && (path->sp - path->call_sp) % X86_CALL_ALIGNMENT != 0)
        return LOST;
    path->has_called = true;
    path->call_sp = path->sp;
    return GOES_ON;
}

static enum outcome note_writes(struct machine_code *code, struct path *path, const cs_insn *instruction)
{
    uint8_t read_count, written_count;
    cs_regs read, written;

    if (cs_regs_access(code->decoder, instruction, read, &read_count, written, &written_count) != CS_ERR_OK)
        return LOST;
    for (unsigned i = 0; i < written_count; i++) {
        struct kept *kept = kept_of(path, written[i]);

        if (written[i] == X86_REG_RSP || written[i] == X86_REG_ESP || written[i] == X86_REG_SP)
            return LOST;
        if (kept)
            kept->holds = HOLDS_OTHER;
    }
    return GOES_ON;
}

static enum outcome compute(struct machine_code *code, struct path *path, const cs_insn *instruction)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    unsigned id = instruction->id, target = x86_register_operand(instruction, 0);

    if ((id == X86_INS_ADD || id == X86_INS_SUB) && target == X86_REG_RSP && source->type == X86_OP_IMM)
        return move_sp(path, id == X86_INS_ADD ? source->imm : -(int64_t)(int32_t)source->imm);
    if (id == X86_INS_MOV && target == X86_REG_RBP && x86_register_operand(instruction, 1) == X86_REG_RSP) {
        path->kept[X86_KEPT_FP].holds = HOLDS_ADDRESS;
        path->kept[X86_KEPT_FP].offset = path->sp;
        return GOES_ON;
    }
    return note_writes(code, path, instruction);
}

/* A call may never return, and what follows it is then unrelated. Only a plain epilogue is believed. */
static bool may_follow_call(struct machine_code *code, const cs_insn *instruction)
{
    unsigned id = instruction->id;

    return id != X86_INS_NOP && id != X86_INS_PUSH && id != X86_INS_SUB && id != X86_INS_ENDBR64 &&
           !cs_insn_group(code->decoder, instruction, CS_GRP_JUMP);
}

/* `target` is set for a conditional branch. */
static enum outcome step(struct machine_code *code, struct path *path, uint64_t *target)
{
    const cs_insn *instruction = machine_decode(code, path->ip);

    if (!instruction || (path->has_called && !may_follow_call(code, instruction)))
        return LOST;
    const cs_x86_op *operand = &instruction->detail->x86.operands[0];

    path->ip += instruction->size;
    switch (instruction->id) {
    case X86_INS_RET:
        return RETURNS;
    case X86_INS_PUSH:
        return push(path, kept_of(path, x86_register_operand(instruction, 0)));
    case X86_INS_POP:
        return x86_register_operand(instruction, 0) == X86_REG_RSP
                   ? LOST
                   : pop(path, kept_of(path, x86_register_operand(instruction, 0)));
    case X86_INS_LEAVE:
        return leave(path);
    case X86_INS_CALL:
        return note_call(path);
    case X86_INS_JMP:
        path->ip = (uint64_t)operand->imm;
        return operand->type == X86_OP_IMM ? GOES_ON : LOST;
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
    case X86_INS_SYSCALL:
    case X86_INS_ENTER:
        return LOST;
    default:
        *target = (uint64_t)operand->imm;
        return cs_insn_group(code->decoder, instruction, CS_GRP_JUMP) ? BRANCHES
                                                                      : compute(code, path, instruction);
    }
}

/* Running on past a call that never returns reaches the next function's return, but misaligned. */
static bool is_true_return(const struct path *path)
{
    return path->sp >= 0 && path->sp % X86_WORD == 0 &&
           (!path->has_called || (path->sp + X86_WORD - path->call_sp) % X86_CALL_ALIGNMENT == 0);
}

static struct unwind_rule rule_of(const struct path *path)
{
    struct unwind_rule rule = x86_plain_rule(path->sp);

    for (unsigned i = 0; i < X86_KEPT_COUNT; i++) {
        const struct kept *kept = &path->kept[i];

        if (kept->holds == HOLDS_SLOT)
            rule.registers[x86_kept_registers[i]] =
                (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, kept->offset - path->sp - X86_WORD};
        else if (kept->holds != HOLDS_FIRST)
            rule.registers[x86_kept_registers[i]] = (struct unwind_value){.how = UNWIND_UNKNOWN};
    }
    return rule;
}

bool x86_traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out)
{
    struct path paths[MAX_BRANCHES + 1] = {{.ip = ip, .has_called = is_return}};
    uint64_t branches[MAX_BRANCHES];
    size_t path_count = 1, branch_count = 0;

    for (unsigned steps = 0; steps < MAX_STEPS && path_count > 0; steps++) {
        struct path *path = &paths[path_count - 1];
        uint64_t target = 0;
        enum outcome outcome = step(code, path, &target);

        if (outcome == RETURNS && is_true_return(path)) {
            *out = rule_of(path);
            return true;
        }
        if (outcome == BRANCHES && is_new_branch(branches, &branch_count, path->ip)) {
            paths[path_count++] = *path;
            path->ip = target;
        } else if (outcome != GOES_ON) {
            path_count--;
        }
    }
    return false;
}
