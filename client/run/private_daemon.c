/* Starts and stops the private faultd. */
#include "run/private_daemon.h"

#include "base/buffer.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define MAX_ARGUMENTS 32
#define SUPERVISOR_FD 3
/* What leaves room for the rest of a socket's path. */
#define LONGEST_TEMPORARY_FOLDER 64

struct private_daemon {
    pid_t pid;
    int supervisor;
    int log; /* its standard error, which must not mix with the command's */
    char folder[96];
    char socket[108];
};

/* Beside faultctl, in the sbin beside its folder, or else on PATH. */
static void find_program(char *path, size_t size)
{
    static const char *const places[] = {"faultd", "../sbin/faultd"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

    for (size_t i = 0; self && i < ARRAY_SIZE(places); i++) {
        snprintf(path, size, "%.*s%s", (int)(path_basename(self) - self), self, places[i]);
        if (access(path, X_OK) == 0)
            return;
    }
    snprintf(path, size, "faultd");
}

static int make_folder(struct private_daemon *daemon, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char folder[sizeof(daemon->folder)];

    if (!parent || parent[0] != '/' || strlen(parent) > LONGEST_TEMPORARY_FOLDER)
        parent = "/tmp";
    snprintf(folder, sizeof(folder), "%s/faultctl-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_set(error, -errno,
                         "cannot make a folder for the socket in %s: %s; set TMPDIR to a writable one",
                         parent, strerror(errno));
    memcpy(daemon->folder, folder, sizeof(folder));
    snprintf(daemon->socket, sizeof(daemon->socket), "%s/socket", folder);
    return 0;
}

/* A service manager's variables are about us, and would make the daemon keep history or report as the
 * service. */
static char **daemon_environment(void)
{
    static const char *const hidden[] = {"STATE_DIRECTORY=", "NOTIFY_SOCKET=",  "LISTEN_",
                                         "WATCHDOG_",        "JOURNAL_STREAM=", "CONFIGURATION_DIRECTORY="};
    size_t count = 0, kept = 0;

    while (environ[count])
        count++;

    char **variables = calloc(count + 1, sizeof(*variables));
    for (size_t i = 0; variables && i < count; i++) {
        bool keep = true;

        for (size_t h = 0; h < ARRAY_SIZE(hidden); h++)
            keep &= !starts_with(environ[i], hidden[h]);
        if (keep)
            variables[kept++] = environ[i];
    }
    return variables;
}

/* In a session of its own, so that Ctrl-C reaches only the command. */
static int spawn(struct private_daemon *daemon, const char *const *arguments, int supervisor)
{
    AUTO_FREE char **variables = daemon_environment();
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;

    if (!variables)
        return -ENOMEM;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, daemon->log, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, supervisor, SUPERVISOR_FD);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, SUPERVISOR_FD + 1);

    int r =
        posix_spawnp(&daemon->pid, arguments[0], &files, &attributes, (char *const *)arguments, variables);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

/* Passes on the daemon's last line. Returns -EINVAL if it refused its options. */
static int explain_failure(struct private_daemon *daemon, struct error *error)
{
    char log[4096] = "";
    int status = 0;

    waitpid(daemon->pid, &status, 0);
    daemon->pid = 0;

    ssize_t size = pread(daemon->log, log, sizeof(log) - 1, 0);
    while (size > 0 && log[size - 1] == '\n')
        log[--size] = '\0';

    const char *line = strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
    if (!*line)
        return error_set(error, -EIO, "faultd ended before it began to record: %s",
                         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason");
    return error_set(error, WIFEXITED(status) && WEXITSTATUS(status) == 2 ? -EINVAL : -EIO, "%s",
                     line + (starts_with(line, "faultd: ") ? strlen("faultd: ") : 0));
}

int private_daemon_start(const char *const *options, struct private_daemon **out, struct error *error)
{
    AUTO(private_daemon_free) struct private_daemon *daemon = calloc(1, sizeof(*daemon));
    char program[PATH_MAX], ready[8];
    int pair[2] = {-1, -1};

    if (!daemon)
        return -ENOMEM;

    const char *arguments[MAX_ARGUMENTS] = {program, "--socket", daemon->socket, "--supervisor-fd", "3"};
    for (size_t i = 5; *options && i < MAX_ARGUMENTS - 1; i++)
        arguments[i] = *options++;
    find_program(program, sizeof(program));
    daemon->log = memfd_create("faultd-log", MFD_CLOEXEC);

    int r = daemon->log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -errno : 0;
    AUTO_CLOSE int theirs = pair[1];
    daemon->supervisor = pair[0];
    if (r < 0 || (r = make_folder(daemon, error)) < 0)
        return r;
    r = spawn(daemon, arguments, theirs);
    if (r < 0)
        return error_set(error, -EIO, "cannot start faultd: %s; install it beside faultctl or on PATH",
                         strerror(-r));
    close(take_fd(&theirs));
    if (TEMP_FAILURE_RETRY(read(daemon->supervisor, ready, sizeof(ready))) <= 0)
        return explain_failure(daemon, error);
    *out = TAKE(daemon);
    return 0;
}

const char *private_daemon_socket(const struct private_daemon *daemon)
{
    return daemon->socket;
}

void private_daemon_free(struct private_daemon *daemon)
{
    if (!daemon)
        return;
    close_at_exit(&daemon->supervisor);
    close_at_exit(&daemon->log);
    if (daemon->pid > 0) {
        kill(daemon->pid, SIGTERM);
        kill(daemon->pid, SIGCONT);
        waitpid(daemon->pid, NULL, 0);
    }
    if (daemon->folder[0]) {
        char lock[sizeof(daemon->socket) + 8];

        snprintf(lock, sizeof(lock), "%s.lock", daemon->socket);
        unlink(lock);
        unlink(daemon->socket);
        rmdir(daemon->folder);
    }
    free(daemon);
}
