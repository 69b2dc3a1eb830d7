/* Answers a query in a forked copy of the daemon, so that no query, however large, holds up the drain. */
#include "serve/client.h"

#include "access/restrict.h"
#include "base/clock.h"
#include "history/history.h"
#include "kvm/kvm.h"
#include "query/filter.h"
#include "serve/namespace.h"
#include "symbols/held_names.h"
#include "wire/replies.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

#define PATIENCE_NS (20 * SECOND)
/* The copy's exit, and the daemon's faults on the pages that they shared, each cost about as much as the
 * fork. */
#define FORK_COSTS 3
#define LARGEST_REUSED_BLOCK (4 << 20)
#define SUPERVISED_PATIENCE_NS (50 * SECOND) /* `faultctl run` cannot ask again */

static uint32_t find_unknown_pid(const struct client *client, const struct query *query,
                                 const struct profile *profile)
{
    bool can_check = client->pid_namespace == client->server->pid_namespace;
    uint32_t pid = 0;

    for (size_t i = 0; can_check && (pid = query_pid(query, i)); i++) {
        bool known = kill((pid_t)pid, 0) == 0 || errno != ESRCH;

        PROFILE_FOREACH (profile, TABLE_PROCESSES, id)
            known |= profile_process(profile, id)->pid == pid;
        if (!known)
            return pid;
    }
    return 0;
}

/* Replaces whatever was written so far. */
static int write_failure(FILE *stream, const char *name, const char *message)
{
    AUTO_BUFFER struct buffer reply = {0};

    if (fseek(stream, 0, SEEK_SET) < 0 || ftruncate(fileno(stream), 0) < 0)
        return -errno;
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

/* A process that is hidden now must not show through the saves from before it was protected. */
static void prepare_history(void *context, struct profile *profile)
{
    const struct client *client = context;

    if (client->account->is_restricted)
        profile_update_protection(profile, recorder_profile(client->server->service.recorder));
    translate_pids(context, profile);
}

/* Returns -ESRCH, with `error` set, if the query names a PID that is not known. */
static int write_answer(const struct client *client, size_t index, FILE *stream, struct error *error)
{
    const struct service *service = &client->server->service;
    const struct query *query = client->request.queries[index];
    struct profile *profile = recorder_profile(service->recorder);
    AUTO(profile_free) struct profile *from_store = NULL, *restricted = NULL, *selected = NULL;
    struct history_request request = {
        .query = query,
        .prepare = prepare_history,
        .context = (void *)client,
        .reader_plus_one = client->account->is_restricted ? client->account->uid + 1 : 0,
        .wants_censuses = client->request.question == QUESTION_EXPORT,
    };

    if (history_load_window(service->history, request, &profile) > 0)
        from_store = profile;
    if (!client->names_are_final)
        profile_add_note(profile, "some names are still being looked up; ask again for them");
    (from_store ? prepare_history : translate_pids)((void *)client, profile);
    if (client->account->is_restricted) {
        int r = profile_restrict(profile, client->account->uid, query, &restricted);

        if (r < 0)
            return r;
        profile = restricted;
        profile_note_restriction(profile, query);
    }

    /* Only a part of the store was read, so it may have seen any PID. */
    uint32_t unknown = from_store ? 0 : find_unknown_pid(client, query, profile);
    if (unknown)
        return error_set(
            error, -ESRCH,
            "no process has PID %u, and faultd has seen none; check it with ps or 'faultctl top'%s", unknown,
            service->history ? ", or give --since to search the history" : "");
    if (client->request.question == QUESTION_REPORT)
        return reply_with_report(stream, profile, query);
    if (client->request.question == QUESTION_REPORTS)
        return reply_add_report(stream, index, profile, query);
    return profile_select(profile, query, &selected) ?: reply_with_profile(stream, selected);
}

static int write_answers(const struct client *client, FILE *stream)
{
    const struct service *service = &client->server->service;
    struct profile *profile = recorder_profile(service->recorder);
    struct error error = {0};
    int r = 0;

    /* The daemon gives freed memory back at once. This copy would only fault it in again for its next step.
     */
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    if (client->request.question == QUESTION_EXPORT)
        recorder_take_censuses(service->recorder);
    recorder_finish_profile(service->recorder);
    if (client->request.question == QUESTION_EXPORT)
        kvm_finish_profile(service->kvm, service->recorder);

    uint32_t notes = profile_count(profile, TABLE_NOTES), losses = profile_count(profile, TABLE_LOSSES);
    for (size_t i = 0; r >= 0 && i < client->request.query_count; i++) {
        /* The gaps in one query's window, and the notes on them, are not the next one's. */
        profile_truncate(profile, TABLE_NOTES, notes);
        profile_truncate(profile, TABLE_LOSSES, losses);
        r = write_answer(client, i, stream, &error);
    }
    if (r == -ESRCH)
        return write_failure(stream, VARLINK_NO_SUCH_PROCESS, error.text);
    if (r < 0 || client->request.question != QUESTION_REPORTS)
        return r;
    return reply_end_reports(stream,
                             clock_ns(CLOCK_PROCESS_CPUTIME_ID) + FORK_COSTS * client->server->fork_cpu_ns);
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

    return client->request.question == QUESTION_STATUS ? write_own_status(client, stream)
                                                       : write_answers(client, stream);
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

    client->status =
        client->request.question == QUESTION_STATUS ? status_to_json(&client->server->service) : NULL;
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int r = child_new(client->server->event, &job, &client->child);
    client->server->fork_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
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
    files_hurry_names(recorder_files(service->recorder));
    if (client->request.question != QUESTION_STATUS ? !client->names_are_final && !is_late
                                                    : !client->barrier.counted)
        return;
    client->state = CLIENT_QUEUED;
    if (client->request.question == QUESTION_STATUS && !client->account->is_restricted) {
        varlink_append_reply(&client->output, status_to_json(service), false);
        client->state = CLIENT_IDLE;
    }
}
