/* Names from symbols and DWARF, for each linker, compiler and language. */
#include "fixture.h"
#include "symbols/demangle.h"

static const char *const builds[] = {
    "bfd-pie",    "bfd-fixed",      "bfd-static", "bfd-shared", "lld-pie",      "lld-fixed",
    "lld-static", "lld-shared",     "mold-pie",   "mold-fixed", "mold-static",  "mold-shared",
    "compressed", "compressed-gnu", "gcc-dwarf4", "gcc-lto",    "clang-dwarf4", "clang-dwarf5",
};

static struct text store_name(const char *program, const char *symbols, const char *function)
{
    AUTO(object_file_free) struct object_file *file = open_program(program, NULL);

    return name_at(file, span_at(program, store_in(symbols, function).address).offset, false);
}

TEST(every_build_names_the_store_with_its_inlined_levels)
{
    struct text expected = full_fill_name();

    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        AUTO(object_file_free) struct object_file *file = open_program(builds[i], NULL);
        struct code_span store = store_in(builds[i], "fill_pages");
        struct text actual = name_at(file, store.offset, false);
        struct code_name name;

        ck_assert_msg(streq(actual.chars, expected.chars), "%s: %s", builds[i], actual.chars);
        object_file_name(file, store.offset, false, &name);
        ck_assert_uint_eq(name.address, store.address);
        ck_assert(starts_with(name.instruction, "mov byte ptr ["));
    }
}

TEST(every_byte_of_a_function_agrees_with_addr2line)
{
    AUTO(object_file_free) struct object_file *file = open_program("gcc-dwarf4", NULL);
    struct code_span span = span_of("gcc-dwarf4", "start_filling");

    for (uint64_t i = 0; i < span.size; i++)
        ck_assert_text(name_at(file, span.offset + i, false),
                       output_of("addr2line -fisp -e gcc-dwarf4 %lx | tr -d '\\n' | "
                                 "sed 's/ (discr[^)]*)//g; s/ at / /g; s/ (inlined by)/;/g'; echo",
                                 span.address + i)
                           .chars);
}

TEST(lines_of_discarded_code_are_not_used)
{
    ck_assert_text(store_name("collected", "collected", "fill_pages"),
                   text_of("poke ?; poke_page %s; fill_pages %s", marked_line("fill.c", "poke_page").chars,
                           marked_line("fill.c", "fill").chars)
                       .chars);
}

TEST(a_dwo_gives_inlined_functions_if_it_is_the_units_own)
{
    static const char *const programs[] = {"gcc-split4", "gcc-split5", "clang-split4", "clang-split5"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        struct text own = text_of("%s.dwo", programs[i]);
        struct fake_root with_own = {.files = {{".dwo", own.chars}}};
        struct fake_root with_other = {.files = {{".dwo", i < 2 ? "clang-split5.dwo" : "gcc-split5.dwo"}}};
        AUTO(object_file_free) struct object_file *whole = open_program(programs[i], &with_own);
        AUTO(object_file_free) struct object_file *alone = open_program(programs[i], &with_other);
        uint64_t offset = store_in(programs[i], "fill_pages").offset;

        ck_assert_text(name_at(whole, offset, false), full_fill_name().chars);
        ck_assert_text(name_at(alone, offset, false),
                       text_of("fill_pages %s", marked_line("fill.c", "poke").chars).chars);
    }
}

TEST(a_package_gives_inlined_functions_if_it_holds_the_unit)
{
    static const char *const programs[] = {"gcc-packed4", "clang-packed4", "clang-packed5"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        struct text own = text_of("%s.dwp", programs[i]);
        struct text other = text_of("%s.dwp", programs[(i + 1) % ARRAY_SIZE(programs)]);
        struct fake_root with_own = {.files = {{".dwp", own.chars}}};
        struct fake_root with_other = {.files = {{".dwp", other.chars}}};
        AUTO(object_file_free) struct object_file *whole = open_program(programs[i], &with_own);
        AUTO(object_file_free) struct object_file *alone = open_program(programs[i], &with_other);
        uint64_t offset = store_in(programs[i], "fill_pages").offset;

        ck_assert_text(name_at(whole, offset, false), full_fill_name().chars);
        ck_assert_text(name_at(alone, offset, false),
                       text_of("fill_pages %s", marked_line("fill.c", "poke").chars).chars);
    }
}

static struct text folded_name(const char *inlined, const char *function)
{
    return text_of("%s %s; %s %s", inlined, marked_line("folded.c", inlined).chars, function,
                   marked_line("folded.c", function).chars);
}

