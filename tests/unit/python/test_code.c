/* The tables are what each version compiles for one function, and the lines are its own account of them. */
#include "python_code.h"
#include "runtimes/runtime.h"
#include "unit.h"

#include <stdio.h>

#define FIRST_LINE 10
#define TEXT(literal) ((struct part){literal, sizeof(literal) - sizeof(*(literal)), sizeof(*(literal))})

struct part {
    const void *bytes;
    size_t size, width;
};

struct line_start {
    uint32_t offset;
    int line; /* 0: none */
};

static void assert_named(uint32_t version, const struct part parts[PYTHON_PARTS], uint32_t offset,
                         const char *function, const char *source)
{
    AUTO_BUFFER struct buffer copy = {0}, found = {0}, found_source = {0};
    struct python_code head = {.version = version, .first_line = FIRST_LINE};

    for (int i = 0; i < PYTHON_PARTS; i++)
        head.parts[i] = (struct python_part){parts[i].size, parts[i].width};
    buffer_append(&copy, &head, sizeof(head));
    for (int i = 0; i < PYTHON_PARTS; i++)
        buffer_append(&copy, parts[i].bytes ?: "", parts[i].size);
    runtime_of_kind(OBJECT_PYTHON)
        ->name_code((struct runtime_code){copy.data, copy.size, offset}, &found, &found_source);
    buffer_append(&found, "", 1);
    buffer_append(&found_source, "", 1);
    ck_assert_str_eq(found.data, function);
    ck_assert_str_eq(found_source.data, source);
}

/* The last of `starts` is the end of the bytecode. */
static void assert_lines(uint32_t version, struct part table, const struct line_start *starts, size_t count)
{
    const struct part parts[PYTHON_PARTS] = {TEXT("f"), TEXT("f.py"), table};

    for (size_t i = 0; i + 1 < count; i++) {
        char source[32] = "f.py";

        if (starts[i].line)
            snprintf(source, sizeof(source), "f.py:%d", starts[i].line);
        for (uint32_t offset = starts[i].offset; offset < starts[i + 1].offset; offset += 2)
            assert_named(version, parts, offset, "f", source);
    }
    assert_named(version, parts, PYTHON_NOT_STARTED, "f", "f.py:10");
}

TEST(lines_of_3_9)
{
    static const struct line_start starts[] = {{0, 11},   {8, 12},   {12, 213}, {14, 12},  {20, 214},
                                               {22, 215}, {26, 217}, {28, 215}, {30, 217}, {38, 0}};

    assert_lines(9,
                 TEXT("\x00\x01\x08\x01\x04\x7f\x00\x4a\x02\x80\x00\xb7\x06\x7f\x00\x4b\x02\x01\x04\x02\x02"
                      "\xfe\x02\x02"),
                 starts, ARRAY_SIZE(starts));
}

TEST(lines_of_3_10)
{
    static const struct line_start starts[] = {{0, 11},   {8, 12},   {12, 213}, {14, 12},
                                               {20, 214}, {22, 215}, {26, 217}, {34, 0}};

    assert_lines(10, TEXT("\x08\x01\x04\x01\x00\x7f\x02\x4a\x00\x81\x06\xb6\x00\x7f\x02\x4b\x04\x01\x08\x02"),
                 starts, ARRAY_SIZE(starts));
}

TEST(lines_of_3_13)
{
    static const struct line_start starts[] = {{0, 10},   {2, 11},   {12, 12},  {24, 213}, {26, 12},
                                               {40, 11},  {44, 214}, {46, 215}, {48, 217}, {52, 0},
                                               {54, 217}, {58, 0},   {64, 0}};

    assert_lines(
        13,
        TEXT("\x80\x00\xdb\x0d\x0e\x88\x01\xdc\x08\x09\x88\x21\xf0\x52\x06\x00\x0b\x0c\xf6\x53\x06\x49\x03"
             "\x09\x0d\xf1\x03\x00\x0e\x0f\xf0\x56\x06\x03\x05\x0e\xd8\x0f\x10\xe1\x0c\x0d\xf8\x89\x41\xfa"),
        starts, ARRAY_SIZE(starts));
}

TEST(a_table_that_was_not_copied_gives_no_line)
{
    for (uint32_t version = PYTHON_OLDEST; version <= PYTHON_NEWEST; version++)
        assert_named(version, (struct part[PYTHON_PARTS]){TEXT("f"), TEXT("f.py")}, 0, "f", "f.py");
}

TEST(strings_of_each_width_become_utf_8)
{
    assert_named(11, (struct part[PYTHON_PARTS]){TEXT("gr\xf6\xdf"), TEXT(u"測.py")}, 0, "größ", "測.py");
    assert_named(11, (struct part[PYTHON_PARTS]){TEXT(U"𠮷"), TEXT(u"\xdcff.py")}, 0, "𠮷", "\xff.py");
}

TEST(a_function_qualifies_only_its_own_name)
{
    struct part parts[PYTHON_PARTS] = {TEXT("fill"), TEXT("f.py"), {0}, TEXT("Cache.fill")};

    assert_named(9, parts, 0, "Cache.fill", "f.py");
    parts[PYTHON_QUALIFIED_NAME] = TEXT("Cache.refill");
    assert_named(9, parts, 0, "fill", "f.py");
}

TEST(code_has_the_owner_that_its_path_shows)
{
    static const struct {
        const char *function, *source;
        enum code_owner owner;
    } cases[] = {
        {"fill", "/srv/app/lib/cache.py:3", OWNER_USER},
        {"<module>", "<string>:1", OWNER_USER},
        {"ones", "/usr/lib/python3/dist-packages/numpy/core/numeric.py:205", OWNER_PACKAGE},
        {"ones", "/srv/app/.venv/lib/python3.12/site-packages/numpy/_core/numeric.py:205", OWNER_PACKAGE},
        {"<module>", "/srv/app/.venv/bin/gunicorn:8", OWNER_PACKAGE},
        {"loads", "/usr/lib/python3.11/json/__init__.py:346", OWNER_STANDARD_LIBRARY},
        {"_find_and_load", "<frozen importlib._bootstrap>:1178", OWNER_STANDARD_LIBRARY},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(runtime_of_kind(OBJECT_PYTHON)->owner_of(cases[i].function, cases[i].source) ==
                          cases[i].owner,
                      "%s", cases[i].source);
}
