#include "runtimes/hotspot_frames.h"

#define WORD 8
/* An interpreted frame's words, from its frame pointer. */
#define CALLER_SP_SLOT (-1 * WORD)
#define METHOD_SLOT (-3 * WORD)
#define BYTECODE_SLOT (-8 * WORD)
#define BYTECODE_REGISTER UNWIND_R13 /* the slot is written only before a call */

struct known_code {
    struct hotspot_code head;
    union {
        struct hotspot_level levels[2 * HOTSPOT_MAX_LEVELS];
        char name[HOTSPOT_STUB_NAME_SIZE];
    };
};

static bool find_code(const struct hotspot_items *items, uint64_t ip, struct known_code *out)
{
    size_t size = 0;
    const void *bytes = items->find(items->context, hotspot_item_id(items->seed, HOTSPOT_CODE, ip), &size);

    if (!bytes || size < sizeof(out->head) || size > sizeof(*out))
        return false;
    out->name[0] = 0;
    memcpy(out, bytes, size);

    const __u16 *counts = out->head.level_counts;
    if (out->head.kind == HOTSPOT_STUB)
        out->name[MIN(size - sizeof(out->head), sizeof(out->name) - 1)] = 0;
    return out->head.kind < HOTSPOT_CODE_KINDS && out->head.frame_size <= INT32_MAX &&
           MAX(counts[0], counts[1]) <= HOTSPOT_MAX_LEVELS &&
           size >= sizeof(out->head) + (counts[0] + counts[1]) * sizeof(struct hotspot_level);
}

static struct runtime_position position_of(const struct hotspot_items *items, struct hotspot_level level)
{
    /* A method's entry has the line of its first bytecode. */
    return (struct runtime_position){.code = hotspot_item_id(items->seed, HOTSPOT_METHOD, level.method),
                                     .offset = level.bytecode_index == -1 ? 0 : level.bytecode_index};
}

/* Between two pcs, only the outer levels that both have are taken, and the last of them may lack its line. */
static void put_levels(const struct hotspot_items *items, const struct known_code *code,
                       struct hotspot_frame *out)
{
    size_t count = code->head.level_counts[0], other_count = code->head.level_counts[1], shared = 0;
    const struct hotspot_level *end = code->levels + count, *other_end = end + other_count;
    bool lines_agree = true;

    while (lines_agree && shared < MIN(count, other_count) &&
           (end - 1 - shared)->method == (other_end - 1 - shared)->method) {
        shared++;
        lines_agree = (end - shared)->bytecode_index == (other_end - shared)->bytecode_index;
    }
    out->level_count = other_count ? shared : count;
    for (size_t i = 0; i < out->level_count; i++)
        out->levels[i] = position_of(items, (end - out->level_count)[i]);
    if (!lines_agree)
        out->levels[0].offset = HOTSPOT_NO_BYTECODE;
}

/* All of the JVM's frames end with the caller's frame pointer and the return address. */
static struct unwind_rule frame_rule(enum unwind_register base, uint32_t size)
{
    return (struct unwind_rule){
        .step = UNWIND_CALL,
        .cfa = {UNWIND_VALUE, base, (int32_t)size},
        .return_address = {UNWIND_LOAD, UNWIND_CFA, -WORD},
        .registers =
            {[UNWIND_SP] = {UNWIND_VALUE, UNWIND_CFA, 0}, [UNWIND_FP] = {UNWIND_LOAD, UNWIND_CFA, -2 * WORD}},
    };
}

static struct unwind_rule stub_rule(const struct known_code *code)
{
    /* A virtual thread returns to this where the rest of its frames are still in the heap. */
    if (strstr(code->name, "continuation"))
        return (struct unwind_rule){.step = UNWIND_STOP};
    /* This one rebuilds the stack as it runs, so its size is not what it says. */
    if (!code->head.frame_size || streq(code->name, "DeoptimizationBlob"))
        return frame_rule(UNWIND_FP, 2 * WORD);
    return frame_rule(UNWIND_SP, code->head.frame_size);
}

