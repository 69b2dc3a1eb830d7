/* The socket's methods: their description, and the checking of their parameters. */
#include "wire/request.h"

#include "wire/varlink.h"

#include <errno.h>

#define SERVICE_INTERFACE "org.varlink.service"

static const char description[] =
    "# Live page-fault profiles. A query holds faultctl's long options, without their dashes.\n"
    "interface " VARLINK_INTERFACE "\n\n"
    "method Status(pid_namespace: ?int) -> (faults: int, lost: int, rss_bytes: int,\n"
    "  features: [string](on: bool, reason: ?string))\n\n"
    "method Report(query: ?object, pid_namespace: ?int) -> (totals: object, window: object,\n"
    "  columns: []string, notes: []string, row_count: int, counts: string, rows: []object)\n\n"
    "# Up to 8 reports of one moment, and the CPU time that they took.\n"
    "method Reports(queries: []object, pid_namespace: ?int) -> (reports: []object, cpu_ns: int)\n\n"
    "# Needs \"more\". The tables are a snapshot's.\n"
    "method Export(query: ?object, pid_namespace: ?int) -> (table: ?string, columns: ?[]string,\n"
    "  rows: ?[][]object)\n\n"
    "# Needs \"more\", and ends when the client hangs up.\n"
    "method Follow(query: ?object, pid_namespace: ?int) -> (events: []object, lost: int)\n\n"
    "error NoSuchProcess(message: string)\n\n"
    "error InvalidQuery(message: string)\n\n"
    "error Failed(message: string)\n";

static const char service_description[] =
    "interface " SERVICE_INTERFACE "\n\n"
    "method GetInfo() -> (vendor: string, product: string, version: string, url: string,\n"
    "  interfaces: []string)\n\n"
    "method GetInterfaceDescription(interface: string) -> (description: string)\n";

static void get_info(struct buffer *output)
{
    json_t *info = json_pack("{ss ss ss ss s[ss]}", "vendor", "faultd", "product", "faultd", "version",
                             FAULTD_VERSION, "url", "", "interfaces", SERVICE_INTERFACE, VARLINK_INTERFACE);

    varlink_append_reply(output, info, false);
}

static void get_description(const struct varlink_call *call, struct buffer *output)
{
    const char *name = json_string_value(json_object_get(call->parameters, "interface")) ?: "";
    bool is_ours = streq(name, VARLINK_INTERFACE);

    if (is_ours || streq(name, SERVICE_INTERFACE))
        varlink_append_reply(
            output, json_pack("{ss}", "description", is_ours ? description : service_description), false);
    else
        varlink_append_error(output, SERVICE_INTERFACE ".InterfaceNotFound",
                             json_pack("{ss}", "interface", name));
}

/* A filter that was put beside "query" must not pass for an answer without it. */
static const char *find_invalid_parameter(json_t *parameters, const char *query_name)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (parameters, name, value) {
        json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
        bool is_inode = json_is_null(value) || (number >= 0 && number <= UINT32_MAX);

        if (!streq(name, query_name) && !(streq(name, "pid_namespace") && is_inode))
            return name;
    }
    return NULL;
}

static int read_queries(json_t *parameters, struct request *request, struct error *error)
{
    json_t *list = json_object_get(parameters, "queries");
    bool is_batch = request->question == QUESTION_REPORTS;
    size_t count = is_batch ? json_array_size(list) : 1;
    int r = 0;

    if (count < 1 || count > REPORTS_MAX)
        return error_set(error, -EINVAL, "'queries' must be a list of 1 to %d queries", REPORTS_MAX);
    for (; r >= 0 && request->query_count < count; request->query_count++)
        r = query_from_json(is_batch ? json_array_get(list, request->query_count)
                                     : json_object_get(parameters, "query"),
                            &request->queries[request->query_count], error);
    return r;
}

void request_release(struct request *request)
{
    for (size_t i = 0; i < request->query_count; i++)
        query_free(request->queries[i]);
    *request = (struct request){0};
}

static bool read_question(const struct varlink_call *call, enum question question, struct buffer *output,
                          struct request *out)
{
    struct request request = {
        .question = question,
        .pid_namespace = json_integer_value(json_object_get(call->parameters, "pid_namespace")),
    };
    const char *invalid =
        find_invalid_parameter(call->parameters, question == QUESTION_REPORTS ? "queries" : "query");
    struct error error = {0};

    if (invalid) {
        varlink_append_error(output, SERVICE_INTERFACE ".InvalidParameter",
                             json_pack("{ss}", "parameter", invalid));
        return false;
    }
    if ((question == QUESTION_EXPORT || question == QUESTION_FOLLOW) && !call->more) {
        varlink_append_error(output, SERVICE_INTERFACE ".ExpectedMore", json_object());
        return false;
    }
    if (read_queries(call->parameters, &request, &error) < 0) {
        request_release(&request);
        varlink_append_failure(output, VARLINK_INVALID_QUERY, error.text);
        return false;
    }
    *out = request;
    return true;
}

int request_take(struct buffer *input, struct buffer *output, struct request *out)
{
    static const char *const methods[] = {
        [QUESTION_STATUS] = VARLINK_INTERFACE ".Status",   [QUESTION_REPORT] = VARLINK_INTERFACE ".Report",
        [QUESTION_REPORTS] = VARLINK_INTERFACE ".Reports", [QUESTION_EXPORT] = VARLINK_INTERFACE ".Export",
        [QUESTION_FOLLOW] = VARLINK_INTERFACE ".Follow",
    };
    __attribute__((cleanup(varlink_call_release))) struct varlink_call call = {0};

    if (varlink_take_call(input, &call) <= 0) {
        varlink_append_failure(output, VARLINK_FAILED, "the request is not a Varlink call");
        return -EBADMSG;
    }
    if (call.oneway) /* No method does anything but answer. */
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (streq(call.method, methods[i]))
            return read_question(&call, i, output, out);
    if (streq(call.method, SERVICE_INTERFACE ".GetInfo"))
        get_info(output);
    else if (streq(call.method, SERVICE_INTERFACE ".GetInterfaceDescription"))
        get_description(&call, output);
    else
        varlink_append_error(output, SERVICE_INTERFACE ".MethodNotFound",
                             json_pack("{ss}", "method", call.method));
    return 0;
}
