/* A client's bytes, through the daemon's request decoder; each question is then put to a small profile. */
#include "access/restrict.h"
#include "fuzz.h"
#include "query/filter.h"
#include "wire/replies.h"
#include "wire/request.h"
#include "wire/varlink.h"

#define USER 1000
#define HIDDEN_NAME "q7Zs3cr3tX"

static void add_process(struct profile *profile, uint32_t uid, const char *name)
{
    text_id text = profile_string(profile, name);
    struct process_row process = {.started_ns = uid, .pid = uid, .comm = text, .uid_plus_one = uid + 1};
    struct thread_row thread = {
        .process = profile_put_process(profile, &process), .name = text, .cgroup = text};
    struct place_row place = {
        .object = profile_put_object(profile, &(struct object_row){.path = text}),
        .symbol = profile_put_symbol(profile, &(struct symbol_row){.function = text}),
    };
    uint32_t frame = profile_put_frame(profile, &(struct frame_row){uid, profile_put_place(profile, &place)});
    struct fault_row fault = {
        .thread = profile_put_thread(profile, &thread),
        .frame = frame,
        .stack = profile_stack_of(profile, &frame, 1, true),
        .mapping =
            profile_put_mapping(profile, &(struct mapping_row){.process = thread.process, .name = text}),
        .kind = KIND_WRITE,
        .cause = CAUSE_COW,
        .span = {1700000000000000000, 1700000000500000000},
        .count = 3,
    };

    profile_put_fault(profile, &fault);
}

static void check_replies(struct buffer *replies)
{
    FUZZ_CHECK(!replies->error);
    while (replies->size) {
        AUTO(json_decref) json_t *reply = NULL;

        FUZZ_CHECK(varlink_take_message(replies, &reply) == 1);
    }
}

static void answer(enum question question, const struct query *query)
{
    AUTO(profile_free) struct profile *profile = NULL, *restricted = NULL, *selected = NULL;
    AUTO_BUFFER struct buffer replies = {0};
    AUTO_FREE char *text = NULL;
    size_t size = 0;

    FUZZ_CHECK(profile_new(&profile) == 0);
    add_process(profile, USER, "/app.slice/own(int).service");
    add_process(profile, USER + 1, HIDDEN_NAME);
    FUZZ_CHECK(profile_restrict(profile, USER, query, &restricted) == 0);

    FILE *stream = open_memstream(&text, &size);
    if (question == QUESTION_REPORTS)
        FUZZ_CHECK(reply_add_report(stream, 0, restricted, query) == 0 && reply_end_reports(stream, 1) == 0);
    else if (question == QUESTION_REPORT)
        FUZZ_CHECK(reply_with_report(stream, restricted, query) == 0);
    else
        FUZZ_CHECK(profile_select(restricted, query, &selected) == 0 &&
                   reply_with_profile(stream, selected) == 0);
    FUZZ_CHECK(fclose(stream) == 0 && !memmem(text, size, HIDDEN_NAME, strlen(HIDDEN_NAME)));
    buffer_append(&replies, text, size);
    check_replies(&replies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer input = {0}, output = {0};

    buffer_append(&input, data, size);
    buffer_append(&input, "", 1);
    for (int r = 0; r >= 0 && input.size;) {
        struct request request = {0};
        size_t before = input.size;

        r = request_take(&input, &output, &request);
        FUZZ_CHECK(input.size < before && (r >= 0 || output.size) && (r <= 0 || !output.size));
        check_replies(&output);
        for (size_t i = 0; i < request.query_count; i++)
            answer(request.question, request.queries[i]);
        request_release(&request);
    }
    return 0;
}
