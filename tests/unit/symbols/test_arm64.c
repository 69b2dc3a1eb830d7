/* arm64 objects, on whatever machine this runs. Rules are written out as "STEP CFA RETURN-ADDRESS FP". */
#include "arm64_access.h"
#include "fixture.h"

#define FRAMES "arm64-frames"
#define LEAF "call sp+0 lr+0 same"

static struct text value_text(struct unwind_value value)
{
    static const char *const bases[] = {"sp", "fp", "lr", "x9", "x11", "x12", "x15", [UNWIND_CFA] = "cfa"};

    if (value.how == UNWIND_UNKNOWN || value.how == UNWIND_SAME)
        return text_of(value.how == UNWIND_SAME ? "same" : "?");
    return text_of(value.how == UNWIND_LOAD ? "[%s%+d]" : "%s%+d", bases[value.base], value.offset);
}

static struct unwind_rule rule_at(const char *program, uint64_t offset, bool is_return)
{
    AUTO(object_file_free) struct object_file *file = open_program(program, NULL);
    struct unwind_rule rule;

    object_file_rule(file, offset, is_return, &rule);
    return rule;
}

static struct text rule_text(struct unwind_rule rule)
{
    static const char *const steps[] = {"stop", "no-data", "call", "signal", "outermost"};

    if (rule.step != UNWIND_CALL && rule.step != UNWIND_SIGNAL)
        return text_of("%s", steps[rule.step]);
    ck_assert_text(value_text(rule.registers[UNWIND_LR]), rule.step == UNWIND_CALL ? "?" : "[sp+552]");
    return text_of("%s %s %s %s", steps[rule.step], value_text(rule.cfa).chars,
                   value_text(rule.return_address).chars, value_text(rule.registers[UNWIND_FP]).chars);
}

static struct text rule_of(const char *label, bool is_return)
{
    return rule_text(rule_at(FRAMES, span_of(FRAMES, label).offset, is_return));
}

TEST(arm64_dwarf_rules_are_reduced)
{
    ck_assert_text(rule_of("ordinary", false), LEAF);
    ck_assert_text(rule_of("at_signed", false), "call sp+48 [cfa-40] [cfa-48]");
    ck_assert_text(rule_of("at_return", true), "call fp+48 [cfa-40] [cfa-48]");
    ck_assert_text(rule_of("at_probing", false), "call x12+65536 [cfa-40] [cfa-48]");
    ck_assert_text(rule_of("at_unsent_register", false), "stop");
    ck_assert_text(rule_of("other_column", false), "call sp+0 x15+0 same");
    ck_assert_text(rule_of("thread_start", false), "outermost");
}

TEST(the_arm64_signal_frame_is_read_whatever_the_unwind_data_says)
{
    ck_assert_text(rule_of("sigreturn", true), "signal [sp+560] [sp+568] [sp+544]");
}

TEST(arm64_code_without_unwind_data_is_traced_to_its_return)
{
    ck_assert_text(rule_of("bare", false), LEAF);
    ck_assert_text(rule_of("at_bare_body", false), "call sp+4128 [cfa-24] [cfa-32]");
    ck_assert_text(rule_of("at_bare_return", true), "call sp+4128 [cfa-24] [cfa-32]");
    ck_assert_text(rule_of("at_bare_system_call", true), LEAF);
    ck_assert_text(rule_of("at_bare_variable", false), "no-data");
    ck_assert_text(rule_of("at_bare_fatal", true), "no-data");
}

/* After a call is where compilers' unwind data is sure to be exact. */
TEST(tracing_arm64_code_agrees_with_its_unwind_data)
{
    struct code_span with = span_of("arm64-eh-frame", "calls"), without = span_of("arm64-bare", "calls");
    AUTO(object_file_free) struct object_file *file = open_program("arm64-bare", NULL);
    unsigned compared = 0;

    ck_assert_text(rule_text(rule_at("arm64-bare", without.offset, false)), LEAF);
    for (uint64_t i = 0; i < with.size + span_of("arm64-bare", "large").size; i += 4) {
        struct code_name name;

        object_file_name(file, without.offset + i, false, &name);
        if (!name.instruction || !starts_with(name.instruction, "bl "))
            continue;
        struct unwind_rule told = rule_at("arm64-eh-frame", with.offset + i + 4, true),
                           traced = rule_at("arm64-bare", without.offset + i + 4, true);

        told.cfa = traced.cfa; /* One goes by the frame pointer, the other by the stack pointer. */
        ck_assert_text(rule_text(traced), rule_text(told).chars);
        compared++;
    }
    ck_assert_uint_eq(compared, 3);
}

TEST(arm64_plt_stubs_have_names_and_rules)
{
    static const struct {
        const char *program;
        unsigned stub_size;
    } cases[] = {{FRAMES, 16}, {"arm64-signed-plt", 24}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *program = cases[i].program;
        AUTO(object_file_free) struct object_file *file = open_program(program, NULL);
        uint64_t plt =
            strtoull(output_of("objdump -h %s | awk '$2 == \".plt\" { print $6 }'", program).chars, NULL, 16);

        ck_assert_text(rule_text(rule_at(program, plt, false)), LEAF);
        ck_assert_text(rule_text(rule_at(program, plt + 12, false)), "call sp+16 lr+0 same");
        for (unsigned at = 0; at < 16; at += 4) {
            ck_assert_text(name_at(file, plt + 32 + at, false), "madvise@plt ?");
            ck_assert_text(name_at(file, plt + 32 + cases[i].stub_size + at, false), "munmap@plt ?");
            ck_assert_text(rule_text(rule_at(program, plt + 32 + at, false)), LEAF);
        }
    }
}

TEST(arm64_instructions_are_disassembled)
{
    AUTO(object_file_free) struct object_file *file = open_program(FRAMES, NULL);
    struct code_name name;

    object_file_name(file, span_of(FRAMES, "ordinary").offset, false, &name);
    ck_assert_str_eq(name.levels[0].function, "ordinary");
    ck_assert_str_eq(name.instruction, "strb w1, [x0]");
}

TEST(arm64_instructions_tell_reads_from_writes)
{
    static const char *const sections[] = {[ARM64_UNKNOWN] = "others",
                                           [ARM64_READS] = "reads",
                                           [ARM64_WRITES] = "writes",
                                           [ARM64_UPDATES] = "updates"};
    AUTO(object_file_free) struct object_file *file = open_program("arm64-accesses", NULL);
    AUTO_BUFFER struct buffer bytes = {0};
    struct object_section section;
    unsigned checked = 0;

    read_program("arm64-accesses", &bytes);
    for (unsigned i = 0; object_file_section(file, i, &section); i++) {
        for (unsigned access = 0; access < ARRAY_SIZE(sections); access++) {
            for (uint64_t at = 0; streq(section.name, sections[access]) && at < section.size;
                 at += 4, checked++) {
                uint32_t word;

                memcpy(&word, bytes.data + section.offset + at, sizeof(word));
                ck_assert_msg(arm64_access_of(word) == access, "%08x is among the %s", word, section.name);
            }
        }
    }
    ck_assert_uint_eq(checked, 73);
}
