#include "live/unwind.h"
#include "unit.h"

enum {
    BASE = 0x7000,
    WORDS = 32,
    FIRST_IP = 0x100
};

#define AT(index) (BASE + 8 * (index))

struct stack {
    uint64_t words[WORDS];
    unsigned reads;
};

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    struct stack *stack = context;

    if (address < BASE || address >= AT(WORDS) || address % 8)
        return false;
    *word = stack->words[(address - BASE) / 8];
    stack->reads++;
    return true;
}

static struct unwinder start_at(struct stack *stack, uint64_t sp, uint64_t fp)
{
    uint64_t registers[UNWIND_CFA] = {[UNWIND_SP] = sp, [UNWIND_FP] = fp};
    struct unwinder unwinder;

    unwinder_start(&unwinder, FIRST_IP, registers, read_word, stack);
    return unwinder;
}

/* A function whose frame, with the return address, has this size. */
static struct unwind_rule frame_of(int32_t size, bool saves_fp)
{
    struct unwind_rule rule = *unwind_rule_at_entry();

    rule.cfa.offset = size;
    if (saves_fp)
        rule.registers[UNWIND_FP] = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, -16};
    return rule;
}

static void assert_step(struct unwinder *unwinder, struct unwind_rule rule, uint64_t ip, bool is_return)
{
    ck_assert(unwinder_step(unwinder, &rule));
    ck_assert(unwinder->ip == ip && unwinder->is_return == is_return);
}

static const struct unwind_rule no_data = {.step = UNWIND_NO_DATA};

TEST(a_saved_frame_pointer_is_read_only_when_a_rule_needs_it)
{
    struct stack stack = {.words = {[2] = AT(10), [3] = 0x200, [4] = 0x300, [10] = AT(20), [11] = 0x400}};
    struct unwinder unwinder = start_at(&stack, AT(0), 0xbad);

    assert_step(&unwinder, frame_of(32, true), 0x200, true);
    assert_step(&unwinder, frame_of(8, false), 0x300, true);
    ck_assert_uint_eq(stack.reads, 2);
    assert_step(&unwinder, no_data, 0x400, true);
    ck_assert_uint_eq(unwinder.initial_used, 1U << UNWIND_SP);
    ck_assert(!unwinder_step(&unwinder, &no_data)); /* Its return address is 0. */
    ck_assert_uint_eq(unwinder.ip, 0x400);
}

TEST(a_first_frames_register_matters_through_frames_that_leave_it_alone)
{
    struct stack stack = {.words = {[0] = 0x200, [6] = 0x300}};
    struct unwinder unwinder = start_at(&stack, AT(0), AT(5));

    assert_step(&unwinder, frame_of(8, false), 0x200, true);
    assert_step(&unwinder, no_data, 0x300, true);
    ck_assert_uint_eq(unwinder.initial_used, 1U << UNWIND_SP | 1U << UNWIND_FP);
}

TEST(only_a_signal_frame_leads_down_the_stack)
{
    struct stack stack = {.words = {[0] = 0x300, [1] = 0x999, [20] = AT(0), [21] = 0x200}};
    struct unwinder unwinder = start_at(&stack, AT(20), AT(0));
    struct unwind_rule signal = {
        .step = UNWIND_SIGNAL,
        .cfa = {UNWIND_LOAD, UNWIND_SP, 0},
        .return_address = {UNWIND_LOAD, UNWIND_SP, 8},
        .registers[UNWIND_SP] = {UNWIND_LOAD, UNWIND_SP, 0},
    };

    ck_assert(!unwinder_step(&unwinder, &no_data));
    assert_step(&unwinder, signal, 0x200, false);
    ck_assert(!unwinder_step(&unwinder, &no_data)); /* The rule did not restore the frame pointer. */
    assert_step(&unwinder, frame_of(8, false), 0x300, true);
}

