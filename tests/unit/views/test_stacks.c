#include "base/buffer.h"
#include "base/table.h"
#include "sample.h"
#include "unit.h"
#include "views/charts.h"
#include "views/diff.h"
#include "views/flame.h"

TEST(flame_is_depth_first_by_name_and_keeps_incomplete_stacks_apart)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    AUTO(flame_free) struct flame *flame = NULL;
    AUTO_BUFFER struct buffer text = {0};
    struct fault_row cut = sample_fault(&sample, sample_stack(&sample, "/bin/app", "main b", false), 8);

    sample_add(&sample, "main b leaf", 1);
    sample_add(&sample, "main a leaf", 2);
    sample_add(&sample, "main b", 4);
    profile_put_fault(sample.profile, &cut);
    ck_assert_ok(flame_new(false, &flame));
    ck_assert_ok(
        flame_add(flame, sample.profile, sample.query, 0, (enum query_sort[]){SORT_COUNT, SORT_TIME}, 2));
    ck_assert_ok(flame_finish(flame));
    for (size_t i = 0; i < flame_count(flame); i++) {
        const struct flame_node *node = flame_node(flame, i);

        buffer_printf(&text, "%u:%s=%d ", node->depth, flame_name(flame, node->name), (int)node->total[0]);
        ck_assert_uint_eq(node->total[1], node->total[0] * 1000);
    }
    ck_assert_str_eq(
        text.data,
        "0:all=15 1:app=15 2:[incomplete]=8 3:main=8 4:b=8 2:main=7 3:a=2 4:leaf=2 3:b=5 4:leaf=1 ");
}

TEST(diff_matches_stacks_across_load_addresses_and_compiler_clones)
{
    AUTO_SAMPLE struct sample before = sample_new(CAPTURE_STACKS, 0x1000),
                              after = sample_new(CAPTURE_STACKS, 0x9000);
    AUTO(json_decref) json_t *answer = NULL;

    sample_add(&before, "main gone", 30);
    sample_add(&before, "main fill.isra.0", 100);
    sample_add(&before, "main same", 7);
    sample_add(&after, "main same", 7);
    sample_add(&after, "main fill.constprop.1", 110);
    sample_add(&after, "main new", 50);
    ck_assert_ok(query_set(before.query, "by", "stack", NULL));
    answer = AS_JSON(diff_answer, before.profile, after.profile, before.query);
    assert_rows(json_object_get(answer, "rows"), "before,after,delta",
                "[[0,50,50],[30,0,-30],[100,110,10],[7,7,0]]");
}

TEST(stem_drops_only_what_compilers_add)
{
    static const char *const names[][2] = {
        {"f.cold", "f"},
        {"g(int) [clone .isra.0]", "g(int)"},
        {"a::b::h0123456789abcdef", "a::b"},
        {"main.part.Read", "main.part.Read"},
        {"libc.so.6+0x12", "libc.so.6+0x12"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        ck_assert_uint_eq(function_stem_length(names[i][0]), strlen(names[i][1]));
}

TEST(timeline_keeps_every_fault_under_random_spans)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    AUTO(table_free) struct table *cells = NULL;
    struct time_axis axis;
    double put = 0, charted = 0;
    unsigned seed = 1;

    for (int i = 0; i < 500; i++) {
        struct fault_row fault = sample_fault(&sample, 0, 1 + rand_r(&seed) % 5);

        fault.bucket_ns = fault.span.first_ns = BEGAN_NS + rand_r(&seed);
        fault.span.last_ns = fault.span.first_ns + (fault.count > 1 ? rand_r(&seed) % 300000000 : 0);
        put += (double)fault.count;
        profile_put_fault(sample.profile, &fault);
    }
    ck_assert_ok(timeline_new(sample.profile, sample.query, 50, false, &axis, &cells));
    ck_assert_uint_le(axis.steps, 50);
    TABLE_FOREACH (cells, id)
        charted += ((struct timeline_cell *)table_row(cells, id))->count[CAUSE_ZERO_FILL];
    ck_assert_double_eq_tol(charted, put, 0.01);
}
