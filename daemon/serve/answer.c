/* Answers a query in a forked copy of the daemon, so that no query, however large, holds up the drain. */
#include "serve/client.h"

#include "base/clock.h"
#include "kvm/kvm.h"
#include "query/filter.h"
#include "serve/namespace.h"
#include "wire/replies.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define MAX_CHILDREN 4
#define MAX_ANSWER_SIZE ((rlim_t)1 << 30)
#define MAX_UNSENT_BYTES ((off_t)512 << 20)
#define PATIENCE_NS (20 * SECOND)
#define CHILD_NICENESS 5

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

static int write_answer(const struct client *client, bool names_are_final, FILE *stream)
{
    const struct service *service = &client->server->service;
    struct profile *profile = recorder_profile(service->recorder), *selected = NULL;
    struct error error;

    recorder_finish_profile(service->recorder);
    if (client->question == QUESTION_EXPORT)
        kvm_finish_profile(service->kvm, service->recorder);
    if (!names_are_final)
        profile_add_note(profile, "some names are still being looked up; ask again for them");
    if (client->pid_namespace != client->server->pid_namespace)
        profile_translate_pids(profile, client->server->pid_namespace, client->pid_namespace);

    uint32_t unknown = find_unknown_pid(client, profile);
    if (unknown) {
        error_format(&error,
                     "no process has PID %u, and faultd has seen none; check it with ps or 'faultctl top'",
                     unknown);
        return write_failure(stream, VARLINK_NO_SUCH_PROCESS, error.text);
    }
    if (client->question == QUESTION_REPORT)
        return reply_with_report(stream, profile, client->query);
    return profile_select(profile, client->query, &selected) ?: reply_with_profile(stream, selected);
}

static _Noreturn void run_child(const struct client *client, bool names_are_final)
{
    int fd = dup2(client->answer_fd, STDERR_FILENO + 1);

    close_range(fd + 1, ~0U, 0);
    prctl(PR_SET_NAME, "faultd-answer");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + CHILD_NICENESS);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_ANSWER_SIZE, MAX_ANSWER_SIZE});
    signal(SIGXFSZ, SIG_IGN);

    FILE *stream = fdopen(fd, "w");
    _exit(stream && write_answer(client, names_are_final, stream) == 0 && fflush(stream) == 0 ? EXIT_SUCCESS
                                                                                              : EXIT_FAILURE);
}

static void fail(struct client *client, const char *message)
{
    close_at_exit(&client->answer_fd);
    client->answer_fd = -1;
    client->state = CLIENT_IDLE;
    varlink_append_failure(&client->output, VARLINK_FAILED, message);
}

void client_cancel_answer(struct client *client)
{
    client->server->children -= client->child != NULL;
    client->child = sd_event_source_disable_unref(client->child);
}

static int on_child_exit(UNUSED sd_event_source *source, const siginfo_t *exit, void *context)
{
    struct client *client = context;
    struct server *server = client->server;
    struct stat answer;

    client_cancel_answer(client);
    client->state = CLIENT_IDLE;
    client->active_ns = clock_ns(CLOCK_MONOTONIC);
    if (exit->si_code == CLD_EXITED && exit->si_status == EXIT_SUCCESS &&
        fstat(client->answer_fd, &answer) == 0)
        client->answer_size = answer.st_size;
    else
        fail(client, "the answer is too large for faultd's memory; narrow the question or give a limit");
    server_progress(server);
    return 0;
}

static void start_child(struct client *client, bool names_are_final)
{
    client->answer_fd = memfd_create("faultd-answer", MFD_CLOEXEC);

    pid_t pid = client->answer_fd < 0 ? -1 : fork();
    if (pid == 0)
        run_child(client, names_are_final);
    if (pid < 0 ||
        sd_event_add_child(client->server->event, &client->child, pid, WEXITED, on_child_exit, client) < 0) {
        fail(client, "faultd cannot start a process for the answer; raise its limits, or try again");
        return;
    }
    sd_event_source_set_child_process_own(client->child, true);
    client->server->children++;
    client->state = CLIENT_ANSWERING;
}

/* Answers start in the order of asking. */
static bool is_its_turn(const struct client *client)
{
    const struct client *other = NULL;
    unsigned ahead = client->server->children;
    off_t unsent = 0;

    LIST_FOREACH (other, &client->server->clients, link) {
        unsent += other->answer_size;
        ahead += other->state == CLIENT_WAITING && other->question != QUESTION_STATUS &&
                 other->barrier.time_ns < client->barrier.time_ns;
    }
    return ahead < MAX_CHILDREN && unsent < MAX_UNSENT_BYTES;
}

void client_try_answer(struct client *client)
{
    const struct service *service = &client->server->service;
    bool is_status = client->question == QUESTION_STATUS;
    bool is_late = clock_ns(CLOCK_MONOTONIC) - client->barrier.time_ns > PATIENCE_NS;
    bool named = recorder_reached(service->recorder, &client->barrier, is_late);

    if (is_status && client->barrier.counted) {
        varlink_append_reply(&client->output, status_to_json(service), false);
        client->state = CLIENT_IDLE;
    } else if (!is_status && (named || is_late) && is_its_turn(client)) {
        start_child(client, named);
    }
}
