/* A snapshot is untrusted, so its numbers may be anything. The sanitizers judge what the views make of them.
 */
#include "base/table.h"
#include "query/growth.h"
#include "query/resident.h"
#include "sample.h"
#include "unit.h"
#include "views/breakdown.h"
#include "views/diff.h"
#include "views/memory.h"

static uint64_t wild(unsigned *seed)
{
    static const uint64_t edges[] = {0, 1, 4096, INT32_MAX, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};

    return edges[rand_r(seed) % ARRAY_SIZE(edges)] + rand_r(seed) % 3 - 1;
}

static void add_wild_rows(struct sample *sample, unsigned *seed)
{
    struct profile *profile = sample->profile;
    uint32_t object = sample_object(sample, "/data");
    struct fault_row fault = sample_fault(sample, sample_stack(sample, "/bin/app", "main f", true), 1);
    struct span span = {(int64_t)wild(seed), (int64_t)wild(seed)};

    fault.mapping = profile_put_mapping(profile, &(struct mapping_row){.anchor = wild(seed),
                                                                       .file_origin = wild(seed),
                                                                       .object = object,
                                                                       .start = wild(seed),
                                                                       .end = wild(seed)});
    fault.span = span;
    fault.count = wild(seed);
    fault.time_ns = wild(seed);
    fault.cause = wild(seed);
    fault.latency = wild(seed);
    profile_put_fault(profile, &fault);
    profile_put_slow_fault(profile, &(struct slow_fault_row){wild(seed), fault, wild(seed), 0});
    profile_put_page(profile,
                     &(struct page_row){wild(seed), fault.mapping, sample->thread, span, wild(seed)});
    profile_put_section(profile, &(struct section_row){wild(seed), object, 0, wild(seed)});
    profile_put_file_read(profile,
                          &(struct file_read_row){0, sample->thread, object, 0, span, wild(seed), wild(seed),
                                                  wild(seed), wild(seed), wild(seed), wild(seed)});
    profile_put_guest_page(profile, &(struct guest_page_row){wild(seed), sample->thread, wild(seed), span});
    profile_source(profile, 1)->features = SOURCE_FILE_READS | SOURCE_GUEST_PAGES;
    profile_source(profile, 1)->page_size = wild(seed);
}

TEST(views_answer_whatever_the_numbers)
{
    int (*const views[])(struct profile *, const struct query *, struct answer **) = {
        maps_answer, pages_answer, slow_answer, files_answer, guest_pages_answer};

    for (unsigned round = 0, seed = 1; round < 200; round++) {
        AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0),
                                  other = sample_new(CAPTURE_STACKS, 0);
        AUTO(table_free) struct table *cells = NULL;
        AUTO(json_decref) json_t *changes = NULL;
        __attribute__((cleanup(breakdown_release))) struct breakdown breakdown = {0};
        __attribute__((cleanup(heat_maps_release))) struct heat_maps heat_maps = {0};
        struct time_axis axis;

        for (int i = 0; i < 4; i++)
            add_wild_rows(i ? &sample : &other, &seed);
        for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
            json_decref(AS_JSON(views[i], sample.profile, sample.query));
        }
        ck_assert_ok(timeline_new(sample.profile, sample.query, 20, true, &axis, &cells));
        ck_assert_uint_le(axis.steps, 20);
        ck_assert_ok(heat_maps_fill(sample.profile, sample.query, axis, &heat_maps));
        ck_assert_ok(breakdown_fill(sample.profile, sample.query, &breakdown));
        ck_assert_uint_le(breakdown.axis.steps, BREAKDOWN_MOST_STEPS);
        changes = AS_JSON(diff_answer, sample.profile, other.profile, sample.query);
    }
}

static void add_wild_census(struct sample *sample, int64_t time_ns, unsigned *seed)
{
    uint32_t stack = sample_stack(sample, "/bin/app", rand_r(seed) % 2 ? "main f" : "main g", true);
    uint32_t census = profile_put_census(
        sample->profile, &(struct census_row){time_ns, sample->thread, rand_r(seed) % 6, wild(seed),
                                              wild(seed), wild(seed), wild(seed), rand_r(seed)});

    profile_put_holding(sample->profile,
                        &(struct holding_row){census, sample->thread, .stack = stack,
                                              .resident_bytes = wild(seed), .touched_bytes = wild(seed)});
}

TEST(memory_is_judged_whatever_the_numbers)
{
    for (unsigned round = 0, seed = 1; round < 500; round++) {
        AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
        AUTO_BUFFER struct buffer growths = {0};
        int64_t last_ns = 0;

        profile_source(sample.profile, 1)->features = SOURCE_CENSUSES;
        for (int i = 0; i < 12; i++)
            add_wild_census(&sample, last_ns = round % 2 ? (int64_t)wild(&seed) : INT64_MAX / 11 * i, &seed);
        json_decref(AS_JSON(resident_at_end, sample.profile, sample.query));
        ck_assert_ok(growth_find(sample.profile, sample.query, (struct span){(int64_t)wild(&seed), last_ns},
                                 &growths));
    }
}
