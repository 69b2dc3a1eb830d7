#include "sample.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "symbols/code_name.h"

uint32_t add_frame(struct profile *profile, const char *path, uint64_t offset, const char *functions)
{
    struct object_row object = {.path = profile_string(profile, path),
                                .kind = streq(path, "[kernel]") ? OBJECT_KERNEL : OBJECT_FILE};
    struct place_row row = {.offset = offset, .object = profile_put_object(profile, &object)};
    uint32_t place = profile_put_place(profile, &row);
    struct code_name name = {.instruction = "nop"};
    AUTO_FREE char *copy = functions ? strdup(functions) : NULL;

    for (char *rest = copy; rest; name.level_count++)
        name.levels[name.level_count] =
            (struct code_level){strsep(&rest, "|"), name.level_count ? "b.c:2" : "a.c:1"};
    profile_name_place(profile, place, &name);
    return profile_put_frame(profile, &(struct frame_row){.ip = 0x1000 + offset, .place = place});
}

static uint32_t add_thread(struct profile *profile, struct process_row process, uint32_t tid,
                           const char *name, const char *cgroup)
{
    process.host_pid = process.pid;
    process.comm = tid == process.pid ? profile_string(profile, name) : 0;
    struct thread_row thread = {profile_put_process(profile, &process), tid, profile_string(profile, name),
                                profile_string(profile, cgroup), .tid = tid};

    return profile_put_thread(profile, &thread);
}

static uint32_t add_mapping(struct profile *profile, uint32_t thread, const char *name)
{
    return profile_put_mapping(profile,
                               &(struct mapping_row){.process = profile_thread(profile, thread)->process,
                                                     .name = profile_string(profile, name)});
}

static void add_faults(struct profile *profile, uint64_t count, int64_t second, uint64_t each_ns,
                       struct fault_row fault)
{
    fault.frame = profile_stack(profile, fault.stack)->frame;
    fault.bucket_ns = second * SECOND;
    fault.span = (struct span){fault.bucket_ns, fault.bucket_ns + SECOND / 2};
    fault.mode = fault.mode ?: MODE_USER;
    fault.severity = fault.severity ?: SEVERITY_MINOR;
    fault.count = count;
    fault.latency = latency_class(each_ns);
    fault.time_ns = count * each_ns;
    fault.bytes = count * 4096;
    profile_put_fault(profile, &fault);
}

#define STACK(complete, ...) \
    profile_stack_of(profile, (uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint32_t[]){__VA_ARGS__})), complete)
#define FAULTS(count, second, each_ns, ...) \
    add_faults(profile, count, second, each_ns, (struct fault_row){__VA_ARGS__})

static void add_all_faults(struct profile *profile, uint32_t web, uint32_t worker, uint32_t db)
{
    uint32_t start = add_frame(profile, "/bin/web", 0x10, "main");
    uint32_t fill = add_frame(profile, "/bin/web", 0x20, "fill|serve(int)");
    uint32_t clear = add_frame(profile, "/lib/libc.so.6", 0x30, "__memset_avx2");
    uint32_t copy = add_frame(profile, "[kernel]", 0x40, "copy_to_user");
    uint32_t unnamed = add_frame(profile, "/bin/db", 0x50, NULL);
    uint32_t heap = add_mapping(profile, web, "[heap]"), file = add_mapping(profile, db, "/data/table");
    struct release_row trim = {profile_thread(profile, web)->process, STACK(true, start), RELEASE_BRK,
                               .calls = 1};

    FAULTS(1, 100, 900, .thread = web, .stack = STACK(true, fill, start), .mapping = heap, .kind = KIND_READ,
           .cause = CAUSE_ZERO_FILL, .flags = FAULT_HUGE);
    FAULTS(2, 101, 50, .thread = web, .stack = STACK(true, clear, fill, start), .mapping = heap,
           .kind = KIND_WRITE, .cause = CAUSE_ZERO_FILL, .release = profile_put_release(profile, &trim));
    FAULTS(4, 102, 30, .thread = worker, .stack = STACK(true, copy, clear, start), .mapping = heap,
           .kind = KIND_WRPROTECT, .mode = MODE_KERNEL, .cause = CAUSE_COW);
    FAULTS(8, 103, 20, .thread = db, .stack = STACK(false, unnamed), .mapping = file, .kind = KIND_READ,
           .cause = CAUSE_FILE_READ, .severity = SEVERITY_MAJOR, .wait = WAIT_IO);
    FAULTS(16, 104, 1, .thread = db, .stack = STACK(false, clear, unnamed), .mapping = file,
           .kind = KIND_EXEC, .cause = CAUSE_FILE_CACHED);
}

struct profile *sample_profile(void)
{
    struct profile *profile = NULL;

    ck_assert_ok(profile_new(&profile));
    struct process_row web = {
        .started_ns = 100 * SECOND, .host = profile_string(profile, "north"), .pid = 10};
    struct process_row db = {.started_ns = 103 * SECOND, .host = profile_string(profile, "south"), .pid = 20};
    uint32_t first = add_thread(profile, web, 10, "web", "/system.slice/web.service");
    uint32_t second = add_thread(profile, web, 11, "worker", "/system.slice/web.service/pool");

    profile_put_source(profile, &(struct source_row){.clock = SOURCE_CLOCK_UNIX, .capture = CAPTURE_STACKS});
    add_all_faults(profile, first, second, add_thread(profile, db, 20, "db", "/user.slice/my\\x2ddb.scope"));
    return profile;
}

struct query *query_of(const char *options)
{
    AUTO_FREE char *copy = strdup(options);
    struct query *query = NULL;
    struct error error = {0};

    ck_assert_ok(query_new(&query));
    for (char *rest = *copy ? copy : NULL; rest;) {
        char *value = strsep(&rest, " "), *name = strsep(&value, "=");

        ck_assert_msg(query_set(query, name, value, &error) == 0, "%s", error.text);
    }
    return query;
}

json_t *ask(struct profile *profile, const char *options)
{
    AUTO(query_free) struct query *query = query_of(options);
    json_t *report = NULL;

    report = AS_JSON(report_answer, profile, query);
    return report;
}

uint64_t total_of(json_t *report, const char *field)
{
    json_t *total = json_object_get(json_object_get(report, "totals"), field);

    ck_assert(json_is_integer(total));
    return json_integer_value(total);
}

static void append_value(struct buffer *text, json_t *value)
{
    AUTO_FREE char *dumped = json_dumps(value, JSON_DUMP_FLAGS);

    if (!json_is_object(json_array_get(value, 0))) {
        buffer_printf(text, "%s", json_string_value(value) ?: dumped ?: "absent");
        return;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_printf(text, "%s%s", i ? "<" : "",
                      json_string_value(json_object_get(json_array_get(value, i), "function")));
}

void assert_rows(struct profile *profile, const char *options, const char *fields, const char *expected)
{
    AUTO(json_decref) json_t *report = ask(profile, options);
    AUTO_BUFFER struct buffer text = {0};
    json_t *rows = json_object_get(report, "rows");

    for (size_t i = 0; i < json_array_size(rows); i++) {
        AUTO_FREE char *copy = strdup(fields);

        for (char *rest = copy; rest;) {
            buffer_printf(&text, "%s", rest > copy ? " " : i ? "; " : "");
            append_value(&text, json_object_get(json_array_get(rows, i), strsep(&rest, ",")));
        }
    }
    ck_assert_msg(streq(text.data ?: "", expected), "%s gave '%s', not '%s'", options, text.data ?: "",
                  expected);
}
