#include "base/text.h"
#include "unit.h"

#include <errno.h>

TEST(bytes_that_are_not_utf8_are_escaped)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"é\xf0\x9f\x98\x80\n", "é\xf0\x9f\x98\x80\n"},
        {"a\xffz", "a\\xffz"},
        {"cut\xc3", "cut\\xc3"},
        {"\xc0\x80", "\\xc0\\x80"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past U+10FFFF */
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};

        ck_assert_ok(text_append_valid(&out, cases[i][0], strlen(cases[i][0])));
        ck_assert_str_eq(out.data, cases[i][1]);
        ck_assert(text_is_valid(cases[i][0], strlen(cases[i][0])) == streq(cases[i][0], cases[i][1]));
    }
    ck_assert(!text_is_valid("a\0b", 3));
}

TEST(printable_text_cannot_steer_a_terminal)
{
    AUTO_BUFFER struct buffer out = {0};

    /* ESC, newline, DEL, the one-byte CSI and a right-to-left mark. */
    ck_assert_ok(text_append_printable(&out, "\x1b[2J\n\x7f \xc2\x9b \xe2\x80\x8f é"));
    ck_assert_str_eq(out.data, "\\x1b[2J\\x0a\\x7f \\xc2\\x9b \\xe2\\x80\\x8f é");
}

TEST(escaping_random_bytes_gives_valid_text_that_needs_no_more)
{
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        AUTO_BUFFER struct buffer once = {0}, twice = {0};
        char bytes[13] = {0};

        for (size_t i = 0; i + 1 < sizeof(bytes); i++)
            bytes[i] = (char)(1 + rand_r(&seed) % 255);
        text_append_printable(&once, bytes);
        text_append_printable(&twice, once.data);
        ck_assert(text_is_valid(once.data, once.size) && streq(once.data, twice.data));
    }
}

TEST(a_buffer_stops_at_its_limit_and_remembers_that)
{
    AUTO_BUFFER struct buffer buffer = {.limit = 5};

    ck_assert_ok(buffer_printf(&buffer, "%d", 1234));
    ck_assert_int_eq(buffer_append(&buffer, "56", 2), -ENOBUFS);
    ck_assert_ok(buffer_append(&buffer, "5", 1));
    ck_assert_int_eq(buffer.error, -ENOBUFS);
    buffer_drop_front(&buffer, 2);
    ck_assert_str_eq(buffer.data, "345");
    buffer_clear(&buffer);
    ck_assert(buffer.error == 0 && streq(buffer.data, ""));
}
