#include "try/suggestions.h"

#include "explain/explain.h"
#include "run/private_daemon.h"
#include "wire/connection.h"

int find_suggestions(struct trial *plain, const struct command *command, struct answer **out,
                     struct error *error)
{
    __attribute__((cleanup(target_release))) struct target target = TARGET_NONE;
    AUTO(private_daemon_free) struct private_daemon *daemon = NULL;
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(query_free) struct query *everything = NULL;
    char pid[16];
    const char *options[] = {"--pid",           pid,        "--budget",    "0", "--max-memory", "1G",
                             "--hook-syscalls", "--no-kvm", "--from-exec", NULL};
    int r = query_new(&everything) ?: profile_new(&profile) ?: trial_hold(plain, command, &target, error);

    snprintf(pid, sizeof(pid), "%d", target.pid);
    r = r ?: private_daemon_start(options, &daemon, error) ?: trial_finish(plain, command, &target, 0, error);
    if (r < 0 || plain->exit_status)
        return r;
    if (connection_open(private_daemon_socket(daemon), &connection, NULL) < 0)
        return error_set(error, -EIO, "faultd ended during the run, and its profile with it");
    r = connection_export(connection, everything, profile, error);
    return r < 0 ? r : explain_answer(profile, everything, out);
}
