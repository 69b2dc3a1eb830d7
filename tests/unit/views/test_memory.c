#include "sample.h"
#include "unit.h"
#include "views/charts.h"
#include "views/memory.h"

#include <errno.h>

/* 256 KiB of a file from its offset 0x2000, at an address that is not aligned to 64 KiB. */
static uint32_t map_file(struct sample *sample)
{
    struct mapping_row mapping = {
        .anchor = 0x103000,
        .file_origin = 0x101000,
        .process = sample->process,
        .name = profile_string(sample->profile, "/data"),
        .object = sample_object(sample, "/data"),
        .origin = sample_stack(sample, "/bin/app", "main load", true),
        .perms = PERM_KNOWN | PERM_READ,
        .start = 0x103000,
        .end = 0x143000,
    };

    return profile_put_mapping(sample->profile, &mapping);
}

static void add_access(struct sample *sample, uint32_t mapping, const char *object, enum fault_kind kind,
                       uint64_t count)
{
    struct fault_row fault = sample_fault(sample, sample_stack(sample, object, "code", true), count);

    fault.mapping = mapping;
    fault.kind = kind;
    profile_put_fault(sample->profile, &fault);
}

static void add_page(struct sample *sample, uint32_t mapping, uint64_t address, int64_t at_ns)
{
    struct page_row page = {address, mapping, sample->thread, {BEGAN_NS + at_ns, BEGAN_NS + at_ns}, 1};

    profile_put_page(sample->profile, &page);
}

static void add_section(struct sample *sample, const char *name, uint64_t offset, uint64_t size)
{
    struct section_row section = {offset, sample_object(sample, "/data"),
                                  profile_string(sample->profile, name), size};

    profile_put_section(sample->profile, &section);
}

TEST(maps_splits_reads_and_writes_by_accessor_and_keeps_faults_in_no_mapping)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    AUTO(json_decref) json_t *answer = NULL;
    uint32_t mapping = map_file(&sample);

    add_access(&sample, mapping, "/bin/app", KIND_READ, 3);
    add_access(&sample, mapping, "/bin/app", KIND_EXEC, 1);
    add_access(&sample, mapping, "/lib/z.so", KIND_WRITE, 20);
    add_access(&sample, mapping, "/lib/z.so", KIND_WRPROTECT, 5);
    add_access(&sample, 0, "/bin/app", KIND_READ, 2);
    answer = AS_JSON(maps_answer, sample.profile, sample.query);

    json_t *rows = json_object_get(answer, "rows");
    assert_rows(rows, "mapping,start,end,perms,reads,writes,mapped_by",
                "[['/data','0x103000','0x143000','r--p',4,25,'load'],[null,null,null,null,2,0,null]]");
    assert_rows(json_object_get(json_array_get(rows, 0), "accessors"), "object,reads,writes",
                "[['/lib/z.so',0,25],['/bin/app',4,0]]");
}

TEST(pages_come_in_first_touch_order_with_section_and_window)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    AUTO(json_decref) json_t *answer = NULL;
    uint32_t mapping = map_file(&sample);

    add_section(&sample, ".text", 0x2100, 0x20000);
    add_section(&sample, ".init", 0x2000, 0x100);
    add_page(&sample, mapping, 0x142000, 30);
    add_page(&sample, mapping, 0x103000, 20);
    add_page(&sample, mapping, 0x125000, 10);
    add_page(&sample, mapping, 0x122000, 5);
    answer = AS_JSON(pages_answer, sample.profile, sample.query);
    assert_rows(json_object_get(answer, "rows"), "address,offset,section,window_offset,window_bytes",
                "[['0x122000',135168,'.text',126976,65536],['0x125000',147456,null,126976,65536],"
                "['0x103000',8192,'.text',8192,65536],['0x142000',266240,null,258048,12288]]");
    ck_assert_ptr_nonnull(
        strstr(json_string_value(json_array_get(json_object_get(answer, "notes"), 0)), "64 KiB"));
}

TEST(slow_faults_are_filtered_ranked_and_limited)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    AUTO(json_decref) json_t *answer = NULL;

    for (uint64_t i = 1; i <= 4; i++) {
        struct slow_fault_row slow = {
            0x103000 + i, sample_fault(&sample, sample_stack(&sample, "/bin/app", "main get", true), 1), 0,
            0};

        slow.fault.mapping = map_file(&sample);
        slow.fault.time_ns = i * 100;
        slow.fault.wait = WAIT_IO;
        slow.fault.kind = i == 4 ? KIND_READ : KIND_WRITE;
        profile_put_slow_fault(sample.profile, &slow);
    }
    ck_assert_ok(query_set(sample.query, "kind", "write", NULL)
                     ?: query_set(sample.query, "limit", "2", NULL));
    answer = AS_JSON(slow_answer, sample.profile, sample.query);
    assert_rows(json_object_get(answer, "rows"), "time_ns,offset,function",
                "[[300,8195,'get'],[200,8194,'get']]");
    ck_assert_int_eq(json_integer_value(json_object_get(answer, "row_count")), 3);
}

TEST(views_refuse_a_recording_that_lacks_what_they_need)
{
    AUTO_SAMPLE struct sample sample = sample_new(0, 0);
    struct answer *answer = NULL;

    sample_add(&sample, "main", 1);
    ck_assert_int_eq(maps_answer(sample.profile, sample.query, &answer), -ENODATA);
    ck_assert_int_eq(pages_answer(sample.profile, sample.query, &answer), -ENODATA);
    ck_assert_int_eq(slow_answer(sample.profile, sample.query, &answer), -ENODATA);
}

TEST(a_pages_repeats_fall_where_its_mapping_was_faulting)
{
    AUTO_SAMPLE struct sample sample = sample_new(CAPTURE_STACKS, 0);
    __attribute__((cleanup(heat_maps_release))) struct heat_maps maps = {0};
    const int64_t second = 1000000000;
    struct fault_row fault = sample_fault(&sample, 0, 10);

    fault.mapping = profile_put_mapping(sample.profile, &(struct mapping_row){.process = sample.process});
    profile_put_fault(sample.profile, &fault);
    fault.bucket_ns = fault.span.first_ns = fault.span.last_ns = BEGAN_NS + 3 * second;
    fault.count = 30;
    profile_put_fault(sample.profile, &fault);
    profile_put_page(sample.profile,
                     &(struct page_row){4096, fault.mapping, sample.thread, {BEGAN_NS, fault.bucket_ns}, 40});
    ck_assert_ok(
        heat_maps_fill(sample.profile, sample.query, (struct time_axis){BEGAN_NS, second, 4}, &maps));
    ck_assert_uint_eq(maps.count, 1);
    for (size_t i = 0; i < 4 * HEAT_MAP_BANDS; i++)
        ck_assert_double_eq(maps.maps[0].faults[i], i == 0 ? 10 : (i == 3 * HEAT_MAP_BANDS ? 30 : 0));
}
