#include "symbols/worker.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "helper/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#define MAX_WAITING 131072
#define MAX_ATTACHED_BYTES (16 << 20)
#define MAX_IN_FLIGHT 256
#define REQUESTS_A_PACKET 128
#define PACKETS_A_TURN 16
#define STALL_SECONDS 2 /* without an answer and without using the CPU */
#define BUSY_SECONDS 45 /* without an answer */

struct queued_request {
    struct worker_request request;
    char *attached;
};

struct worker {
    sd_event *event;
    sd_event_source *source;
    sd_event_source *sender; /* runs once the event loop has a moment */
    struct helper *helper;
    struct worker_listener listener;
    uint32_t number;
    int socket;
    bool greeted;
    struct buffer queue; /* of struct queued_request */
    size_t first;        /* the oldest unanswered one */
    size_t sent;
    struct buffer outgoing;
    size_t attached_bytes;
    uint64_t
        alone_until; /* up to this count of answers each request has its own packet, to tell which is bad */
    bool first_is_suspect; /* a worker has died or stalled before answering it */
    struct worker_counts counts;
    uint64_t answered_at_last_watch;
    int64_t cpu_at_last_watch;
    unsigned idle_seconds;
    unsigned silent_seconds;
    char packet[WORKER_REPLY_SIZE + 1];
};

const char *worker_answer_text(struct worker_answer *answer)
{
    const char *text = answer->texts;

    if (text >= answer->texts_end)
        return NULL;
    answer->texts += strlen(text) + 1;
    return *text ? text : NULL;
}

static struct queued_request *queued(const struct worker *worker, size_t index)
{
    return (struct queued_request *)worker->queue.data + index;
}

static size_t queue_end(const struct worker *worker)
{
    return worker->queue.size / sizeof(struct queued_request);
}

static bool sends_alone(const struct worker *worker)
{
    return worker->counts.answered < worker->alone_until;
}

/* Sends some of the requests before `end`. False if the socket takes no more. */
static bool send_packet(struct worker *worker, size_t end)
{
    struct buffer *packet = &worker->outgoing;
    size_t next = worker->sent;

    end = MIN(end, next + (sends_alone(worker) ? 1 : REQUESTS_A_PACKET));
    for (buffer_clear(packet); next < end; next++) {
        const struct queued_request *entry = queued(worker, next);

        if (packet->size + sizeof(entry->request) + entry->request.attached_size > WORKER_REQUEST_SIZE)
            break;
        buffer_append(packet, &entry->request, sizeof(entry->request));
        buffer_append(packet, entry->attached, entry->request.attached_size);
    }
    if (packet->error || packet_send(worker->socket, packet->data, packet->size, -1, 0) < 0)
        return false;
    worker->sent = next;
    return true;
}

static void send_waiting(struct worker *worker)
{
    size_t end = MIN(queue_end(worker), worker->first + MAX_IN_FLIGHT);

    while (worker->socket >= 0 && worker->sent < end && send_packet(worker, end))
        continue;
}

static void answer_first(struct worker *worker, struct worker_answer answer)
{
    struct queued_request entry = *queued(worker, worker->first++);

    free(entry.attached);
    worker->attached_bytes -= entry.request.attached_size;
    worker->sent = MAX(worker->sent, worker->first);
    worker->counts.answered++;
    worker->first_is_suspect = false;
    if (worker->first >= queue_end(worker) / 2) {
        buffer_drop_front(&worker->queue, worker->first * sizeof(entry));
        worker->sent -= worker->first;
        worker->first = 0;
    }
    answer.request = &entry.request;
    worker->listener.answered(worker->listener.context, &answer);
}

static void disconnect(struct worker *worker)
{
    worker->source = sd_event_source_disable_unref(worker->source);
    close_at_exit(&worker->socket);
    worker->socket = -1;
    worker->sent = worker->first;
    worker->greeted = false;
    worker->counts.pid = 0;
    worker->idle_seconds = worker->silent_seconds = 0;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context);

static void start(struct worker *worker)
{
    struct helper_request request = {.operation = HELPER_START_WORKER, .id = worker->number};
    struct worker_request hello = {.operation = WORKER_HELLO};
    AUTO_CLOSE int theirs = -1;

    if (packet_socket_pair(&worker->socket, &theirs) < 0 || fcntl(worker->socket, F_SETFL, O_NONBLOCK) < 0 ||
        packet_send(worker->socket, &hello, sizeof(hello), -1, 0) < 0 ||
        helper_ask(worker->helper, &request, theirs) < 0 ||
        sd_event_add_io(worker->event, &worker->source, worker->socket, EPOLLIN, on_readable, worker) < 0)
        disconnect(worker);
    send_waiting(worker);
}

/*
 * A worker may be killed, stopped or starved, or die of what an earlier file did to it, so a request gets a
 * second worker before it is blamed. A worker that never got as far as its greeting is no file's fault;
 * worker_watch() tries again.
 */
static void replace(struct worker *worker)
{
    bool was_working = worker->greeted;

    worker->alone_until = MAX(worker->alone_until, worker->counts.answered + worker->sent - worker->first);
    disconnect(worker);
    worker->counts.restarts++;
    if (was_working && worker->first < queue_end(worker)) {
        if (worker->first_is_suspect)
            answer_first(worker, (struct worker_answer){.reply.error = -EOWNERDEAD});
        else
            worker->first_is_suspect = true;
    }
    if (was_working)
        start(worker);
    while (worker->socket < 0 && worker->first < queue_end(worker))
        answer_first(worker, (struct worker_answer){.reply.error = -EPIPE});
}

