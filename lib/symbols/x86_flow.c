/*
 * Finds the unwind rule of code that has none by following its function from the start. This covers what
 * x86_trace.c cannot: long functions and those that never return. musl's C library has no unwind data at all.
 */
#include "base/table.h"
#include "x86.h"

#define MAX_INSTRUCTIONS 20000
#define MAX_FUNCTION_SIZE (64 << 10)
#define MAX_FRAME (1 << 24)
#define MAX_ENTRIES_TRIED 4
#define MAX_FUNCTIONS_SKIPPED 32
#define MAX_TABLES 32
#define MAX_CASES 1024
#define UNKNOWN (-1)

/* What holds before an instruction. A depth counts the bytes below the return address. */
struct state {
    uint64_t ip;
    int32_t sp_depth;
    int32_t fp_depth;                    /* UNKNOWN unless rbp is the frame pointer */
    int32_t saved_depth[X86_KEPT_COUNT]; /* 0: not saved; UNKNOWN: overwritten without being saved */
    int32_t call_depth;                  /* at the last call on the way here, or UNKNOWN */
};

enum verdict {
    GOES_ON,
    ENDS,
    IMPOSSIBLE, /* no compiled function does this, so the way here was wrong */
};

struct flow {
    struct machine_code *code;
    uint64_t goal;
    uint64_t entry;
    bool is_guess;               /* nothing is known to call `entry` */
    uint64_t end;                /* of the instructions seen near `entry` */
    unsigned budget;             /* of instructions */
    struct table *seen;          /* addresses */
    struct buffer ahead;         /* states that a branch leads to */
    struct buffer doubtful;      /* states after a call, which may not return, and from what may be a table */
    uint64_t tables[MAX_TABLES]; /* addresses that may be a switch's table */
    size_t table_count;
    bool has_returned;
    bool has_overpopped; /* more was taken off the stack than was put on */
    bool is_reached;
    struct state at_goal;
};

static void postpone(struct buffer *list, struct state state, uint64_t ip)
{
    state.ip = ip;
    (void)buffer_append(list, &state, sizeof(state));
}

static bool is_near(const struct flow *flow, uint64_t address)
{
    return address - flow->entry < MAX_FUNCTION_SIZE && x86_entry_before(flow->code, address) <= flow->entry;
}

static bool is_tail_call(const struct flow *flow, const struct state *state, uint64_t target)
{
    return state->sp_depth == 0 && x86_entry_before(flow->code, target) == target;
}

static enum verdict set_sp(struct state *state, int32_t from, int64_t deeper)
{
    if (from == UNKNOWN || deeper > MAX_FRAME || deeper < -MAX_FRAME) {
        state->sp_depth = UNKNOWN;
        return state->fp_depth == UNKNOWN ? ENDS : GOES_ON;
    }
    state->sp_depth = (int32_t)(from + deeper);
    return state->sp_depth < 0 || state->sp_depth > MAX_FRAME ? IMPOSSIBLE : GOES_ON;
}

static void overwrite(struct state *state, int kept)
{
    if (kept >= 0 && !state->saved_depth[kept])
        state->saved_depth[kept] = UNKNOWN;
    if (kept == X86_KEPT_FP)
        state->fp_depth = UNKNOWN;
}

static enum verdict push(struct state *state, int kept)
{
    if (kept >= 0 && !state->saved_depth[kept] && state->sp_depth != UNKNOWN)
        state->saved_depth[kept] = state->sp_depth + X86_WORD;
    return set_sp(state, state->sp_depth, X86_WORD);
}

static enum verdict pop(struct state *state, int kept)
{
    overwrite(state, kept);
    if (kept >= 0 && state->saved_depth[kept] == state->sp_depth && state->sp_depth > 0)
        state->saved_depth[kept] = 0;
    return set_sp(state, state->sp_depth, -X86_WORD);
}

static enum verdict write_sp(struct state *state, const cs_insn *instruction)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    unsigned id = instruction->id;

    if ((id == X86_INS_ADD || id == X86_INS_SUB) && source->type == X86_OP_IMM)
        return set_sp(state, state->sp_depth, (int64_t)(int32_t)source->imm * (id == X86_INS_SUB ? 1 : -1));
    if (id == X86_INS_MOV && x86_register_operand(instruction, 1) == X86_REG_RBP)
        return set_sp(state, state->fp_depth, 0);
    if (id == X86_INS_LEA && source->mem.base == X86_REG_RBP && source->mem.index == X86_REG_INVALID)
        return set_sp(state, state->fp_depth, -source->mem.disp);
    return set_sp(state, UNKNOWN, 0);
}

