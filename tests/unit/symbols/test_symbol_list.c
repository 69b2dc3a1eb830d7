/* kallsyms, System.map and nm output. */
#include "fixture.h"
#include "symbols/symbol_list.h"

#include <errno.h>

static struct symbol_list *parse(const char *text)
{
    AUTO_CLOSE int fd = memory_file(text, strlen(text));
    struct symbol_list *list = NULL;

    ck_assert_ok(symbol_list_read(fd, &list, NULL));
    return list;
}

TEST(kallsyms_names_only_what_lies_in_a_function)
{
    AUTO(symbol_list_free)
    struct symbol_list *list = parse("ffffffffc0001000 t fuse_open\t[fuse]\n"
                                     "ffffffffc0001100 t fuse_last\t[fuse]\n"
                                     "ffffffffc0009000 t loop_first\t[loop]\n"
                                     "0000000000001000 A cpu_debug_store\n"
                                     "ffffffff81000000 T _stext\n"
                                     "ffffffff81000000 T startup_64\n"
                                     "ffffffff81000100 T __memcpy\n"
                                     "ffffffff81000100 W memcpy\n"
                                     "ffffffff81000200 T _etext\n"
                                     "ffffffff82000000 D jiffies\n");
    const char *module;

    ck_assert_pstr_eq(symbol_list_find(list, 0xffffffff810000ff, &module), "startup_64");
    ck_assert_ptr_null(module);
    ck_assert_pstr_eq(symbol_list_find(list, 0xffffffff81000100, NULL), "memcpy");
    ck_assert_pstr_eq(symbol_list_find(list, 0xffffffffc0001fff, &module), "fuse_last");
    ck_assert_pstr_eq(module, "fuse");
    ck_assert_ptr_null(symbol_list_find(list, 0xffffffffc0002000, NULL));
    ck_assert_ptr_null(symbol_list_find(list, 0xffffffff81000200, NULL));
    ck_assert_ptr_null(symbol_list_find(list, 0xffffffff82000000, NULL));
    ck_assert_ptr_null(symbol_list_find(list, 0x1000, NULL));
    ck_assert(symbol_list_in_kernel_image(list, 0xffffffff81000100));
    ck_assert(!symbol_list_in_kernel_image(list, 0xffffffffc0001000));
}

TEST(a_symbol_without_a_name_only_ends_the_one_before)
{
    static const char text[] = "1000 T first\n1100 T \0lost\n1200 T last\n";
    AUTO(symbol_list_free) struct symbol_list *list = NULL;

    ck_assert_ok(symbol_list_parse(text, sizeof(text) - 1, &list, NULL));
    ck_assert_pstr_eq(symbol_list_find(list, 0x10ff, NULL), "first");
    ck_assert_ptr_null(symbol_list_find(list, 0x1100, NULL));
}

TEST(padding_before_a_function_is_not_kept)
{
    AUTO(symbol_list_free)
    struct symbol_list *list = parse("1000 T __pfx_first\n1010 T first\n1100 D table\n1200 T last\n");

    ck_assert_uint_eq(symbol_list_count(list), 3);
    ck_assert_pstr_eq(symbol_list_find(list, 0x1010, NULL), "first");
    ck_assert_pstr_eq(symbol_list_find(list, 0x1200, NULL), "last");
}

TEST(hidden_addresses_name_nothing)
{
    AUTO(symbol_list_free)
    struct symbol_list *list = parse("0000000000000000 T _stext\n0000000000000000 t f\t[m]\n");

    ck_assert_uint_eq(symbol_list_count(list), 0);
    ck_assert_ptr_null(symbol_list_find(list, 0, NULL));
    ck_assert_ptr_null(symbol_list_find(list, 0xffffffff81000000, NULL));
    ck_assert(!symbol_list_in_kernel_image(list, 0xffffffff81000000));
}

TEST(nm_output_is_read_in_all_its_forms)
{
    AUTO(symbol_list_free)
    struct symbol_list *list = parse("\xef\xbb\xbf"
                                     "1000 T _Z4fillPc\r\n"
                                     "\napp.o:\n"
                                     "                 U malloc\n"
                                     "0000000000001100 0000000000000010 t sized\n"
                                     "0x1200  W  copy(int (&) [3], char) [clone .cold]\n"
                                     "1300 T located\t/src/app.c:3\r"
                                     "1400 T last");

    ck_assert_pstr_eq(symbol_list_find(list, 0x10ff, NULL), "fill(char*)");
    ck_assert_pstr_eq(symbol_list_find(list, 0x110f, NULL), "sized");
    ck_assert_ptr_null(symbol_list_find(list, 0x1110, NULL));
    ck_assert_pstr_eq(symbol_list_find(list, 0x1200, NULL), "copy(int (&) [3], char) [clone .cold]");
    ck_assert_pstr_eq(symbol_list_find(list, 0x1300, NULL), "located");
    ck_assert_pstr_eq(symbol_list_find(list, 0x1410, NULL), "last");
    ck_assert_ptr_null(symbol_list_find(list, 0x7f0000000000, NULL));
}

TEST(other_text_is_refused)
{
    struct symbol_list *list = NULL;
    struct error error;

    ck_assert_int_eq(symbol_list_parse("hello\n", 6, &list, &error), -EINVAL);
    ck_assert_ptr_nonnull(strstr(error.text, "kallsyms"));
    ck_assert_int_eq(symbol_list_parse(NULL, 0, &list, &error), -EINVAL);
}
