/* Unwind rules, written out as "STEP CFA RETURN-ADDRESS FP BX". */
#include "fixture.h"

static struct text value_text(struct unwind_value value)
{
    static const char *const bases[] = {"sp",  "fp",  "bx",  "ax", "di", "r10", "r11",   "r8",    "r9", "r12",
                                        "r13", "r14", "r15", "cx", "dx", "si",  "go-sp", "go-ip", "cfa"};

    if (value.how == UNWIND_UNKNOWN || value.how == UNWIND_SAME)
        return text_of(value.how == UNWIND_SAME ? "same" : "?");
    return text_of(value.how == UNWIND_LOAD ? "[%s%+d]" : "%s%+d", bases[value.base], value.offset);
}

static struct text rule_at(const char *program, uint64_t offset, bool is_return)
{
    static const char *const steps[] = {"stop", "no-data", "call", "signal", "outermost"};
    AUTO(object_file_free) struct object_file *file = open_program(program, NULL);
    struct unwind_rule rule;

    object_file_rule(file, offset, is_return, &rule);
    if (rule.step != UNWIND_CALL && rule.step != UNWIND_SIGNAL)
        return text_of("%s", steps[rule.step]);
    if (rule.step == UNWIND_CALL) {
        ck_assert_text(value_text(rule.registers[UNWIND_SP]), "cfa+0");
        ck_assert_text(value_text(rule.registers[UNWIND_AX]), "?");
    }
    return text_of("%s %s%s%s %s %s %s", steps[rule.step], value_text(rule.cfa).chars,
                   text_of(rule.cfa_addend ? "%+d" : "", rule.cfa_addend).chars,
                   text_of(rule.cfa_scale ? " index %d*%d" : "", rule.cfa_index, rule.cfa_scale).chars,
                   value_text(rule.return_address).chars, value_text(rule.registers[UNWIND_FP]).chars,
                   value_text(rule.registers[UNWIND_BX]).chars);
}

static struct text rule_of(const char *program, const char *label, bool is_return)
{
    return rule_at(program, span_of(program, label).offset, is_return);
}

#define LEAF "call sp+8 [cfa-8] same same"
#define SIGNAL "signal [sp+160] [sp+168] [sp+120] [sp+128]"