static enum verdict compute(struct flow *flow, struct state *state, const cs_insn *instruction)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    uint8_t read_count, written_count;
    cs_regs read, written;

    if (cs_regs_access(flow->code->decoder, instruction, read, &read_count, written, &written_count) !=
        CS_ERR_OK)
        return ENDS;
    for (unsigned i = 0; i < written_count; i++) {
        if (written[i] == X86_REG_RSP || written[i] == X86_REG_ESP)
            return write_sp(state, instruction);
        overwrite(state, x86_kept_register(written[i]));
    }
    /* A function without a frame pointer may point rbp at its locals too. */
    if (instruction->id == X86_INS_MOV && x86_register_operand(instruction, 0) == X86_REG_RBP &&
        x86_register_operand(instruction, 1) == X86_REG_RSP &&
        state->sp_depth == state->saved_depth[X86_KEPT_FP])
        state->fp_depth = state->sp_depth;
    if (instruction->id == X86_INS_LEA && source->mem.base == X86_REG_RIP && flow->table_count < MAX_TABLES)
        flow->tables[flow->table_count++] = state->ip + (uint64_t)source->mem.disp;
    return GOES_ON;
}

/* A table holds addresses, or 32-bit distances from its own start. It ends where they lead elsewhere. */
static void follow_table(struct flow *flow, const struct state *state, uint64_t table, size_t entry_size)
{
    size_t size;
    const uint8_t *bytes = elf_image_at(flow->code->image, table, &size);

    for (size_t i = 0; i < MIN(size / entry_size, MAX_CASES); i++) {
        uint64_t target = 0;

        for (size_t other = 0; i > 0 && other < flow->table_count; other++)
            if (flow->tables[other] == table + i * entry_size)
                return;
        memcpy(&target, bytes + i * entry_size, entry_size);
        if (entry_size == sizeof(int32_t))
            target = table + (uint64_t)(int32_t)target;
        if (!is_near(flow, target))
            return;
        postpone(&flow->doubtful, *state, target);
    }
}

static enum verdict jump(struct flow *flow, struct state *state, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM) {
        state->ip = (uint64_t)operand->imm;
        return is_tail_call(flow, state, state->ip) ? ENDS : GOES_ON;
    }
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_INVALID)
        follow_table(flow, state, (uint64_t)operand->mem.disp, sizeof(uint64_t));
    for (size_t i = 0; operand->type == X86_OP_REG && i < flow->table_count; i++)
        follow_table(flow, state, flow->tables[i], sizeof(int32_t));
    return ENDS;
}

static uint64_t skip_padding(struct machine_code *code, uint64_t ip)
{
    for (unsigned i = 0; i < 64; i++) {
        const cs_insn *instruction = machine_decode(code, ip);

        if (!instruction || (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3))
            break;
        ip += instruction->size;
    }
    return ip;
}

/* After a call that never returns comes the next function, with padding, a reference or a prologue to show
 * it. */
static bool starts_function(struct flow *flow, const struct state *state)
{
    uint64_t ip = skip_padding(flow->code, state->ip);
    const cs_insn *instruction = machine_decode(flow->code, ip);

    if (!instruction || x86_entry_before(flow->code, ip) == ip || instruction->id == X86_INS_ENDBR64)
        return true;
    return ip != state->ip && ip % X86_CALL_ALIGNMENT == 0 &&
           (instruction->id == X86_INS_PUSH || x86_register_operand(instruction, 0) == X86_REG_RSP);
}

/* A compiler may leave the stack unaligned for its own static functions, but then does so from the first
 * call. */
static enum verdict call(struct flow *flow, struct state *state)
{
    bool is_aligned = state->sp_depth == UNKNOWN || (state->sp_depth + X86_WORD) % X86_CALL_ALIGNMENT == 0;

    if (!is_aligned && (state->call_depth == UNKNOWN ? flow->is_guess : state->call_depth != state->sp_depth))
        return IMPOSSIBLE;
    state->call_depth = state->sp_depth;
    if (!starts_function(flow, state))
        postpone(&flow->doubtful, *state, state->ip);
    return ENDS;
}

static enum verdict step(struct flow *flow, struct state *state)
{
    const cs_insn *instruction = machine_decode(flow->code, state->ip);

    if (!instruction)
        return ENDS;
    const cs_x86_op *operand = &instruction->detail->x86.operands[0];
    int kept = x86_kept_register(x86_register_operand(instruction, 0));

    if (flow->goal - state->ip < instruction->size) {
        flow->is_reached = true;
        flow->at_goal = *state;
    }
    if (is_near(flow, state->ip))
        flow->end = MAX(flow->end, state->ip + instruction->size);
    state->ip += instruction->size;
    switch (instruction->id) {
    case X86_INS_RET:
        flow->has_returned |= state->sp_depth == 0;
        return state->sp_depth > 0 || instruction->detail->x86.op_count ? IMPOSSIBLE : ENDS;
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        return push(state, kept);
    case X86_INS_POP:
    case X86_INS_POPFQ:
        return pop(state, kept);
    case X86_INS_LEAVE:
        state->sp_depth = state->fp_depth;
        return pop(state, X86_KEPT_FP);
    case X86_INS_CALL:
        return call(flow, state);
    case X86_INS_JMP:
        return jump(flow, state, operand);
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
    case X86_INS_ENTER:
        return ENDS;
    default:
        if (!cs_insn_group(flow->code->decoder, instruction, CS_GRP_JUMP))
            return compute(flow, state, instruction);
        if (!is_tail_call(flow, state, (uint64_t)operand->imm))
            postpone(&flow->ahead, *state, (uint64_t)operand->imm);
        return GOES_ON;
    }
}

