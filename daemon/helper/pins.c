#include "helper/pins.h"

#include "base/table.h"
#include "helper/locate.h"
#include "helper/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#define MAX_PINS 16384
#define MAX_THREADS 512
#define THREAD_STACK_SIZE (128 << 10)
#define LOCATE_TIMEOUT_SECONDS 2
#define THREAD_WAIT_SECONDS 1

struct pin {
    struct pins *pins;
    unsigned references;
    bool located;
    struct location location;
    struct helper_request request; /* cut short after its path */
};

struct pin_entry {
    uint64_t id;
    struct pin *pin;
};

struct pins {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct table *entries;
    uint32_t newest_id;
    unsigned threads;
    struct timespec all_hung_at; /* if no thread has ended by then */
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
    *out = TAKE(pins);
    return 0;
}

/* A burst of new files reaches the cap too, and its threads end soon. Hung ones are waited for only once. */
static bool reserve_thread(struct pins *pins)
{
    int r = 0;

    pthread_mutex_lock(&pins->lock);
    while (pins->threads == MAX_THREADS && r == 0)
        r = pthread_cond_clockwait(&pins->changed, &pins->lock, CLOCK_MONOTONIC, &pins->all_hung_at);
    bool has_room = pins->threads < MAX_THREADS;
    if (has_room) {
        pins->threads++;
        clock_gettime(CLOCK_MONOTONIC, &pins->all_hung_at);
        pins->all_hung_at.tv_sec += THREAD_WAIT_SECONDS;
    }
    pthread_mutex_unlock(&pins->lock);
    return has_room;
}

static void *end_thread(struct pins *pins)
{
    pthread_mutex_lock(&pins->lock);
    pins->threads--;
    pthread_cond_broadcast(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    return NULL;
}

static int start_thread(struct pins *pins, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    if (!reserve_thread(pins))
        return -EAGAIN;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int r = -pthread_create(&thread, &attributes, run, argument);
    if (r < 0)
        end_thread(pins);
    pthread_attr_destroy(&attributes);
    return r;
}

static void pin_release(struct pin *pin)
{
    if (!pin || __atomic_sub_fetch(&pin->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    close_at_exit(&pin->location.file);
    close_at_exit(&pin->location.root);
    free(pin);
}

DEFINE_AUTO(struct pin *, pin_release)

static void finish_locating(struct pin *pin, struct location location)
{
    pthread_mutex_lock(&pin->pins->lock);
    pin->location = location;
    pin->located = true;
    pthread_cond_broadcast(&pin->pins->changed);
    pthread_mutex_unlock(&pin->pins->lock);
    pin_release(pin);
}

static void *locate_pin(void *argument)
{
    struct pin *pin = argument;
    struct pins *pins = pin->pins;

    finish_locating(pin, locate(&pin->request));
    return end_thread(pins);
}

void pins_add(struct pins *pins, const struct helper_request *request)
{
    size_t request_size = offsetof(struct helper_request, path) + strlen(request->path) + 1;
    struct pin *pin = calloc(1, offsetof(struct pin, request) + request_size);

    pthread_mutex_lock(&pins->lock);
    struct pin_entry *entry = pin ? table_upsert(pins->entries, &(uint64_t){request->id}) : NULL;
    if (entry) {
        pin->pins = pins;
        pin->references = 2;
        memcpy((char *)pin + offsetof(struct pin, request), request, request_size);
        entry->pin = pin;
    }
    pins->newest_id = request->id;
    pthread_cond_broadcast(&pins->changed);
    pthread_mutex_unlock(&pins->lock);
    if (!entry)
        free(pin);
    else if (start_thread(pins, locate_pin, pin) < 0)
        finish_locating(pin, (struct location){-1, -1, 0});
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

/* A worker can ask before the main process's request for the pin has been read. */
static struct pin *wait_for_pin(struct pins *pins, uint32_t id)
{
    struct timespec deadline;
    struct pin *found = NULL;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LOCATE_TIMEOUT_SECONDS;
    pthread_mutex_lock(&pins->lock);
    do {
        const struct pin_entry *entry = table_lookup(pins->entries, &(uint64_t){id});

        if (entry && entry->pin->located) {
            found = entry->pin;
            __atomic_add_fetch(&found->references, 1, __ATOMIC_RELAXED);
        }
        if (found || (!entry && id <= pins->newest_id))
            break;
    } while (pthread_cond_clockwait(&pins->changed, &pins->lock, CLOCK_MONOTONIC, &deadline) == 0);
    pthread_mutex_unlock(&pins->lock);
    return found;
}

static int open_for_worker(struct pins *pins, const struct helper_request *request,
                           struct helper_reply *reply)
{
    if (request->id == PIN_KERNEL_SYMBOLS)
        return open_kernel_symbols();

    AUTO(pin_release) struct pin *pin = wait_for_pin(pins, request->id);
    if (!pin)
        return -ETIMEDOUT;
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
            return end_thread(service->pins);
        AUTO_CLOSE int fd = open_for_worker(service->pins, &request, &reply);
        reply.error = MIN(fd, 0);
        packet_send(socket, &reply, sizeof(reply), fd, 0);
    }
}

int pins_serve(struct pins *pins, int socket)
{
    struct service *service = malloc(sizeof(*service));

    if (service) {
        *service = (struct service){pins, socket};
        if (start_thread(pins, serve_worker, service) == 0)
            return 0;
    }
    free(service);
    close(socket);
    return -EAGAIN;
}
