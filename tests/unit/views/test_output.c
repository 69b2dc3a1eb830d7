#include "output/csv.h"
#include "output/grid.h"
#include "output/words.h"
#include "query/query.h"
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
    AUTO(json_decref) json_t *columns = json_pack("[sssssss]", "a", "b", "c", "d", "e", "f", "g");
    AUTO(json_decref)
    json_t *row = json_pack("{ss ss si ss ss ss sn}", "a", "=1+1", "b", " @x,\"y\"", "c", -5, "d", "-2.5",
                            "e", "-2+3", "f", "\t=1\n", "g");
    AUTO_BUFFER struct buffer out = {0};

    csv_append_line(&out, columns, row);
    ck_assert_str_eq(out.data, "'=1+1,\"' @x,\"\"y\"\"\",-5,-2.5,'-2+3,\\x09=1\\x0a,\n");
}

TEST(rows_fit_every_width_and_keep_count_and_function)
{
    AUTO(json_decref)
    json_t *columns = json_pack("[ssssss]", "comm", "function", "source", "object", "count", "time_ns");
    AUTO(json_decref)
    json_t *rows =
        json_pack("[{ss ss ss ss si si}]", "comm", "postgres", "function", "a::b<int>::fill(char*, int)",
                  "source", "/build/src/backend/storage/buffer.c:120", "object",
                  "/usr/lib/postgresql/15/bin/postgres", "count", 1234567, "time_ns", 1500000);

    for (size_t width = 30; width < 160; width++) {
        AUTO(grid_free) struct grid *grid = NULL;
        AUTO_BUFFER struct buffer line = {0};

        ck_assert_ok(grid_new(columns, rows, (struct grid_options){.width = width}, &grid));
        grid_append_row(grid, json_array_get(rows, 0), &line);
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