TEST(dwarf_rules_are_reduced)
{
    static const char *const cases[][2] = {
        {"ordinary", LEAF},
        {"at_pushed", "call sp+16 [cfa-8] [cfa-16] same"},
        {"at_framed", "call fp+16 [cfa-8] [cfa-16] same"},
        {"never_returns", "outermost"},
        {"at_realigning", "call r10+0 [cfa-8] same same"},
        {"at_realigned", "call [fp-8] [cfa-8] [fp+0] same"},
        {"at_saved_sp", "call [sp+40]+8 [cfa-8] [fp+0] same"},
        {"at_other_register", "call r13+8 [cfa-8] [fp+0] same"},
        {"at_indexed", "call [sp+8]+8 index 8*8 [cfa-8] [fp+0] same"},
        {"at_unsent_register", "stop"},
        {"at_popped_return", "call sp+0 di+0 [fp+0] same"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_text(rule_of("frames", cases[i][0], false), cases[i][1]);
    ck_assert_text(rule_of("frames", "never_returns", true), "call fp+16 [cfa-8] [cfa-16] same");
}

TEST(code_without_unwind_data_is_traced_to_its_return)
{
    ck_assert_text(rule_of("frames", "bare", false), LEAF);
    ck_assert_text(rule_of("frames", "at_bare_body", false), "call sp+48 [cfa-8] same [cfa-16]");
    ck_assert_text(rule_of("frames", "at_bare_return", true), "call sp+48 [cfa-8] same [cfa-16]");
    ck_assert_text(rule_of("frames", "bare_framed", false), LEAF);
    ck_assert_text(rule_of("frames", "at_bare_framed", false), "call fp+16 [cfa-8] [cfa-16] same");
    ck_assert_text(rule_of("frames", "at_bare_fatal", false), "call sp+16 [cfa-8] same same");
    ck_assert_text(rule_of("frames", "bare_leaf", true), "call sp+16 [cfa-8] same same");
}

TEST(an_address_that_follows_no_call_is_no_return_address)
{
    ck_assert_text(rule_of("frames", "at_bare_fatal", true), "no-data");
}

TEST(the_c_runtimes_own_functions_have_rules)
{
    static const char *const functions[] = {"_init",
                                            "_fini",
                                            "frame_dummy",
                                            "register_tm_clones",
                                            "deregister_tm_clones",
                                            "__do_global_dtors_aux"};

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
        ck_assert_text(rule_of("bfd-shared", functions[i], false), LEAF);
}

TEST(entry_code_is_outermost)
{
    struct text entry = output_of("readelf -h " LOADER " | sed -n 's/.*Entry point address://p'");
    uint64_t loader = span_at(LOADER, strtoull(entry.chars, NULL, 16)).offset;

    ck_assert_text(rule_of("frames", "_start", false), "outermost");
    ck_assert_text(rule_of("frames", "at_entry_return", true), "outermost");
    ck_assert_text(rule_at("bfd-static", span_of("bfd-static", "_start").offset + 8, false), "outermost");
    ck_assert_text(rule_at(LOADER, loader, false), "outermost");
    ck_assert_text(rule_at(LOADER, loader + 8, true), "outermost");
}

TEST(signal_trampolines_restore_the_context)
{
    ck_assert_text(rule_of("bfd-static", "__restore_rt", true), SIGNAL);
    ck_assert_text(rule_of("frames", "bare_sigreturn", true), SIGNAL);
}

static uint64_t plt_offset(const char *program)
{
    struct text line = output_of("objdump -h %s | awk '$2 == \".plt\" { print $6 }'", program);

    return strtoull(line.chars, NULL, 16);
}

TEST(plt_rules_count_the_pushes)
{
    static const char *const lazy[] = {"bfd-pie", "lld-pie"};
    static const int depths[][2] = {{0, 16}, {6, 24}, {16, 8}, {22, 8}, {27, 16}};

    for (size_t i = 0; i < ARRAY_SIZE(lazy); i++)
        for (size_t j = 0; j < ARRAY_SIZE(depths); j++)
            ck_assert_text(rule_at(lazy[i], plt_offset(lazy[i]) + depths[j][0], false),
                           text_of("call sp+%d [cfa-8] same same", depths[j][1]).chars);
    ck_assert_text(rule_of("mold-pie", "madvise.plt", false), LEAF);
    ck_assert_text(rule_at("mold-pie", plt_offset("mold-pie") + 12, false), "call sp+24 [cfa-8] same same");
}

TEST(debug_frame_gives_what_eh_frame_would)
{
    struct code_span with = span_of("gcc-dwarf4", "start_filling"),
                     without = span_of("debug-frame", "start_filling");

    ck_assert_uint_eq(with.size, without.size);
    for (uint64_t i = 0; i < with.size; i++)
        ck_assert_text(rule_at("debug-frame", without.offset + i, false),
                       rule_at("gcc-dwarf4", with.offset + i, false).chars);
}

TEST(go_frames_have_sizes_and_an_end)
{
    struct text size =
        output_of("objdump --disassemble=main.fillPages go | sed -n 's/.*sub *$\\(.*\\),%%rsp/\\1/p'");

    /* Newer Go pushes the frame pointer, where older Go counts it in the frame. */
    long pushed = strtol(
        output_of("objdump --disassemble=main.fillPages go | awk '/push/ { n++ } END { print n + 0 }'").chars,
        NULL, 10);

    ck_assert_text(rule_at("go-stripped", store_in("go", "main.fillPages").offset, false),
                   text_of("call sp+%ld [cfa-8] ? ?", strtol(size.chars, NULL, 16) + 8 * pushed + 8).chars);
    ck_assert_text(rule_at("go-stripped", span_of("go", "main.main").offset, false),
                   "call sp+8 [cfa-8] same ?");
    ck_assert_text(rule_at("go-stripped", span_of("go", "runtime.goexit.abi0").offset + 1, true),
                   "outermost");
    ck_assert_text(rule_of("go", "runtime.mstart.abi0", false), "outermost");
    ck_assert_text(rule_of("go", "runtime.rt0_go.abi0", false), "outermost");
    ck_assert_text(rule_of("go", "runtime.systemstack.abi0", false), "signal go-sp+0 go-ip+0 ? ?");
    ck_assert_text(rule_of("go", "gogo", false), "stop");
}
