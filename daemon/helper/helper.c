#include "helper/helper.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "confine/confine.h"
#include "helper/packets.h"
#include "helper/pins.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define CHORE_INTERVAL_MS 500
#define QUEUE_BYTES (4 << 20)
#define SPARE_FD 10

struct helper {
    int socket;
    pid_t pid;
    /* Requests for which the socket had no room, each after its size. A larger socket would need
     * CAP_NET_ADMIN. */
    struct buffer queue;
    sd_event_source *writable;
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
    if (packet_socket_pair(&ours, &theirs) == 0 && pins_serve(pins, take_fd(&ours)) == 0)
        *worker = spawn_worker(request_socket, theirs);
}

static void reap_workers(pid_t *workers)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (int i = 0; i < WORKER_COUNT; i++)
            workers[i] = workers[i] == pid ? 0 : workers[i];
}

static bool serve_request(int socket, struct pins *pins, pid_t *workers)
{
    struct helper_request request = {0};
    AUTO_CLOSE int fd = -1;

    if (packet_receive(socket, &request, sizeof(request) - 1, &fd) <= 0)
        return false;
    if (request.operation == HELPER_START_WORKER)
        replace_worker(pins, &workers[request.id % WORKER_COUNT], fd);
    else if (request.operation == HELPER_UNPIN)
        pins_remove(pins, request.id);
    else
        pins_add(pins, &request);
    return true;
}

static bool run_chore(struct helper_chore chore)
{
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

static _Noreturn void run_helper(int socket, struct helper_chore chore)
{
    pid_t workers[WORKER_COUNT] = {0};
    struct pins *pins = NULL;
    int64_t next_chore = 0;

    for (bool running = set_up(socket, chore, &pins) == 0; running;) {
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, CHORE_INTERVAL_MS) > 0)
            running = serve_request(socket, pins, workers);
        if (running && clock_ns(CLOCK_MONOTONIC) >= next_chore) {
            running = run_chore(chore);
            reap_workers(workers);
            next_chore = clock_ns(CLOCK_MONOTONIC) + CHORE_INTERVAL_MS * MILLISECOND;
        }
    }
    for (int i = 0; i < WORKER_COUNT; i++)
        stop_worker(&workers[i]);
    _exit(EXIT_SUCCESS);
}

static int send_queued(sd_event_source *source, int socket, UNUSED uint32_t events, void *context)
{
    struct buffer *queue = &((struct helper *)context)->queue;
    size_t done = 0;

    for (size_t size = 0; done < queue->size; done += sizeof(size) + size) {
        memcpy(&size, queue->data + done, sizeof(size));
        if (packet_send(socket, queue->data + done + sizeof(size), size, -1, MSG_DONTWAIT) == -EAGAIN)
            break;
    }
    buffer_drop_front(queue, done);
    if (queue->size)
        return 0;
    buffer_release(queue);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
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
    r = sd_event_add_io(event, &helper->writable, ours, EPOLLOUT, send_queued, helper);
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
    sd_event_source_disable_unref(helper->writable);
    buffer_release(&helper->queue);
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
    /* Pins must arrive in order; a worker's start need not. */
    int r =
        helper->queue.size && fd < 0 ? -EAGAIN : packet_send(helper->socket, request, size, fd, MSG_DONTWAIT);

    if (r != -EAGAIN || fd >= 0)
        return r;
    if (helper->queue.size >= QUEUE_BYTES || buffer_reserve(&helper->queue, sizeof(size) + size) < 0)
        return -EAGAIN;
    buffer_append(&helper->queue, &size, sizeof(size));
    buffer_append(&helper->queue, request, size);
    sd_event_source_set_enabled(helper->writable, SD_EVENT_ON);
    return 0;
}
