#include "query/query.h"
#include "text/csv.h"
#include "text/grid.h"
#include "text/words.h"
#include "unit.h"

TEST(long_names_keep_their_useful_part)
{
    static const char vector[] =
        "void std::vector<std::pair<int, long>, std::allocator<int> >::_M_realloc_insert<int>(int&&)";
    static const struct {
        const char *name;
        size_t width;
        const char *expected;
    } cases[] = {
        {vector, 45, "void std::vector<>::_M_realloc_insert<>()"},
        {vector, 26, "~vector::_M_realloc_insert"},
        {vector, 24, "~_M_realloc_insert"},
        {"search::index::Builder<long>::add(int)", 13, "~Builder::add"},
        {"a::Less<int>::operator()(int, int)", 17, "~Less::operator()"},
        {"ns::Table<Key, Value>::operator<<(Stream&, int)", 26, "ns::Table<>::operator<<()"},
        {"github.com/a/b/store.(*Cache).Fill", 20, "~store.(*Cache).Fill"},
        {"<app::cache::Shard<K,V> as core::ops::drop::Drop>::drop", 30, "app::cache::Shard<K,V>::drop"},
        {"<app::cache::Shard<K,V> as core::ops::drop::Drop>::drop", 12, "~Shard::drop"},
        {"<unclosed as Trait", 9, "<unclose~"},
        {vector, SIZE_MAX, "void std::vector<>::_M_realloc_insert<>()"},
        {"github.com/some/organisation/project/internal/store.(*Cache).Fill", SIZE_MAX,
         "github.com/some/organisation/project/internal/store.(*Cache).Fill"},
        {"libverylongname.so.1+0x1234", 12, "~so.1+0x1234"},
        {"short", 5, "short"},
        {"short", 0, ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};

        append_function(&out, cases[i].name, cases[i].width);
        ck_assert_str_eq(out.data ?: "", cases[i].expected);
    }
}

TEST(no_csv_cell_starts_a_formula_and_negative_numbers_stay)
{
    static const struct value values[] = {
        {VALUE_TEXT, .text = "=1+1"},
        {VALUE_TEXT, .text = " @x,\"y\""},
        {VALUE_INTEGER, .integer = -5},
        {VALUE_TEXT, .text = "-2.5"},
        {VALUE_TEXT, .text = "-2+3"},
        {VALUE_TEXT, .text = "\t=1\n"},
        {0},
    };
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(row_unref) struct row *row = row_new();
    AUTO_BUFFER struct buffer out = {0};

    ck_assert_ok(answer_new(NULL, &answer));
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        row_set(row, answer_add_foreign_column(answer, "a"), values[i]);
    csv_append_row(&out, answer, row);
    ck_assert_str_eq(out.data, "'=1+1,\"' @x,\"\"y\"\"\",-5,-2.5,'-2+3,\\x09=1\\x0a,\n");
}

TEST(rows_fit_every_width_and_keep_count_and_function)
{
    AUTO(answer_free) struct answer *answer = NULL;
    struct row *row = row_new();

    row_set_text(row, FIELD_COMM, "postgres");
    row_set_text(row, FIELD_FUNCTION, "a::b<int>::fill(char*, int)");
    row_set_text(row, FIELD_SOURCE, "/build/src/backend/storage/buffer.c:120");
    row_set_text(row, FIELD_OBJECT, "/usr/lib/postgresql/15/bin/postgres");
    row_set_count(row, FIELD_COUNT, 1234567);
    row_set_count(row, FIELD_TIME_NS, 1500000);
    ck_assert_ok(answer_new(NULL, &answer) ?: answer_add_row(answer, row));
    answer_set_columns_like(answer, row_ref(row));
    for (size_t width = 30; width < 160; width++) {
        AUTO(grid_free) struct grid *grid = NULL;
        AUTO_BUFFER struct buffer line = {0};

        ck_assert_ok(grid_new(answer, &answer->rows, (struct grid_options){.width = width}, &grid));
        grid_append_row(grid, row, &line);
        ck_assert_msg(text_width(line.data) <= width && strstr(line.data, "1,234,567") &&
                          strstr(line.data, "fill"),
                      "at %zu: %s", width, line.data);
    }
}

TEST(figures_have_three_digits)
{
    ck_assert_str_eq(human_duration(999.6).text, "1.00us");
    ck_assert_str_eq(human_duration(12345678).text, "12.3ms");
    ck_assert_str_eq(human_bytes(1720320).text, "1.64MiB");
    ck_assert_str_eq(human_rate(450000).text, "450k");
    ck_assert_str_eq(human_rate(0.01).text, "0.1");
}
