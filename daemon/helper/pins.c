#include "helper/pins.h"

#include "base/table.h"
#include "helper/locate.h"
#include "helper/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

#define MAX_PINS 65536  /* as many as the main process has files */
#define MAX_THREADS 512 /* of each kind */
#define MAX_IDLE_THREADS 2
#define THREAD_STACK_SIZE (128 << 10)
#define MAX_COPIED_BYTES (32 << 20)
#define LOCATE_TIMEOUT_SECONDS 2

struct pin {
    STAILQ_ENTRY(pin) link; /* while it waits for a thread */
    unsigned references;
    bool located;
    struct pins *pins;
    int copy; /* -1 if there is none, or the file itself was found */
    struct location location;
    struct helper_request request; /* cut short after its path */
};

struct pin_entry {
    uint64_t id;
    struct pin *pin;
};

struct pins {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a pin has been located, or refused */
    pthread_cond_t queued;
    struct table *entries;
    uint32_t newest_id;
    STAILQ_HEAD(, pin) queue;
    unsigned queue_length;
    unsigned locating_threads, idle_threads; /* the idle ones are among the former */
    unsigned serving_threads;
    uint64_t copied_bytes;
};

struct service {
    struct pins *pins;
    int socket;
};

int pins_new(struct pins **out)
{
    AUTO_FREE struct pins *pins = calloc(1, sizeof(*pins));

    if (!pins || table_new(sizeof(struct pin_entry), sizeof(uint64_t), MAX_PINS, &pins->entries) < 0)
        return -ENOMEM;
    pthread_mutex_init(&pins->lock, NULL);
    pthread_cond_init(&pins->changed, NULL);
    pthread_cond_init(&pins->queued, NULL);
    STAILQ_INIT(&pins->queue);
    *out = TAKE(pins);
    return 0;
}

static int start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int r = -pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return r;
}

/* Only a sealed memfd will do, so that the main process cannot have another file opened this way. */
static void take_copy(struct pin *pin, int copy)
{
    uint64_t *total = &pin->pins->copied_bytes;
    int seals = copy < 0 ? -1 : fcntl(copy, F_GET_SEALS);
    bool fits = __atomic_load_n(total, __ATOMIC_RELAXED) + pin->request.file.size <= MAX_COPIED_BYTES;

    pin->copy = seals >= 0 && seals & F_SEAL_WRITE && fits ? fcntl(copy, F_DUPFD_CLOEXEC, 0) : -1;
    if (pin->copy >= 0)
        __atomic_add_fetch(total, pin->request.file.size, __ATOMIC_RELAXED);
}

static void drop_copy(struct pin *pin)
{
    if (pin->copy < 0)
        return;
    __atomic_sub_fetch(&pin->pins->copied_bytes, pin->request.file.size, __ATOMIC_RELAXED);
    close(take_fd(&pin->copy));
}

