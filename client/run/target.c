/* Holds, releases and waits for the profiled process. */
#include "run/target.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALED 128

static int watch(struct target *target, struct error *error)
{
    sigset_t set;

    target->pidfd = pidfd_open(target->pid, 0);
    if (target->pidfd < 0)
        return errno == ESRCH || errno == EINVAL || errno == ENOENT
                   ? error_set(error, -ESRCH, "there is no process %d; give the PID that ps shows",
                               target->pid)
                   : error_set(error, -errno, "cannot watch process %d: %s", target->pid, strerror(errno));
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGQUIT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    target->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (target->signals < 0)
        return -errno;
    return sigprocmask(SIG_BLOCK, &set, &target->old_mask);
}

static _Noreturn void exec_when_released(int gate, char *const *command)
{
    char go;

    if (read(gate, &go, 1) == 1) {
        execvp(command[0], command);
        send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_FOUND);
}

int target_hold_command(struct target *target, char *const *command, struct error *error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    AUTO_CLOSE int theirs = pair[1];
    /* Where our parent ignored SIGCHLD, the command's status would be thrown away. */
    void (*inherited)(int) = signal(SIGCHLD, SIG_DFL);
    target->gate = pair[0];
    target->pid = fork();
    if (target->pid < 0)
        return error_set(error, -errno, "cannot start a process: %s", strerror(errno));
    if (target->pid == 0) {
        signal(SIGCHLD, inherited);
        close(target->gate);
        if (target->prepare)
            target->prepare(target->context);
        exec_when_released(theirs, command);
    }
    target->command = command;
    return watch(target, error);
}

int target_attach(struct target *target, pid_t pid, struct error *error)
{
    target->pid = pid;
    return watch(target, error);
}

static int release_command(struct target *target, int *exit_status, struct error *error)
{
    int failure = 0;

    if (send(target->gate, "", 1, MSG_NOSIGNAL) != 1 || read(target->gate, &failure, sizeof(failure)) <= 0)
        return 0;
    *exit_status = failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error_set(error, -failure, "cannot run %s: %s", target->command[0], strerror(failure));
}

/* Returns true if the wait is over. */
static bool take_signal(struct target *target)
{
    struct signalfd_siginfo signal;

    if (read(target->signals, &signal, sizeof(signal)) != sizeof(signal))
        return false;
    target->last_signal = (int)signal.ssi_signo;
    /* The terminal has sent its own signals to the command too. */
    if (target->command && signal.ssi_code != SI_KERNEL)
        kill(target->pid, (int)signal.ssi_signo);
    return !target->command;
}

static void restore_signals(struct target *target)
{
    struct signalfd_siginfo late;

    if (target->signals < 0)
        return;
    while (read(target->signals, &late, sizeof(late)) > 0)
        target->last_signal = (int)late.ssi_signo;
    close(take_fd(&target->signals));
    sigprocmask(SIG_SETMASK, &target->old_mask, NULL);
}

int target_wait(struct target *target, int64_t duration_ns, int *exit_status, struct error *error)
{
    struct pollfd events[] = {{target->pidfd, POLLIN, 0}, {target->signals, POLLIN, 0}};
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    int status = 0, r = target->command ? release_command(target, exit_status, error) : 0;

    while (r >= 0 && !events[0].revents && !take_signal(target)) {
        int64_t left = duration_ns - (clock_ns(CLOCK_MONOTONIC) - began);

        if (duration_ns && left <= 0)
            break;
        if (ppoll(events, ARRAY_SIZE(events),
                  duration_ns ? &(struct timespec){left / SECOND, left % SECOND} : NULL, NULL) < 0 &&
            errno != EINTR)
            r = -errno;
    }
    restore_signals(target);
    if (r < 0 || !target->command)
        return r;
    target->reaped = wait4(target->pid, &status, 0, &target->usage) == target->pid;
    *exit_status = WIFSIGNALED(status) ? EXIT_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
    return 0;
}

void target_release(struct target *target)
{
    close_at_exit(&target->gate);
    close_at_exit(&target->pidfd);
    if (target->command && !target->reaped)
        waitpid(target->pid, NULL, 0);
    restore_signals(target);
}