TEST(folded_functions_give_the_frames_of_one_of_them)
{
    static const char *const programs[] = {"gold-folded", "lld-folded", "mold-folded"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        struct text name = store_name(programs[i], programs[i], "\\(wipe_accounts\\|reset_sessions\\)");

        ck_assert_msg(streq(name.chars, folded_name("wipe_one", "wipe_accounts").chars) ||
                          streq(name.chars, folded_name("reset_one", "reset_sessions").chars),
                      "%s: %s", programs[i], name.chars);
    }
}

TEST(a_file_without_sections_has_its_exported_names_and_its_rules)
{
    static const char *const programs[] = {"gnu-hash", "sysv-hash"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        AUTO(object_file_free)
        struct object_file *file = open_program(text_of("%s-no-sections", programs[i]).chars, NULL);
        uint64_t offset = store_in(programs[i], "fill_pages").offset;
        struct unwind_rule rule;

        ck_assert_text(name_at(file, offset, false), "fill_pages ?");
        ck_assert_text(name_at(file, span_of(programs[i], "main").offset, false), "main ?");
        ck_assert_text(name_at(file, span_of(programs[i], "start_filling").offset, false), "");
        object_file_rule(file, offset, false, &rule);
        ck_assert_int_eq(rule.step, UNWIND_CALL);
    }
}

TEST(a_stripped_function_gets_no_name)
{
    ck_assert_text(store_name("stripped", "bfd-pie", "fill_pages"), "");
}

TEST(a_name_ends_where_its_function_does)
{
    AUTO(object_file_free) struct object_file *file = open_program("frames", NULL);
    uint64_t aliased = span_of("frames", "public_name").offset, unsized = span_of("frames", "unsized").offset;

    ck_assert_text(name_at(file, aliased, false), "public_name ?");
    ck_assert_text(name_at(file, aliased + 1, false), "");
    ck_assert_text(name_at(file, unsized + 1, false), "unsized ?");
    ck_assert_text(name_at(file, unsized + 2, false), "");
    ck_assert_text(name_at(file, span_of("frames", "at_framed").offset, false), "ordinary ?");
    ck_assert_text(name_at(file, UINT64_MAX, false), "");
    ck_assert_text(name_at(file, 0, true), "");
}

TEST(a_return_address_is_named_by_its_call)
{
    AUTO(object_file_free) struct object_file *file = open_program("frames", NULL);
    struct code_span next = span_of("frames", "never_returns");
    struct code_name name;

    ck_assert_text(name_at(file, next.offset, true), "ordinary ?");
    object_file_name(file, next.offset, true, &name);
    ck_assert_ptr_null(name.instruction);
    ck_assert_uint_eq(name.address, next.address);
    ck_assert_text(name_at(file, span_of("frames", "bare_sigreturn").offset, true), "bare_sigreturn ?");
}

TEST(an_instruction_is_right_or_unknown)
{
    AUTO(object_file_free) struct object_file *file = open_program("frames", NULL);
    uint64_t offset = span_of("frames", "split.*").offset;
    struct code_name name;

    object_file_name(file, offset, false, &name);
    ck_assert_str_eq(name.levels[0].function, "split");
    ck_assert_str_eq(name.instruction, "mov byte ptr [rdi], 1");
    object_file_name(file, offset + 3, false, &name);
    ck_assert(!name.instruction || strstr(name.instruction, "rdx*4"));
}

TEST(plt_stubs_are_named_for_their_targets)
{
    static const char *const programs[] = {"bfd-pie",  "bfd-fixed",  "lld-pie",
                                           "mold-pie", "mold-fixed", "ibt"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        AUTO(object_file_free) struct object_file *file = open_program(programs[i], NULL);
        struct text label = output_of("objdump -d %s | grep -m1 '^0.*<madvise[@$]plt>:'", programs[i]);

        ck_assert_text(name_at(file, span_at(programs[i], strtoull(label.chars, NULL, 16)).offset, false),
                       "madvise@plt ?");
    }
}

TEST(cpp_is_demangled_at_every_level)
{
    ck_assert_text(
        store_name("cpp", "cpp", "_ZN5store.*fill.*"),
        text_of("store::(anonymous namespace)::poke %s; "
                "store::Table<char>::set(unsigned long) %s; store::Table<char>::fill(unsigned long) %s",
                marked_line("fill.cpp", "poke").chars, marked_line("fill.cpp", "set").chars,
                marked_line("fill.cpp", "fill").chars)
            .chars);
}