static void take_reply(struct worker *worker, struct worker_answer answer)
{
    if (!worker->greeted) {
        worker->greeted = true;
        worker->counts.pid = (pid_t)answer.reply.number;
    } else if (worker->first < worker->sent) {
        answer_first(worker, answer);
    }
}

/* False if the packet is malformed. */
static bool take_replies(struct worker *worker, size_t size)
{
    struct worker_answer answer = {0};

    worker->packet[size] = '\0';
    for (size_t at = 0; at < size; at += answer.reply.texts_size) {
        if (size - at < sizeof(answer.reply))
            return false;
        memcpy(&answer.reply, worker->packet + at, sizeof(answer.reply));
        at += sizeof(answer.reply);
        if (size - at < answer.reply.texts_size)
            return false;
        answer.texts = worker->packet + at;
        answer.texts_end = answer.texts + answer.reply.texts_size;
        take_reply(worker, answer);
    }
    return true;
}

static int on_readable(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    struct worker *worker = context;

    for (int i = 0; i < PACKETS_A_TURN && worker->socket >= 0; i++) {
        ssize_t size = packet_receive(worker->socket, worker->packet, WORKER_REPLY_SIZE, NULL);

        if (size == -EAGAIN)
            break;
        if (size == -ECONNRESET) /* Reported ahead of the answers that it gave before it died. */
            continue;
        if (size <= 0 || !take_replies(worker, size))
            replace(worker);
    }
    send_waiting(worker);
    worker->listener.batch_done(worker->listener.context);
    return 0;
}

static int on_pause(UNUSED sd_event_source *source, void *worker)
{
    send_waiting(worker);
    return 0;
}

int worker_new(sd_event *event, struct helper *helper, uint32_t number, struct worker_listener listener,
               struct worker **out)
{
    struct worker *worker = calloc(1, sizeof(*worker));

    if (!worker)
        return -ENOMEM;
    int r = sd_event_add_defer(event, &worker->sender, on_pause, worker);
    if (r < 0) {
        free(worker);
        return r;
    }
    worker->event = event;
    worker->helper = helper;
    worker->listener = listener;
    worker->number = number;
    worker->socket = -1;
    worker->queue.limit = MAX_WAITING * sizeof(struct queued_request);
    start(worker);
    *out = worker;
    return 0;
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    disconnect(worker);
    for (size_t i = worker->first; i < queue_end(worker); i++)
        free(queued(worker, i)->attached);
    sd_event_source_disable_unref(worker->sender);
    buffer_release(&worker->outgoing);
    buffer_release(&worker->queue);
    free(worker);
}

static int enqueue(struct worker *worker, const struct queued_request *entry)
{
    int r = worker->socket < 0 ? -EPIPE : buffer_append(&worker->queue, entry, sizeof(*entry));

    if (r < 0)
        return r;
    worker->counts.asked++;
    worker->attached_bytes += entry->request.attached_size;
    if (queue_end(worker) - worker->sent >= REQUESTS_A_PACKET)
        send_waiting(worker);
    if (!entry->request.can_wait)
        sd_event_source_set_enabled(worker->sender, SD_EVENT_ONESHOT);
    return 0;
}

int worker_ask(struct worker *worker, const struct worker_request *request)
{
    return enqueue(worker, &(struct queued_request){.request = *request});
}

int worker_ask_with(struct worker *worker, const struct worker_request *request,
                    const struct buffer *attached)
{
    struct queued_request entry = {*request, NULL};

    if (attached->size > WORKER_ATTACHMENT_SIZE || worker->attached_bytes > MAX_ATTACHED_BYTES)
        return -ENOBUFS;
    entry.request.attached_size = attached->size;
    entry.attached = malloc(attached->size);
    if (!entry.attached)
        return -ENOMEM;
    memcpy(entry.attached, attached->data, attached->size);
    int r = enqueue(worker, &entry);
    if (r < 0)
        free(entry.attached);
    return r;
}

void worker_give_up_on(struct worker *worker, uint32_t pin)
{
    for (size_t i = worker->sent; i < queue_end(worker); i++)
        if (queued(worker, i)->request.pin == pin)
            queued(worker, i)->request.pin = 0; /* No file has it, which the helper says at once. */
}

void worker_hurry(struct worker *worker)
{
    send_waiting(worker);
}

static int64_t cpu_used(pid_t pid)
{
    clockid_t clock = 0;

    return pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

void worker_watch(struct worker *worker)
{
    if (worker->socket < 0)
        start(worker);

    bool waiting = worker->first < worker->sent && worker->counts.answered == worker->answered_at_last_watch;
    int64_t cpu = waiting ? cpu_used(worker->counts.pid) : 0;
    worker->silent_seconds = waiting ? worker->silent_seconds + 1 : 0;
    worker->idle_seconds =
        waiting && worker->greeted && cpu == worker->cpu_at_last_watch ? worker->idle_seconds + 1 : 0;
    worker->answered_at_last_watch = worker->counts.answered;
    worker->cpu_at_last_watch = cpu;
    /* Too dear to try twice, unless it may be another request of the same packet. */
    worker->first_is_suspect |=
        worker->silent_seconds >= BUSY_SECONDS && (sends_alone(worker) || worker->sent == worker->first + 1);
    if (worker->idle_seconds >= STALL_SECONDS || worker->silent_seconds >= BUSY_SECONDS)
        replace(worker);
    send_waiting(worker);
}

struct worker_counts worker_counts(const struct worker *worker)
{
    return worker->counts;
}
