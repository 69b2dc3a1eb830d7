/* The socket's methods: their description, and the checking of their parameters. */
#include "serve/client.h"

#define SERVICE_INTERFACE "org.varlink.service"

static const char description[] =
    "# Live page-fault profiles. A query holds faultctl's long options, without their dashes.\n"
    "interface " VARLINK_INTERFACE "\n\n"
    "method Status(pid_namespace: ?int) -> (faults: int, lost: int, rss_bytes: int,\n"
    "  features: [string](on: bool, reason: ?string))\n\n"
    "method Report(query: ?object, pid_namespace: ?int) -> (totals: object, window: object,\n"
    "  columns: []string, notes: []string, row_count: int, counts: string, rows: []object)\n\n"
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

static void get_info(struct client *client, UNUSED const struct varlink_call *call)
{
    json_t *info = json_pack("{ss ss ss ss s[ss]}", "vendor", "faultd", "product", "faultd", "version",
                             FAULTD_VERSION, "url", "", "interfaces", SERVICE_INTERFACE, VARLINK_INTERFACE);

    varlink_append_reply(&client->output, info, false);
}

static void get_description(struct client *client, const struct varlink_call *call)
{
    const char *name = json_string_value(json_object_get(call->parameters, "interface")) ?: "";
    bool is_ours = streq(name, VARLINK_INTERFACE);

    if (is_ours || streq(name, SERVICE_INTERFACE))
        varlink_append_reply(&client->output,
                             json_pack("{ss}", "description", is_ours ? description : service_description),
                             false);
    else
        varlink_append_error(&client->output, SERVICE_INTERFACE ".InterfaceNotFound",
                             json_pack("{ss}", "interface", name));
}

/* A filter that was put beside "query" must not pass for an answer without it. */
static const char *find_invalid_parameter(json_t *parameters)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (parameters, name, value) {
        json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
        bool is_inode = json_is_null(value) || (number >= 0 && number <= UINT32_MAX);

        if (!streq(name, "query") && !(streq(name, "pid_namespace") && is_inode))
            return name;
    }
    return NULL;
}

static bool read_parameters(struct client *client, const struct varlink_call *call, bool needs_more)
{
    json_t *namespace = json_object_get(call->parameters, "pid_namespace");
    const char *invalid = find_invalid_parameter(call->parameters);
    struct error error = {0};

    if (invalid) {
        varlink_append_error(&client->output, SERVICE_INTERFACE ".InvalidParameter",
                             json_pack("{ss}", "parameter", invalid));
        return false;
    }
    if (needs_more && !call->more) {
        varlink_append_error(&client->output, SERVICE_INTERFACE ".ExpectedMore", json_object());
        return false;
    }
    query_free(TAKE(client->query));
    if (query_from_json(json_object_get(call->parameters, "query"), &client->query, &error) < 0) {
        varlink_append_failure(&client->output, VARLINK_INVALID_QUERY, error.text);
        return false;
    }
    client->pid_namespace = json_integer_value(namespace) ?: client->server->pid_namespace;
    return true;
}

static void ask(struct client *client, const struct varlink_call *call, enum question question)
{
    if (!read_parameters(client, call, question == QUESTION_EXPORT))
        return;
    client->question = question;
    client->barrier = recorder_barrier(client->server->service.recorder);
    client->state = CLIENT_WAITING;
    client_try_answer(client);
}

static void status(struct client *client, const struct varlink_call *call)
{
    ask(client, call, QUESTION_STATUS);
}

static void report(struct client *client, const struct varlink_call *call)
{
    ask(client, call, QUESTION_REPORT);
}

static void export_profile(struct client *client, const struct varlink_call *call)
{
    ask(client, call, QUESTION_EXPORT);
}

static void follow(struct client *client, const struct varlink_call *call)
{
    if (read_parameters(client, call, true))
        client_start_following(client);
}

void client_take_call(struct client *client, const struct varlink_call *call)
{
    static const struct {
        const char *name;
        void (*run)(struct client *client, const struct varlink_call *call);
    } methods[] = {
        {VARLINK_INTERFACE ".Status", status},
        {VARLINK_INTERFACE ".Report", report},
        {VARLINK_INTERFACE ".Export", export_profile},
        {VARLINK_INTERFACE ".Follow", follow},
        {SERVICE_INTERFACE ".GetInfo", get_info},
        {SERVICE_INTERFACE ".GetInterfaceDescription", get_description},
    };

    if (call->oneway) /* No method does anything but answer. */
        return;
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (streq(methods[i].name, call->method)) {
            methods[i].run(client, call);
            return;
        }
    }
    varlink_append_error(&client->output, SERVICE_INTERFACE ".MethodNotFound",
                         json_pack("{ss}", "method", call->method));
}