static void set_stub(struct hotspot_frame *frame, const char *name)
{
    memcpy(frame->stub, name, strlen(name) + 1);
}

static void read_code(const struct hotspot_items *items, const struct known_code *code, bool is_return,
                      struct hotspot_frame *out)
{
    out->stub[0] = 0;
    out->level_count = 0;
    out->depends_on_stack = false;
    out->rule = frame_rule(UNWIND_FP, 2 * WORD);
    if (code->head.kind == HOTSPOT_INTERPRETER) {
        set_stub(out, "Interpreter");
        /* A compiled caller's stack pointer was moved to make room for the arguments. */
        out->rule.registers[UNWIND_SP] = (struct unwind_value){UNWIND_LOAD, UNWIND_FP, CALLER_SP_SLOT};
    } else if (code->head.kind == HOTSPOT_CALL_STUB) {
        set_stub(out, "call_stub");
    } else if (code->head.kind == HOTSPOT_STUB) {
        set_stub(out, *code->name ? code->name : "stub");
        out->rule = stub_rule(code);
    } else {
        /* What faults in a prologue is its probe of the stack, which comes first. */
        bool has_frame = code->head.frame_size && (is_return || code->head.kind != HOTSPOT_PROLOGUE);

        put_levels(items, code, out);
        out->rule = has_frame ? frame_rule(UNWIND_SP, code->head.frame_size) : *unwind_rule_at_entry();
    }
}

bool hotspot_read_site(const struct hotspot_items *items, uint64_t ip, struct hotspot_frame *out)
{
    struct known_code code;

    if (!find_code(items, ip, &code))
        return false;
    read_code(items, &code, false, out);
    return true;
}

static bool read_slot(struct unwinder *unwinder, enum unwind_register base, int64_t offset, uint64_t *word)
{
    uint64_t address = 0;

    return unwinder_register(unwinder, base, &address) &&
           unwinder->read(unwinder->context, address + offset, word);
}

static void read_interpreted(const struct hotspot_items *items, struct unwinder *unwinder,
                             struct hotspot_frame *out)
{
    struct hotspot_bytecode bytecode;
    uint64_t method = 0, at = 0;
    size_t size = 0;

    out->depends_on_stack = true;
    const void *bytes =
        read_slot(unwinder, UNWIND_FP, METHOD_SLOT, &method)
            ? items->find(items->context, hotspot_item_id(items->seed, HOTSPOT_BYTECODE, method), &size)
            : NULL;
    if (size != sizeof(bytecode)) {
        out->rule.step = UNWIND_STOP;
        return;
    }
    memcpy(&bytecode, bytes, sizeof(bytecode));
    if (unwinder->is_return || !unwinder_register(unwinder, BYTECODE_REGISTER, &at) ||
        at - bytecode.start >= bytecode.size)
        read_slot(unwinder, UNWIND_FP, BYTECODE_SLOT, &at);
    at -= bytecode.start;
    out->levels[out->level_count++] = position_of(
        items, (struct hotspot_level){method, at < bytecode.size ? (int64_t)at : HOTSPOT_NO_BYTECODE});
    if (unwinder->is_return)
        out->stub[0] = 0;
}

bool hotspot_read_frame(const struct hotspot_items *items, struct unwinder *unwinder,
                        struct hotspot_frame *out)
{
    struct known_code code, original;
    uint64_t ip = 0;

    if (!find_code(items, unwinder->ip, &code))
        return false;
    bool is_deoptimized = code.head.kind == HOTSPOT_HANDLER && unwinder->is_return;
    bool has_original = is_deoptimized && read_slot(unwinder, UNWIND_SP, code.head.original_pc_offset, &ip) &&
                        find_code(items, ip, &original) && original.head.kind == HOTSPOT_COMPILED;
    read_code(items, has_original ? &original : &code, unwinder->is_return, out);
    out->depends_on_stack = is_deoptimized;
    if (code.head.kind == HOTSPOT_INTERPRETER)
        read_interpreted(items, unwinder, out);
    return true;
}
