/* Answers a query in a forked copy of the daemon, so that no query, however large, holds up the drain. */
#include "serve/client.h"

#include "access/restrict.h"
#include "base/clock.h"
#include "history/history.h"
#include "kvm/kvm.h"
#include "query/filter.h"
#include "serve/namespace.h"
#include "wire/replies.h"

#include <errno.h>
#include <signal.h>

#define PATIENCE_NS (20 * SECOND)
#define SUPERVISED_PATIENCE_NS (50 * SECOND) /* `faultctl run` cannot ask again */

static uint32_t find_unknown_pid(const struct client *client, const struct profile *profile)
{
    bool can_check = client->pid_namespace == client->server->pid_namespace;
    uint32_t pid = 0;

    for (size_t i = 0; can_check && (pid = query_pid(client->query, i)); i++) {
        bool known = kill((pid_t)pid, 0) == 0 || errno != ESRCH;

        PROFILE_FOREACH (profile, TABLE_PROCESSES, id)
            known |= profile_process(profile, id)->pid == pid;
        if (!known)
            return pid;
    }
    return 0;
}

static int write_failure(FILE *stream, const char *name, const char *message)
{
    AUTO_BUFFER struct buffer reply = {0};

    varlink_append_failure(&reply, name, message);
    fwrite(reply.data, 1, reply.size, stream);
    return reply.error;
}

static void translate_pids(void *context, struct profile *profile)
{
    const struct client *client = context;

    if (client->pid_namespace != client->server->pid_namespace)
        profile_translate_pids(profile, client->server->pid_namespace, client->pid_namespace);
}

static int write_answer(const struct client *client, bool names_are_final, FILE *stream)
{
    const struct service *service = &client->server->service;
    struct profile *profile = recorder_profile(service->recorder), *selected = NULL;
    struct error error;

    recorder_finish_profile(service->recorder);
    if (client->question == QUESTION_EXPORT)
        kvm_finish_profile(service->kvm, service->recorder);

    struct history_request request = {.query = client->query,
                                      .prepare = translate_pids,
                                      .context = (void *)client,
                                      .reader_plus_one =
                                          client->account->is_restricted ? client->account->uid + 1 : 0};
    bool is_from_store = history_load_window(service->history, request, &profile) > 0;
    if (!names_are_final)
        profile_add_note(profile, "some names are still being looked up; ask again for them");
    translate_pids((void *)client, profile);

    if (client->account->is_restricted) {
        int r = profile_restrict(profile, client->account->uid, client->query, &profile);

        if (r < 0)
            return r;
        profile_note_restriction(profile, client->query);
    }

    /* Only a part of the store was read, so it may have seen any PID. */
    uint32_t unknown = is_from_store ? 0 : find_unknown_pid(client, profile);
    if (unknown) {
        error_format(&error,
                     "no process has PID %u, and faultd has seen none; check it with ps or 'faultctl top'%s",
                     unknown, service->history ? ", or give --since to search the history" : "");
        return write_failure(stream, VARLINK_NO_SUCH_PROCESS, error.text);
    }
    if (client->question == QUESTION_REPORT)
        return reply_with_report(stream, profile, client->query);
    return profile_select(profile, client->query, &selected) ?: reply_with_profile(stream, selected);
}

static int write_own_status(const struct client *client, FILE *stream)
{
    struct recorder *recorder = client->server->service.recorder;
    AUTO_BUFFER struct buffer reply = {0};

    recorder_finish_profile(recorder);
    status_restrict(client->status, recorder_profile(recorder), client->account->uid);
    varlink_append_reply(&reply, client->status, false);
    fwrite(reply.data, 1, reply.size, stream);
    return reply.error;
}

static int write_in_child(void *context, FILE *stream)
{
    const struct client *client = context;

    return client->question == QUESTION_STATUS ? write_own_status(client, stream)
                                               : write_answer(client, client->names_are_final, stream);
}

void client_cancel_answer(struct client *client)
{
    ACCOUNT_ADD(client->account, children, client->child ? -1 : 0);
    ACCOUNT_ADD(client->account, unsent_bytes, -client->answer_size);
    child_free(TAKE(client->child));
    close_at_exit(&client->answer_fd);
    client->answer_fd = -1;
    client->answer_sent = client->answer_size = 0;
}

static void on_answer(void *context, int fd, off_t size)
{
    struct client *client = context;

    client_cancel_answer(client);
    client->state = CLIENT_IDLE;
    client->active_ns = clock_ns(CLOCK_MONOTONIC);
    client->answer_fd = fd;
    client->answer_size = size;
    ACCOUNT_ADD(client->account, unsent_bytes, size);
    if (fd < 0)
        varlink_append_failure(&client->output, VARLINK_FAILED,
                               "the answer is too large for faultd; narrow the question or give a limit");
    server_progress(client->server);
}

static void start_child(struct client *client)
{
    struct child_job job = {write_in_child, on_answer, client, client->account->pool->limits->answer,
                            history_directory(client->server->service.history)};

    client->status = client->question == QUESTION_STATUS ? status_to_json(&client->server->service) : NULL;
    int r = child_new(client->server->event, &job, &client->child);
    json_decref(TAKE(client->status));
    client->account->served_ns = clock_ns(CLOCK_MONOTONIC);
    client->state = r < 0 ? CLIENT_IDLE : CLIENT_ANSWERING;
    if (r < 0)
        varlink_append_failure(
            &client->output, VARLINK_FAILED,
            "faultd cannot start a process for the answer; raise its limits, or try again");
    else
        ACCOUNT_ADD(client->account, children, 1);
}

void server_start_answers(struct server *server)
{
    for (struct client *client; (client = server_next_in_line(server));)
        start_child(client);
}

void client_try_answer(struct client *client)
{
    const struct service *service = &client->server->service;
    int64_t patience_ns = service->options->supervisor_fd < 0 ? PATIENCE_NS : SUPERVISED_PATIENCE_NS;
    bool is_late = clock_ns(CLOCK_MONOTONIC) - client->barrier.time_ns > patience_ns;

    if (history_is_opening(service->history))
        return;
    client->names_are_final = recorder_reached(service->recorder, &client->barrier, is_late);
    if (client->question != QUESTION_STATUS ? !client->names_are_final && !is_late : !client->barrier.counted)
        return;
    client->state = CLIENT_QUEUED;
    if (client->question == QUESTION_STATUS && !client->account->is_restricted) {
        varlink_append_reply(&client->output, status_to_json(service), false);
        client->state = CLIENT_IDLE;
    }
}