TEST(a_frame_pointer_that_loops_or_leaves_the_copy_ends_the_walk)
{
    struct stack stack = {.words = {[4] = AT(4), [5] = 0x200}};
    struct unwinder looping = start_at(&stack, AT(0), AT(4)), leaving = start_at(&stack, AT(0), AT(WORDS));

    assert_step(&looping, no_data, 0x200, true);
    ck_assert(!unwinder_step(&looping, &no_data));
    ck_assert(!unwinder_step(&leaving, &no_data));
}

static const struct unwind_rule arm64_leaf = ARM64_RULE_AT_ENTRY;

/* As gcc lays a frame out, with the saved frame pointer and link register at its bottom. */
static struct unwind_rule arm64_frame_of(int32_t size)
{
    struct unwind_rule rule = arm64_leaf;

    rule.cfa.offset = size;
    rule.registers[UNWIND_FP] = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, -size};
    rule.return_address = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, 8 - size};
    return rule;
}

static struct unwinder start_on_arm64(struct stack *stack, uint64_t sp, uint64_t fp, uint64_t lr)
{
    struct unwinder unwinder = start_at(stack, sp, fp);

    unwinder.machine = (struct unwind_machine){UINT64_C(0x7f) << 48, true};
    unwinder.registers[UNWIND_LR].value = lr;
    return unwinder;
}

TEST(the_link_register_serves_one_frame_and_signatures_are_dropped)
{
    struct stack stack = {.words = {[1] = 0x005a000000000300}};
    struct unwinder unwinder = start_on_arm64(&stack, AT(0), AT(0), 0x0011000000000200);

    assert_step(&unwinder, arm64_leaf, 0x200, true);
    ck_assert_uint_eq(unwinder.initial_used, 1U << UNWIND_SP | 1U << UNWIND_LR);
    ck_assert(!unwinder_step(&unwinder, &arm64_leaf));
    assert_step(&unwinder, arm64_frame_of(32), 0x300, true);
}

TEST(after_a_frame_of_unknown_size_the_next_is_found_by_its_frame_record)
{
    struct stack stack = {.words = {[0] = AT(10), [1] = 0x200, [3] = 0xbad, [11] = 0x300, [15] = 0x400}};
    struct unwinder unwinder = start_on_arm64(&stack, AT(0), AT(0), 0);
    struct unwind_rule without_record = arm64_frame_of(32);

    without_record.registers[UNWIND_FP].how = UNWIND_SAME;
    assert_step(&unwinder, no_data, 0x200, true);
    ck_assert(!unwinder_step(&unwinder, &without_record));
    assert_step(&unwinder, arm64_frame_of(32), 0x300, true);
    assert_step(&unwinder, without_record, 0x400, true);
}

static struct unwind_value random_value(unsigned *seed)
{
    return (struct unwind_value){rand_r(seed) % 5, rand_r(seed) % 2 ? UNWIND_SP : rand_r(seed) % 12,
                                 rand_r(seed) % 9 ? 8 * (rand_r(seed) % 8 - 2) : INT32_MIN};
}

TEST(a_step_by_any_rule_finds_a_caller_or_changes_nothing)
{
    struct stack stack = {0};
    unsigned seed = 1, found = 0;

    for (int i = 0; i < WORDS; i++)
        stack.words[i] = AT(rand_r(&seed) % WORDS);
    for (int round = 0; round < 20000; round++) {
        struct unwinder unwinder = start_at(&stack, AT(4), AT(rand_r(&seed) % WORDS));
        struct unwind_rule rule = {.step = rand_r(&seed) % 6, .cfa = random_value(&seed)};

        unwinder.machine.records_float = unwinder.sp_is_least = round % 4 == 0;
        rule.return_address = random_value(&seed);
        for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
            rule.registers[i] = random_value(&seed);
        if (unwinder_step(&unwinder, &rule))
            found += unwinder.ip != 0;
        else if (unwinder.ip != FIRST_IP || unwinder.registers[UNWIND_SP].value != AT(4))
            ck_abort_msg("round %d", round);
    }
    ck_assert_uint_gt(found, 1000);
}