static void pin_release(struct pin *pin)
{
    if (!pin || __atomic_sub_fetch(&pin->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    location_release(&pin->location);
    drop_copy(pin);
    free(pin);
}

DEFINE_AUTO(struct pin *, pin_release)

/* With the lock held. NULL if the thread is not needed any more. */
static struct pin *take_from_queue(struct pins *pins)
{
    while (!pins->queue_length && pins->idle_threads <= MAX_IDLE_THREADS)
        pthread_cond_wait(&pins->queued, &pins->lock);

    struct pin *pin = STAILQ_FIRST(&pins->queue);
    pins->idle_threads--;
    if (pin) {
        STAILQ_REMOVE_HEAD(&pins->queue, link);
        pins->queue_length--;
    } else {
        pins->locating_threads--;
    }
    return pin;
}

static void *locate_pins(void *argument)
{
    struct pins *pins = argument;

    for (;;) {
        pthread_mutex_lock(&pins->lock);
        AUTO(pin_release) struct pin *pin = take_from_queue(pins);
        pthread_mutex_unlock(&pins->lock);
        if (!pin)
            return NULL;

        struct location location = locate(&pin->request, pin->copy);
        if (!location.is_copy)
            drop_copy(pin);
        pthread_mutex_lock(&pins->lock);
        pin->location = location;
        pin->located = true;
        pins->idle_threads++;
        pthread_mutex_unlock(&pins->lock);
        pthread_cond_broadcast(&pins->changed);
    }
}

/* With the lock held. No pin waits behind another, which may hang, until the threads are at their cap. */
static int enqueue(struct pins *pins, struct pin *pin)
{
    STAILQ_INSERT_TAIL(&pins->queue, pin, link);
    if (++pins->queue_length <= pins->idle_threads || pins->locating_threads == MAX_THREADS)
        return 0;

    int r = start_thread(locate_pins, pins);
    pins->locating_threads += r == 0;
    pins->idle_threads += r == 0;
    return pins->locating_threads ? 0 : r;
}

int pins_add(struct pins *pins, const struct helper_request *request, int copy)
{
    size_t request_size = offsetof(struct helper_request, path) + strlen(request->path) + 1;
    struct pin *pin = calloc(1, offsetof(struct pin, request) + request_size);
    int r = -ENOMEM;

    pthread_mutex_lock(&pins->lock);
    struct pin_entry *entry = pin ? table_upsert(pins->entries, &(uint64_t){request->id}) : NULL;
    if (entry) {
        pin->references = 2; /* the entry's and the queue's */
        memcpy((char *)pin + offsetof(struct pin, request), request, request_size);
        pin->pins = pins;
        take_copy(pin, copy);
        entry->pin = pin;
        r = enqueue(pins, pin);
    } else {
        free(pin);
    }
    pins->newest_id = request->id;
    pthread_mutex_unlock(&pins->lock);
    if (entry)
        pthread_cond_signal(&pins->queued);
    else
        pthread_cond_broadcast(&pins->changed);
    return r;
}

void pins_remove(struct pins *pins, uint32_t id)
{
    pthread_mutex_lock(&pins->lock);
    uint32_t row = table_find(pins->entries, &(uint64_t){id});
    struct pin *pin = ((struct pin_entry *)table_row(pins->entries, row))->pin;
    table_remove(pins->entries, row);
    pthread_mutex_unlock(&pins->lock);
    pin_release(pin);
}

/*
 * A worker can ask before the main process's request for the pin has been read. -ETIMEDOUT if its filesystem
 * hangs, after which the file is not tried again.
 */
static int wait_for_pin(struct pins *pins, uint32_t id, struct pin **out)
{
    struct timespec deadline;
    int r = -ETIMEDOUT;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LOCATE_TIMEOUT_SECONDS;
    pthread_mutex_lock(&pins->lock);
    do {
        const struct pin_entry *entry = table_lookup(pins->entries, &(uint64_t){id});

        if (entry && entry->pin->located) {
            *out = entry->pin;
            __atomic_add_fetch(&entry->pin->references, 1, __ATOMIC_RELAXED);
            r = 0;
        } else if (!entry && id <= pins->newest_id) {
            r = -ENOENT;
        }
    } while (r == -ETIMEDOUT &&
             pthread_cond_clockwait(&pins->changed, &pins->lock, CLOCK_MONOTONIC, &deadline) == 0);
    pthread_mutex_unlock(&pins->lock);
    return r;
}

static int open_for_worker(struct pins *pins, const struct helper_request *request,
                           struct helper_reply *reply)
{
    AUTO(pin_release) struct pin *pin = NULL;
    int r = wait_for_pin(pins, request->id, &pin);
    if (r < 0)
        return r;
    if (request->operation == HELPER_OPEN_DEBUG_FILE)
        return location_open_debug_file(&pin->location, request->path);
    snprintf(reply->path, sizeof(reply->path), "%s", pin->request.path + pin->location.path_start);
    return location_open(&pin->location, &pin->request);
}

static void *serve_worker(void *argument)
{
    AUTO_FREE struct service *service = argument;
    AUTO_CLOSE int socket = service->socket;

    for (;;) {
        struct helper_request request = {0};
        struct helper_reply reply = {0};

        if (packet_receive(socket, &request, sizeof(request) - 1, NULL) <= 0)
            break;
        AUTO_CLOSE int fd = open_for_worker(service->pins, &request, &reply);
        reply.error = MIN(fd, 0);
        packet_send(socket, &reply, sizeof(reply), fd, 0);
    }
    __atomic_sub_fetch(&service->pins->serving_threads, 1, __ATOMIC_RELAXED);
    return NULL;
}

int pins_serve(struct pins *pins, int socket)
{
    struct service *service = malloc(sizeof(*service));
    int r = __atomic_add_fetch(&pins->serving_threads, 1, __ATOMIC_RELAXED) > MAX_THREADS ? -EAGAIN : -ENOMEM;

    if (service && r != -EAGAIN) {
        *service = (struct service){pins, socket};
        r = start_thread(serve_worker, service);
    }
    if (r == 0)
        return 0;
    __atomic_sub_fetch(&pins->serving_threads, 1, __ATOMIC_RELAXED);
    free(service);
    close(socket);
    return r;
}