/* Follows every way that surely leads on from `state`. False if one of them is impossible. */
static bool follow_branches(struct flow *flow, struct state state)
{
    uint32_t id;

    buffer_clear(&flow->ahead);
    for (;;) {
        enum verdict verdict = GOES_ON;

        for (; verdict == GOES_ON && flow->budget && table_intern(flow->seen, &state.ip, &id) > 0;
             flow->budget--)
            verdict = step(flow, &state);
        flow->has_overpopped |= state.sp_depth < UNKNOWN;
        if (verdict == IMPOSSIBLE || !flow->ahead.size)
            return verdict != IMPOSSIBLE && flow->budget;
        flow->ahead.size -= sizeof(state);
        memcpy(&state, flow->ahead.data + flow->ahead.size, sizeof(state));
    }
}

/* Doubtful ways come last, and what an impossible one found is dropped. True if the goal was reached. */
static bool follow_function(struct flow *flow, uint64_t entry, bool is_guess)
{
    flow->entry = flow->end = entry;
    flow->is_guess = is_guess;
    flow->is_reached = flow->has_returned = flow->has_overpopped = false;
    flow->table_count = 0;
    table_clear(flow->seen);
    buffer_clear(&flow->doubtful);
    if (!follow_branches(flow, (struct state){.ip = entry, .fp_depth = UNKNOWN, .call_depth = UNKNOWN}))
        return false;
    for (size_t i = 0;
         !(flow->is_reached && flow->has_returned) && i < flow->doubtful.size / sizeof(struct state); i++) {
        size_t doubtful_size = flow->doubtful.size;
        uint64_t end = flow->end;
        bool was_reached = flow->is_reached;

        if (follow_branches(flow, ((const struct state *)flow->doubtful.data)[i]))
            continue;
        flow->doubtful.size = doubtful_size;
        flow->end = end;
        flow->is_reached = was_reached;
    }
    /* That is what starting in the middle of a function looks like. */
    return flow->is_reached && (flow->has_returned || !flow->has_overpopped);
}

/* A function that only a table or another file refers to starts where the one before it ends. */
static bool follow_next_functions(struct flow *flow, uint64_t entry)
{
    for (unsigned i = 0; i < MAX_FUNCTIONS_SKIPPED && flow->end > entry; i++) {
        entry = skip_padding(flow->code, flow->end);
        if (entry <= flow->goal && follow_function(flow, entry, true))
            return true;
    }
    return false;
}

static struct unwind_rule rule_of(const struct state *state)
{
    struct unwind_rule rule = x86_plain_rule(state->fp_depth == UNKNOWN ? state->sp_depth : state->fp_depth);

    if (state->fp_depth != UNKNOWN)
        rule.cfa.base = UNWIND_FP;
    for (unsigned i = 0; i < X86_KEPT_COUNT; i++) {
        int32_t depth = state->saved_depth[i];

        if (depth)
            rule.registers[x86_kept_registers[i]] =
                depth == UNKNOWN ? (struct unwind_value){0}
                                 : (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, -depth - X86_WORD};
    }
    return rule;
}

bool x86_flow_rule(struct machine_code *code, uint64_t ip, bool is_return, uint64_t function,
                   struct unwind_rule *out)
{
    AUTO(table_free) struct table *seen = NULL;
    uint64_t goal = ip - is_return, entry = goal + 1;
    bool is_found = false;

    if (table_new(sizeof(uint64_t), sizeof(uint64_t), MAX_INSTRUCTIONS, &seen) < 0)
        return false;
    struct flow flow = {.code = code, .goal = goal, .budget = MAX_INSTRUCTIONS, .seen = seen};
    flow.doubtful.limit = MAX_INSTRUCTIONS * sizeof(struct state);
    x86_load_entries(code, goal);
    if (function)
        is_found = follow_function(&flow, function, false);
    for (unsigned i = 0; !function && i < MAX_ENTRIES_TRIED && !is_found; i++) {
        entry = x86_entry_before(code, entry - 1);
        if (!entry || goal - entry >= MAX_FUNCTION_SIZE)
            break;
        is_found = follow_function(&flow, entry, false) || follow_next_functions(&flow, entry);
    }
    buffer_release(&flow.ahead);
    buffer_release(&flow.doubtful);
    if (!is_found || (flow.at_goal.sp_depth == UNKNOWN && flow.at_goal.fp_depth == UNKNOWN))
        return false;
    *out = rule_of(&flow.at_goal);
    return true;
}
