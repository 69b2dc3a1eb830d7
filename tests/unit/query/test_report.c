#include "sample.h"

TEST(each_key_groups_and_names_its_rows)
{
    static const char *const cases[][3] = {
        {"by=pid", "pid,comm,started,count", "20 db 103.0 24; 10 web 100.0 7"},
        {"by=tid", "tid,thread,count", "20 db 24; 11 worker 4; 10 web 3"},
        {"by=comm,host", "comm,host,count,percent", "db south 24 77.42; web north 7 22.58"},
        {"by=cgroup pid=10", "cgroup,count", "/system.slice/web.service/pool 4; /system.slice/web.service 3"},
        {"by=unit", "unit,count", "my\\x2ddb.scope 24; web.service 7"},
        {"by=ip kind=read", "ip,function,source,object,instruction",
         "0x1050 db+0x50 null /bin/db nop; 0x1020 fill a.c:1 /bin/web nop"},
        {"by=function", "function,count", "__memset_avx2 18; db+0x50 8; copy_to_user 4; fill 1"},
        {"by=source", "source,count", "a.c:1 23; null 8"},
        {"by=object", "object,count", "/lib/libc.so.6 18; /bin/db 8; [kernel] 4; /bin/web 1"},
        {"by=caller", "caller,caller_source,count", "db+0x50 null 24; main a.c:1 4; fill a.c:1 3"},
        {"by=stack function=*memset*", "stack,complete",
         "__memset_avx2<db+0x50 false; __memset_avx2<fill<serve(int)<main true"},
        {"by=kind", "kind,count", "exec 16; read 9; wrprotect 4; write 2"},
        {"by=mode", "mode,count", "user 27; kernel 4"},
        {"by=cause", "cause,count", "file-cached 16; file-read 8; cow 4; zero-fill 3"},
        {"by=mapping", "mapping,count,major,time_ns,bytes",
         "/data/table 24 8 176 98304; [heap] 7 0 1120 28672"},
        {"by=time interval=2s", "time,count", "100.0 3; 102.0 12; 104.0 16"},
        {"by=huge", "huge,count,huge_pages", "false 30 0; true 1 1"},
        {"by=waited_for", "waited_for,count", "null 23; io 8"},
        {"by=released_by", "released_by,count", "null 29; main 2"},
        {"limit=1", "pid,ip,kind,tid", "20 0x1030 exec absent"},
    };
    AUTO(profile_free) struct profile *profile = sample_profile();

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_rows(profile, cases[i][0], cases[i][1], cases[i][2]);
}

TEST(a_release_without_a_stack_is_told_from_none)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    uint32_t release =
        profile_put_release(profile, &(struct release_row){.process = 1, .call = RELEASE_MADVISE});

    profile_put_fault(profile, &(struct fault_row){.thread = 1, .release = release, .count = 5});
    assert_rows(profile, "by=released_by", "released_by,count", "null 29; madvise 5; main 2");
}

TEST(sort_limit_and_per)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    AUTO(json_decref) json_t *limited = ask(profile, "limit=2");

    assert_rows(profile, "sort=time", "count", "1; 8; 4; 2; 16");
    assert_rows(profile, "sort=major limit=2", "count", "8; 16");
    assert_rows(profile, "by=time sort=count limit=2", "time", "104.0; 103.0");
    assert_rows(profile, "per=pid by=kind limit=2", "pid,kind", "20 exec; 20 read; 10 wrprotect; 10 write");
    assert_rows(profile, "per=pid by=kind limit=1 sort=time", "pid,count", "10 1; 20 8");
    assert_rows(profile, "per=time interval=2s by=kind limit=1", "time,count", "100.0 2; 102.0 8; 104.0 16");
    ck_assert_uint_eq(total_of(limited, "faults"), 31);
    ck_assert_int_eq(json_integer_value(json_object_get(limited, "row_count")), 5);
}

TEST(a_limited_ranking_is_the_start_of_the_full_one)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    unsigned seed = 1;

    for (uint64_t i = 0; i < 500; i++)
        profile_put_fault(profile, &(struct fault_row){.frame = add_frame(profile, "/x", i, NULL),
                                                       .count = 1 + rand_r(&seed) % 40});
    AUTO(json_decref) json_t *full = ask(profile, "");
    for (size_t limit = 1; limit < 400; limit *= 3) {
        char options[32];

        snprintf(options, sizeof(options), "limit=%zu", limit);
        AUTO(json_decref) json_t *limited = ask(profile, options);
        ck_assert_uint_eq(json_array_size(json_object_get(limited, "rows")), limit);
        for (size_t i = 0; i < limit; i++)
            ck_assert(json_equal(json_array_get(json_object_get(limited, "rows"), i),
                                 json_array_get(json_object_get(full, "rows"), i)));
    }
}

