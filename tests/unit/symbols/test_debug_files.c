/* Separate debug files are found, verified, and opened only through the opener. */
#include "fixture.h"

#include <sys/stat.h>

static struct text build_id(const char *program)
{
    return output_of("readelf -n %s 2>/dev/null | sed -n 's/.*Build ID: //p'", program);
}

static struct text build_id_path(const char *program)
{
    struct text id = build_id(program);

    return text_of("/usr/lib/debug/.build-id/%.2s/%s.debug", id.chars, id.chars + 2);
}

static struct text name_with(const char *program, const char *unstripped, struct fake_root root)
{
    AUTO(object_file_free) struct object_file *file = open_program(program, &root);

    return name_at(file, store_in(unstripped, "fill_pages").offset, false);
}

static struct fake_root root_with(const char *path, const char *program)
{
    return (struct fake_root){.files = {{path, program}}};
}

TEST(a_debug_file_is_found_by_build_id_or_link)
{
    struct text by_id = build_id_path("linked"), expected = full_fill_name();
    const char *const paths[] = {by_id.chars, "/opt/app/linked.debug", "/opt/app/.debug/linked.debug",
                                 "/usr/lib/debug/opt/app/linked.debug"};

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        ck_assert_text(name_with("linked", "bfd-pie", root_with(paths[i], "debug/linked.debug")),
                       expected.chars);
    ck_assert_text(name_with("linked-no-id", "no-id", root_with(".debug", "debug/linked-no-id.debug")),
                   expected.chars);
}

TEST(another_builds_debug_file_is_refused)
{
    ck_assert_text(name_with("linked", "bfd-pie", root_with(".debug", "debug/linked-other.debug")), "");
    ck_assert_text(name_with("linked-no-id", "no-id", root_with(".debug", "debug/linked-other-no-id.debug")),
                   "");
}

TEST(a_link_that_finds_the_object_itself_looks_further)
{
    struct fake_root root = {
        .files = {{"/.debug/linked.debug", "debug/linked.debug"}, {"/linked.debug", "linked"}}};

    ck_assert_text(name_with("linked", "bfd-pie", root), full_fill_name().chars);
}

static struct text name_without_inlined(void)
{
    return text_of("fill_pages %s", marked_line("fill.c", "fill").chars);
}

TEST(dwz_names_come_from_the_verified_shared_file)
{
    struct fake_root root = {
        .files = {{"/dwz.debug", "debug/dwz.debug"}, {"/common.debug", "debug/common.debug"}}};
    struct text by_id = build_id_path("debug/common.debug");

    ck_assert_text(name_with("dwz", "bfd-pie", root), full_fill_name().chars);
    root.files[1].program = "debug/linked-other.debug";
    ck_assert_text(name_with("dwz", "bfd-pie", root), name_without_inlined().chars);
    root.files[1].suffix = by_id.chars;
    root.files[1].program = "debug/common.debug";
    ck_assert_text(name_with("dwz", "bfd-pie", root), full_fill_name().chars);
}

TEST(libdw_does_not_open_the_shared_file_itself)
{
    ck_assert_text(name_with("dwz-here", "bfd-pie", (struct fake_root){0}), name_without_inlined().chars);
    ck_assert_text(name_with("dwz-here", "bfd-pie", root_with("/here.debug", "debug/here.debug")),
                   full_fill_name().chars);
}

TEST(mini_debug_info_names_functions)
{
    ck_assert_text(name_with("mini", "bfd-pie", (struct fake_root){0}), "fill_pages ?");
}

TEST(a_debug_file_alone_names_addresses)
{
    AUTO(object_file_free) struct object_file *file = open_program("debug/linked.debug", NULL);
    struct code_name name;

    object_file_name_address(file, store_in("bfd-pie", "fill_pages").address, false, &name);
    ck_assert_uint_eq(name.level_count, 3);
    ck_assert_str_eq(name.levels[2].function, "fill_pages");
    ck_assert_ptr_null(name.instruction);
}

TEST(rules_from_eh_frame_need_no_debug_file)
{
    struct fake_root root = {0};
    AUTO(object_file_free) struct object_file *file = open_program("linked", &root);
    struct unwind_rule rule;

    object_file_rule(file, store_in("bfd-pie", "fill_pages").offset, false, &rule);
    ck_assert_int_eq(rule.step, UNWIND_CALL);
    ck_assert_uint_eq(root.opens, 0);
}

static struct text identity_of(const char *program)
{
    AUTO(object_file_free) struct object_file *file = open_program(program, NULL);

    return text_of("%s", object_file_identity(file));
}

TEST(identity_is_the_build_id_or_a_hash)
{
    ck_assert_text(identity_of("bfd-pie"), build_id("bfd-pie").chars);
    ck_assert_text(identity_of("no-id"),
                   output_of("xxh128sum no-id 2>/dev/null | sed 's/^/xxh3:/; s/ .*//'").chars);
}

TEST(a_file_overwritten_in_place_names_nothing)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    const struct timespec touched[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    uint64_t offset = store_in("bfd-pie", "fill_pages").offset;

    read_program("bfd-pie", &first);
    read_program("other", &second);
    AUTO_CLOSE int fd = memory_file(first.data, first.size);

    ck_assert_ok(object_file_open(dup(fd), "/app", (struct debug_opener){0}, &file));
    ck_assert_ok(futimens(fd, touched));
    ck_assert_text(name_at(file, offset, false), full_fill_name().chars);
    ck_assert_ok(pwrite(fd, second.data, MIN(first.size, second.size), 0));
    ck_assert_text(name_at(file, offset, false), "");
    ck_assert_ok(ftruncate(fd, 0));
    ck_assert_text(name_at(file, offset, false), "");
}
