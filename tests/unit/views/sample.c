#include "sample.h"

#include "unit.h"

struct sample sample_new(enum capture_level capture, uint64_t load_address)
{
    struct sample sample = {.load_address = load_address};

    ck_assert_ok(profile_new(&sample.profile));
    ck_assert_ok(query_new(&sample.query));
    profile_put_source(sample.profile, &(struct source_row){.began_ns = BEGAN_NS,
                                                            .page_size = 4096,
                                                            .clock = SOURCE_CLOCK_UNIX,
                                                            .capture = capture});
    sample.process = profile_put_process(
        sample.profile,
        &(struct process_row){.host_pid = 7, .pid = 7, .comm = profile_string(sample.profile, "app")});
    sample.thread =
        profile_put_thread(sample.profile, &(struct thread_row){.process = sample.process, .tid = 7});
    return sample;
}

void sample_release(struct sample *sample)
{
    profile_free(sample->profile);
    query_free(sample->query);
}

uint32_t sample_object(struct sample *sample, const char *path)
{
    return profile_put_object(sample->profile,
                              &(struct object_row){.path = profile_string(sample->profile, path)});
}

uint32_t sample_stack(struct sample *sample, const char *object, const char *functions, bool complete)
{
    struct profile *profile = sample->profile;
    AUTO_FREE char *copy = strdup(functions);
    uint32_t stack = 0;

    for (char *rest = copy; rest;) {
        text_id name = profile_string(profile, strsep(&rest, " "));
        struct place_row place = {.offset = name,
                                  .object = sample_object(sample, object),
                                  .symbol =
                                      profile_put_symbol(profile, &(struct symbol_row){.function = name})};
        uint32_t frame = profile_put_frame(
            profile, &(struct frame_row){sample->load_address + name, profile_put_place(profile, &place)});

        stack = profile_put_stack(profile, &(struct stack_row){frame, stack, complete});
    }
    return stack;
}

struct fault_row sample_fault(const struct sample *sample, uint32_t stack, uint64_t count)
{
    return (struct fault_row){
        .bucket_ns = BEGAN_NS,
        .thread = sample->thread,
        .frame = profile_stack(sample->profile, stack)->frame,
        .stack = stack,
        .kind = KIND_WRITE,
        .mode = MODE_USER,
        .cause = CAUSE_ZERO_FILL,
        .severity = SEVERITY_MINOR,
        .latency = latency_class(1000),
        .span = {BEGAN_NS, BEGAN_NS},
        .count = count,
        .time_ns = count * 1000,
    };
}

void sample_add(struct sample *sample, const char *functions, uint64_t count)
{
    struct fault_row fault = sample_fault(sample, sample_stack(sample, "/bin/app", functions, true), count);

    profile_put_fault(sample->profile, &fault);
}

void assert_rows(json_t *rows, const char *fields, const char *expected)
{
    AUTO(json_decref) json_t *picked = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        AUTO_FREE char *copy = strdup(fields);
        json_t *values = json_array();

        for (char *rest = copy; rest;)
            ck_assert_ok(
                json_array_append(values, json_object_get(json_array_get(rows, i), strsep(&rest, ","))));
        json_array_append_new(picked, values);
    }

    AUTO_FREE char *text = json_dumps(picked, JSON_COMPACT);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(text, expected);
}
