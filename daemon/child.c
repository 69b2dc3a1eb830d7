#include "child.h"

#include "log.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define CHILD_NICENESS 5

struct child {
    struct child_job job;
    int fd;
    sd_event_source *source;
};

static _Noreturn void run(const struct child_job *job, int answer_fd)
{
    if (job->directory > 0 && fchdir(job->directory) < 0)
        _exit(EXIT_FAILURE);
    int fd = dup2(answer_fd, STDERR_FILENO + 1);

    close_range(fd + 1, ~0U, 0);
    prctl(PR_SET_NAME, "faultd-answer");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0) + CHILD_NICENESS, 0));
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){job->limits.bytes, job->limits.bytes});
    if (job->limits.cpu_seconds)
        setrlimit(RLIMIT_CPU, &(struct rlimit){job->limits.cpu_seconds, job->limits.cpu_seconds});
    signal(SIGXFSZ, SIG_IGN);

    FILE *stream = fdopen(fd, "w");
    bool written = stream && job->write(job->context, stream) == 0 && fflush(stream) == 0 && !ferror(stream);
    _exit(written ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Any client can ask for more than its limits allow, so only a crash is a warning. */
static void log_failure(const siginfo_t *exit)
{
    if (exit->si_code == CLD_EXITED || exit->si_status == SIGKILL || exit->si_status == SIGXCPU)
        log_message(LOG_DEBUG, "child process %d failed, or ran into its limit of memory or time",
                    exit->si_pid);
    else
        log_message(LOG_WARNING, "child process %d crashed (%s); this is a bug, please report it",
                    exit->si_pid, strsignal(exit->si_status));
}

static int on_exit_of_child(UNUSED sd_event_source *source, const siginfo_t *exit, void *context)
{
    struct child *child = context;
    struct stat answer;

    if (exit->si_code == CLD_EXITED && exit->si_status == EXIT_SUCCESS && fstat(child->fd, &answer) == 0) {
        child->job.finished(child->job.context, take_fd(&child->fd), answer.st_size);
    } else {
        log_failure(exit);
        child->job.finished(child->job.context, -1, 0);
    }
    return 0;
}

int child_new(sd_event *event, const struct child_job *job, struct child **out)
{
    AUTO(child_free) struct child *child = malloc(sizeof(*child));

    if (!child)
        return -ENOMEM;
    *child = (struct child){.job = *job, .fd = memfd_create("faultd-answer", MFD_CLOEXEC)};

    if (child->fd < 0)
        return log_errno(LOG_WARNING, -errno,
                         "cannot make a file in memory for an answer: %m; check ulimit -n");
    pid_t pid = fork();
    if (pid < 0)
        return log_errno(LOG_WARNING, -errno,
                         "cannot fork for an answer or a save: %m; check the limits on tasks and memory");
    if (pid == 0)
        run(job, child->fd);
    int r = sd_event_add_child(event, &child->source, pid, WEXITED, on_exit_of_child, child);
    if (r < 0) {
        if (kill(pid, SIGKILL) == 0)
            waitpid(pid, NULL, 0);
        return log_errno(LOG_WARNING, r, "cannot wait for child process %d: %m; check ulimit -n", pid);
    }
    sd_event_source_set_child_process_own(child->source, true);
    *out = TAKE(child);
    return 0;
}

void child_free(struct child *child)
{
    if (!child)
        return;
    sd_event_source_disable_unref(child->source);
    close_at_exit(&child->fd);
    free(child);
}
