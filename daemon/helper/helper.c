#include "helper/helper.h"

#include "base/clock.h"
#include "confine/confine.h"
#include "helper/outbox.h"
#include "helper/packets.h"
#include "helper/pins.h"
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define CHORE_INTERVAL (500 * MILLISECOND)
#define SHORTEST_CHORE_INTERVAL (5 * MILLISECOND)
#define SPARE_FD 10

struct helper {
    int socket;
    pid_t pid;
    struct outbox *outbox;
};

/* It starts afresh, with none of our memory or descriptors. */
static pid_t spawn_worker(int request_socket, int helper_socket)
{
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    request_socket = fcntl(request_socket, F_DUPFD, SPARE_FD);
    helper_socket = fcntl(helper_socket, F_DUPFD, SPARE_FD);
    if (dup2(request_socket, WORKER_REQUEST_FD) >= 0 && dup2(helper_socket, WORKER_HELPER_FD) >= 0 &&
        close_range(WORKER_HELPER_FD + 1, ~0U, 0) == 0)
        execve("/proc/self/exe", (char *[]){"faultd", WORKER_ARGUMENT, NULL}, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

static void stop_worker(pid_t *worker)
{
    if (*worker > 0)
        kill(*worker, SIGKILL);
    *worker = 0;
}

static void replace_worker(struct pins *pins, pid_t *worker, int request_socket)
{
    AUTO_CLOSE int ours = -1, theirs = -1;

    stop_worker(worker);
    int r = packet_socket_pair(&ours, &theirs) ?: pins_serve(pins, take_fd(&ours));
    if (r < 0) {
        log_errno(LOG_WARNING, r,
                  "cannot connect a new symbol worker: %m; raise faultd's limits on tasks and open files");
        return;
    }
    *worker = spawn_worker(request_socket, theirs);
    if (*worker < 0)
        log_message(LOG_WARNING,
                    "cannot fork a symbol worker: %m; raise faultd's limits on tasks and memory");
}

static void add_pin(struct pins *pins, const struct helper_request *request, int copy)
{
    int r = pins_add(pins, request, copy);

    if (r < 0)
        log_errno(
            LOG_WARNING, r,
            "cannot hold on to %s, so its code may lack names: %m; raise faultd's limits on tasks and memory",
            request->path);
}

static void reap_workers(pid_t *workers)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (int i = 0; i < WORKER_COUNT; i++)
            workers[i] = workers[i] == pid ? 0 : workers[i];
}

static bool serve_request(int socket, struct pins *pins, pid_t *workers, int64_t *next_chore)
{
    struct helper_request request = {0};
    AUTO_CLOSE int fd = -1;

    if (packet_receive(socket, &request, sizeof(request) - 1, &fd) <= 0)
        return false;
    if (request.operation == HELPER_START_WORKER)
        replace_worker(pins, &workers[request.id % WORKER_COUNT], fd);
    else if (request.operation == HELPER_RUN_CHORE)
        *next_chore = 0;
    else if (request.operation == HELPER_UNPIN)
        pins_remove(pins, request.id);
    else
        add_pin(pins, &request, fd);
    return true;
}

static bool run_chore(struct helper_chore chore)
{
    if (!chore.capabilities)
        return true;
    if (confine_helper_adjust(chore.capabilities, 0) == 0)
        chore.run(chore.context);
    return confine_helper_adjust(0, chore.capabilities) == 0;
}

/* Tells the main process how it went. */
static int set_up(int socket, struct helper_chore chore, struct pins **pins)
{
    prctl(PR_SET_NAME, "faultd-helper");
    /* The unit's raised priority is for the drain alone. */
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));

    int r = pins_new(pins) ?: confine_helper(chore.capabilities);
    return packet_send(socket, &r, sizeof(r), -1, 0) ?: r;
}

/* -1 if there are none to be had, as in some containers. */
static int open_uevents(void)
{
    struct sockaddr_nl from_kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

    return fd < 0 || bind(fd, (struct sockaddr *)&from_kernel, sizeof(from_kernel)) < 0 ? -1 : take_fd(&fd);
}

static _Noreturn void run_helper(int socket, struct helper_chore chore)
{
    pid_t workers[WORKER_COUNT] = {0};
    struct pins *pins = NULL;
    struct pollfd sources[] = {{socket, POLLIN, 0}, {chore.capabilities ? open_uevents() : -1, POLLIN, 0}};
    int64_t last_chore = 0, next_chore = 0;

    for (bool running = set_up(socket, chore, &pins) == 0; running;) {
        int64_t wait_ns = MAX(next_chore - clock_ns(CLOCK_MONOTONIC), 0);
        bool woken = poll(sources, ARRAY_SIZE(sources), (int)howmany(wait_ns, MILLISECOND)) > 0;

        if (woken && sources[0].revents)
            running = serve_request(socket, pins, workers, &next_chore);
        if (woken && sources[1].revents) {
            recv(sources[1].fd, NULL, 0, 0); /* Only its arrival matters; its text is never read. */
            next_chore = MIN(next_chore, last_chore + SHORTEST_CHORE_INTERVAL);
        }
        if (running && clock_ns(CLOCK_MONOTONIC) >= next_chore) {
            running = run_chore(chore);
            reap_workers(workers);
            last_chore = clock_ns(CLOCK_MONOTONIC);
            next_chore = last_chore + CHORE_INTERVAL;
        }
    }
    for (int i = 0; i < WORKER_COUNT; i++)
        stop_worker(&workers[i]);
    _exit(EXIT_SUCCESS);
}

int helper_new(sd_event *event, struct helper_chore chore, struct helper **out)
{
    AUTO_FREE struct helper *helper = calloc(1, sizeof(*helper));
    AUTO_CLOSE int ours = -1, theirs = -1;
    int r = helper ? packet_socket_pair(&ours, &theirs) : -ENOMEM;

    if (r < 0)
        return r;
    helper->pid = fork();
    if (helper->pid < 0)
        return -errno;
    if (helper->pid == 0) {
        close(ours);
        run_helper(theirs, chore);
    }
    close(take_fd(&theirs));
    if (packet_receive(ours, &r, sizeof(r), NULL) != sizeof(r) || r < 0)
        return r ?: -ECHILD;
    r = outbox_new(event, ours, &helper->outbox);
    if (r < 0)
        return r;
    helper->socket = take_fd(&ours);
    *out = TAKE(helper);
    return 0;
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    outbox_free(helper->outbox);
    close(helper->socket);
    free(helper);
}

pid_t helper_pid(const struct helper *helper)
{
    return helper->pid;
}

bool helper_is_running(const struct helper *helper)
{
    return poll(&(struct pollfd){.fd = helper->socket}, 1, 0) == 0;
}

int helper_ask(struct helper *helper, const struct helper_request *request, int fd)
{
    size_t size = offsetof(struct helper_request, path) + strlen(request->path);

    /* A worker that cannot start fails every request that waits for it. */
    return outbox_send(helper->outbox, request, size, fd, request->operation == HELPER_START_WORKER);
}