static void add_timed(struct profile *profile, uint64_t count, uint64_t each_ns)
{
    profile_put_fault(profile, &(struct fault_row){.cause = CAUSE_NUMA,
                                                   .severity = SEVERITY_MINOR,
                                                   .latency = latency_class(each_ns),
                                                   .count = count,
                                                   .time_ns = count * each_ns,
                                                   .bytes = count * 10});
}

TEST(percentiles)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    add_timed(profile, 1, 5000000);
    add_timed(profile, 50, 1000);
    add_timed(profile, 39, 3000);
    add_timed(profile, 10, 70000);
    assert_rows(profile, "cause=numa", "p50_ns,p90_ns,p99_ns", "1000 70000 70000");
}

TEST(what_was_not_measured_is_null_and_what_was_sampled_is_scaled_and_marked)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    const char *fields = "count,major,time_ns,bytes,p50_ns,estimated";

    profile_put_fault(profile, &(struct fault_row){.count = 90});
    assert_rows(profile, "until=1", fields, "90 null null null null []");
    add_timed(profile, 10, 1000);
    assert_rows(profile, "until=1", fields, "100 0 100000 1000 1000 [\"major\",\"time_ns\",\"bytes\"]");
}

TEST(folded_faults_are_other_only_where_they_lack_the_key)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    profile_put_fault(profile, &(struct fault_row){.thread = 1, .flags = FAULT_OTHER, .count = 64});
    profile_put_fault(profile, &(struct fault_row){.thread = 1, .count = 32});
    assert_rows(profile, "by=function limit=2", "function,count,other", "null 64 true; null 32 false");
    assert_rows(profile, "by=pid limit=1", "pid,count,other", "10 103 false");
}

TEST(untraced_faults_are_a_total_and_never_a_row)
{
    AUTO(profile_free) struct profile *profile = sample_profile();

    profile_put_fault(profile, &(struct fault_row){.thread = 1, .flags = FAULT_UNTRACED, .count = 64});
    AUTO(json_decref) json_t *web = ask(profile, "pid=10"), *db = ask(profile, "pid=20");
    ck_assert(total_of(web, "faults") == 7 && total_of(web, "untraced") == 64 &&
              total_of(db, "untraced") == 0);
}

TEST(a_renamed_thread_and_a_reused_pid_each_get_two_rows)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    struct thread_row thread = *profile_thread(profile, 2);

    thread.name = profile_string(profile, "renamed");
    profile_put_fault(profile,
                      &(struct fault_row){.thread = profile_put_thread(profile, &thread), .count = 32});
    assert_rows(profile, "by=tid tid=11", "thread,count", "renamed 32; worker 4");

    struct process_row process = *profile_process(profile, thread.process);
    process.started_ns *= 2;
    thread.process = profile_put_process(profile, &process);
    profile_put_fault(profile,
                      &(struct fault_row){.thread = profile_put_thread(profile, &thread), .count = 64});
    assert_rows(profile, "by=pid pid=10", "started,count", "200.0 64; 100.0 39");
}

TEST(the_caller_skips_runtimes_that_are_linked_or_inlined_into_the_program)
{
    static const char *const cases[][2] = {
        {"_int_malloc|own", "own"},
        {"operator new(unsigned long)|own", "own"},
        {"int* std::fill_n<int*, long>(int*, long)|std::vector<int>::resize(unsigned long)|own", "own"},
        {"std::vector<int> make<int>(long)|own", "std::vector<int> make<int>(long)"},
        {"<str as alloc::borrow::ToOwned>::to_owned|hashbrown::raw::RawTable<T>::reserve|app::own",
         "app::own"},
        {"<T as app::Fill>::fill|app::own", "<T as app::Fill>::fill"},
        {"<app::Frame as core::clone::Clone>::clone|app::own", "<app::Frame as core::clone::Clone>::clone"},
        {"<alloc::vec::Vec<T> as core::clone::Clone>::clone|app::own", "app::own"},
        {"runtime.memclrNoHeapPointers|main.own", "main.own"},
        {"runtime.growslice|bytes.growSlice|encoding/json.Marshal|main.own", "main.own"},
        {"runtime.growslice|bytes.growSlice|net/http.serve", "bytes.growSlice"},
        {"sort.cold|main", "sort.cold"},
        {"memset_table|own", "memset_table"},
        {"memset", "null"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(profile_free) struct profile *profile = sample_profile();

        profile_put_fault(profile,
                          &(struct fault_row){.frame = add_frame(profile, "/x", 0, cases[i][0]), .count = 1});
        assert_rows(profile, "by=caller until=1", "caller", cases[i][1]);
    }
}

TEST(a_place_without_an_address_has_a_null_ip)
{
    AUTO(profile_free) struct profile *profile = sample_profile();
    uint32_t frame = profile_put_frame(profile, &(struct frame_row){.place = 1});

    profile_put_fault(profile, &(struct fault_row){.frame = frame, .count = 1});
    assert_rows(profile, "by=ip until=1", "ip,function", "null main");
}
