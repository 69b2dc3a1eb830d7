/* The daemon's replies, as the client's connection reads them from a real socket. */
#include "as_json.h"
#include "model/random_profile.h"
#include "query/report.h"
#include "scratch.h"
#include "wire/address.h"
#include "wire/connection.h"
#include "wire/replies.h"
#include "wire/varlink.h"

#include <errno.h>
#include <sys/socket.h>

#define REPLY(text) text, sizeof(text)

static int bind_socket(const char *path)
{
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_ok(socket_address_of(path, &address, NULL));
    ck_assert_ok(bind(fd, (struct sockaddr *)&address, sizeof(address)));
    return fd;
}

/* Connects to a child process that reads the request, sends these bytes and hangs up. */
static struct connection *answered_with(const char *bytes, size_t size)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    AUTO_CLOSE int listener = bind_socket(scratch.file);
    struct connection *connection = NULL;
    char request[4096];

    ck_assert_ok(listen(listener, 1));
    if (fork() == 0) {
        int client = accept(listener, NULL, NULL);

        _exit(read(client, request, sizeof(request)) <= 0 || write(client, bytes, size) != (ssize_t)size);
    }
    ck_assert_ok(connection_open(scratch.file, &connection, NULL));
    return connection;
}

/* With a query the answer is its report, and without one the whole profile, less the last `cut` bytes. */
static struct connection *answered_from(struct profile *profile, const struct query *query, size_t cut)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);

    ck_assert_ok(query ? reply_with_report(stream, profile, query) : reply_with_profile(stream, profile));
    fclose(stream);
    return answered_with(bytes, size - cut);
}

static struct query *plain_query(void)
{
    struct query *query = NULL;

    ck_assert_ok(query_new(&query));
    return query;
}

TEST(an_export_of_several_replies_a_table_arrives_unchanged)
{
    AUTO(query_free) struct query *query = plain_query();
    AUTO(profile_free) struct profile *sent = random_profile(1, 2500), *received = empty_profile();
    AUTO(connection_free) struct connection *connection = answered_from(sent, NULL, 0);

    ck_assert_ok(connection_export(connection, query, received, NULL));
    assert_same_profile(sent, received);
}

TEST(an_export_that_breaks_off_is_an_error)
{
    AUTO(query_free) struct query *query = plain_query();
    AUTO(profile_free) struct profile *sent = random_profile(1, 5), *received = empty_profile();
    AUTO(connection_free)
    struct connection *connection = answered_from(sent, NULL, sizeof("{\"parameters\":{}}"));

    ck_assert_int_eq(connection_export(connection, query, received, NULL), -ECONNRESET);
}

TEST(an_export_from_a_newer_daemon_is_read_by_column_names)
{
    AUTO(query_free) struct query *query = plain_query();
    AUTO(profile_free) struct profile *received = empty_profile();
    AUTO(connection_free)
    struct connection *connection = answered_with(
        REPLY("{\"continues\":true,\"parameters\":{\"table\":\"novel\",\"columns\":[\"a\"],\"rows\":[[1]]}}\0"
              "{\"parameters\":{\"table\":\"faults\",\"columns\":[\"novel\",\"count\"],\"rows\":[[1,7]]}}"));

    ck_assert_ok(connection_export(connection, query, received, NULL));
    ck_assert_uint_eq(profile_fault(received, 1)->count, 7);
}

TEST(broken_rows_in_an_export_are_refused)
{
    static const char *const rows[] = {
        "[]", "[\"a", "[\"a\\", "[\"\\x\"]", "[1,2]", "[99999999999999999999]", "[-]", "[1"};
    AUTO(query_free) struct query *query = plain_query();

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO(profile_free) struct profile *received = empty_profile();
        char reply[128];
        int size = snprintf(
            reply, sizeof(reply),
            "{\"parameters\":{\"table\":\"notes\",\"columns\":[\"text\"],\"rows\":[%s]},\"continues\":true}",
            rows[i]);
        AUTO(connection_free) struct connection *connection = answered_with(reply, size + 1);

        ck_assert_int_eq(connection_export(connection, query, received, NULL), -EBADMSG);
    }
}

static int receive_report(struct connection *connection, const struct query *query, struct answer **out)
{
    return connection_report(connection, query, out, NULL);
}

TEST(a_streamed_report_is_the_same_as_a_local_one)
{
    AUTO(query_free) struct query *query = plain_query();

    for (uint32_t rows = 0; rows <= 40; rows += 20) {
        AUTO(profile_free) struct profile *profile = random_profile(1, rows);
        AUTO(connection_free) struct connection *connection = answered_from(profile, query, 0);
        AUTO(json_decref) json_t *local = NULL, *remote = NULL;

        local = AS_JSON(report_answer, profile, query);
        remote = AS_JSON(receive_report, connection, query);
        AUTO_FREE char *expected = json_dumps(local, JSON_DUMP_FLAGS),
                       *got = json_dumps(remote, JSON_DUMP_FLAGS);
        ck_assert(streq(got, expected));
    }
}

static void assert_status_fails(const char *bytes, size_t size, int code, const char *words)
{
    AUTO(connection_free) struct connection *connection = answered_with(bytes, size);
    struct daemon_status status;
    struct error error;

    ck_assert_int_eq(connection_status(connection, &status, &error), code);
    ck_assert_msg(strstr(error.text, words), "%s", error.text);
}

TEST(refusals_and_nonsense_become_errors)
{
    assert_status_fails(
        REPLY("{\"error\":\"" VARLINK_NO_SUCH_PROCESS "\",\"parameters\":{\"message\":\"no 7\"}}"), -ESRCH,
        "no 7");
    assert_status_fails(REPLY("{\"error\":\"org.varlink.service.MethodNotFound\"}"), -EIO, "older");
    assert_status_fails(REPLY("HTTP/1.1 400"), -EBADMSG, "not Varlink");
    assert_status_fails("{", 1, -ECONNRESET, "closed the connection");
}

TEST(a_missing_daemon_is_told_from_a_stale_socket)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    struct connection *connection = NULL;
    struct error error;

    ck_assert_int_eq(connection_open(scratch.file, &connection, &error), -ENOENT);
    close(bind_socket(scratch.file));
    ck_assert_int_eq(connection_open(scratch.file, &connection, &error), -ECONNREFUSED);
    ck_assert_ptr_nonnull(strstr(error.text, "stale"));
    ck_assert_int_eq(connection_open("", &connection, &error), -ENAMETOOLONG);
}