TEST(both_rust_schemes_are_demangled)
{
    struct text outermost = text_of("; fill::store::fill_pages %s", marked_line("fill.rs", "fill").chars);
    struct text legacy = store_name("rust", "rust", "_ZN.*fill_pages.*");
    struct text v0 = store_name("rust-v0", "rust-v0", "_R.*fill_pages.*");

    ck_assert_msg(starts_with(legacy.chars, "core::ptr::write_volatile "), "%s", legacy.chars);
    ck_assert_msg(ends_with(legacy.chars, outermost.chars), "%s", legacy.chars);
    ck_assert_msg(starts_with(v0.chars, "core::ptr::write_volatile::<u8> "), "%s", v0.chars);
    ck_assert_msg(ends_with(v0.chars, outermost.chars), "%s", v0.chars);
}

TEST(go_needs_no_symbols)
{
    struct text expected = text_of("main.poke %s; main.fillPages %s", marked_line("fill.go", "poke").chars,
                                   marked_line("fill.go", "fill").chars);

    ck_assert_text(store_name("go", "go", "main.fillPages"), expected.chars);
    ck_assert_text(store_name("go-stripped", "go", "main.fillPages"), expected.chars);
    ck_assert_text(store_name("go-external-stripped", "go-external", "main.fillPages"), expected.chars);
    ck_assert_text(store_name("go-lld", "go-lld", "main.fillPages"), expected.chars);

    AUTO(object_file_free) struct object_file *bare = open_program("go-no-sections", NULL);
    ck_assert_text(name_at(bare, store_in("go-lld", "main.fillPages").offset, false), expected.chars);
}

TEST(a_32_bit_file_has_names_and_no_rules)
{
    AUTO(object_file_free) struct object_file *file = open_program("i386", NULL);
    uint64_t offset = span_of("i386", "twice").offset;
    struct unwind_rule rule;

    ck_assert_text(name_at(file, offset, false), "twice <stdin>:1");
    object_file_rule(file, offset, false, &rule);
    ck_assert_int_eq(rule.step, UNWIND_STOP);
}

TEST(libc_functions_have_their_public_names)
{
    static const char *const functions[] = {"malloc", "free", "read", "fork", "pthread_create", "printf"};
    AUTO(object_file_free) struct object_file *file = open_program(LIBC, NULL);

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        struct text line = output_of("nm -D " LIBC " | grep ' %s@@'", functions[i]);

        ck_assert_text(name_at(file, span_at(LIBC, strtoull(line.chars, NULL, 16)).offset, false),
                       text_of("%s ?", functions[i]).chars);
    }
}

TEST(the_vdso_has_names_and_rules)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    struct object_section section;
    struct unwind_rule rule = {0};

    ck_assert_ok(object_file_open_vdso(&file));
    for (unsigned i = 0; object_file_section(file, i, &section) && !streq(section.name, ".text");)
        i++;
    for (uint64_t at = section.offset; !rule.step && at < section.offset + section.size; at++)
        if (streq(name_at(file, at, false).chars, "clock_gettime ?"))
            object_file_rule(file, at, false, &rule);
    ck_assert_int_eq(rule.step, UNWIND_CALL);
}

TEST(demangling_keeps_what_it_does_not_know)
{
    static const char *const cases[][2] = {
        {"_Z4fillPci.constprop.0", "fill(char*, int)"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"_ZN3app4fill17h0123456789abcdefE.llvm.42", "app::fill"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"__GI___libc_malloc", "__libc_malloc"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"_Zebra", "_Zebra"},
        {"", ""},
    };
    char name[CODE_NAME_MAX_TEXT];

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        demangle(cases[i][0], name);
        ck_assert_str_eq(name, cases[i][1]);
    }
}

TEST(a_name_that_doubles_35_times_is_cut_short)
{
    struct text symbol = text_of("_Z1f1AIiiE");
    char name[CODE_NAME_MAX_TEXT];

    for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *previous; previous++)
        symbol = text_of("%sS_IS%c_S%c_E", symbol.chars, *previous, *previous);
    demangle(symbol.chars, name);
    ck_assert(starts_with(name, "f(A<int, int>, A<A<int, int>, A<int, int> >"));
    ck_assert(ends_with(name, "..."));
    ck_assert_uint_eq(strlen(name), CODE_NAME_MAX_TEXT - 1);
}
