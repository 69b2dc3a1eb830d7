#include "unit.h"
#include "wire/varlink.h"

#include <errno.h>

TEST(calls_are_taken_whole_however_the_bytes_arrive)
{
    static const char stream[] = "{\"method\":\"a.First\",\"more\":true,\"parameters\":{\"n\":1}}\0"
                                 "{\"method\":\"a.Second\",\"oneway\":true}";

    for (size_t chunk = 1; chunk <= sizeof(stream); chunk++) {
        AUTO_BUFFER struct buffer input = {0}, seen = {0};
        struct varlink_call call;

        for (size_t done = 0; done < sizeof(stream); done += chunk) {
            buffer_append(&input, stream + done, MIN(chunk, sizeof(stream) - done));
            for (; varlink_take_call(&input, &call) == 1; varlink_call_release(&call))
                buffer_printf(&seen, "%s %d %d %zu;", call.method, call.more, call.oneway,
                              json_object_size(call.parameters));
        }
        ck_assert_pstr_eq(seen.data, "a.First 1 0 1;a.Second 0 1 0;");
        ck_assert_uint_eq(input.size, 0);
    }
}

TEST(what_is_not_a_call_is_refused)
{
    static const char *const messages[] = {
        "",
        "[]",
        "7",
        "{",
        "{}",
        "\xff",
        "{\"method\":7}",
        "{\"method\":\"a\"}x",
        "{\"method\":\"a\\u0000b\"}",
        "{\"method\":\"a\",\"parameters\":[]}",
    };

    for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
        AUTO_BUFFER struct buffer input = {0};
        struct varlink_call call;

        buffer_append(&input, messages[i], strlen(messages[i]) + 1);
        ck_assert_msg(varlink_take_call(&input, &call) == -EBADMSG, "%s", messages[i]);
    }
}

TEST(a_failure_may_quote_any_bytes)
{
    AUTO_BUFFER struct buffer out = {0};

    varlink_append_failure(&out, VARLINK_FAILED, "no \xff\n");
    ck_assert_str_eq(out.data,
                     "{\"error\":\"io.faultd.Failed\",\"parameters\":{\"message\":\"no \\\\xff\\n\"}}");
    ck_assert_uint_eq(out.size, strlen(out.data) + 1);
}
