#include "symbols/worker_main.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/table.h"
#include "helper/packets.h"
#include "helper/protocol.h"
#include "runtimes/runtime.h"
#include "symbols/jit_map.h"
#include "symbols/object_file.h"
#include "symbols/protocol.h"
#include "symbols/sandbox.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>

#define MAX_OPEN_FILES 128
#define PAUSE_NS (2 * SECOND)              /* longer than requests are held */
#define LONGEST_HOLD_NS (10 * MILLISECOND) /* of a reply, for others to join it */
#define REQUESTS_WITHOUT_PAUSE 512
#define IDLE_NS (20 * SECOND)
#define MAX_SECTIONS 128

struct open_file {
    uint64_t pin;
    uint64_t last_used;
    struct object_file *object;
    struct jit_map *jit;
    int error;
    uint32_t operations; /* a bit for each that it has had */
};

struct received_request {
    struct worker_request request;
    const char *attached;
};

struct worker {
    struct table *files;
    uint64_t clock;
    uint64_t gave_back_at; /* by that clock */
    bool has_freed_memory;
    struct worker_reply reply;
    struct buffer texts;
    struct buffer replies; /* not sent yet */
    int64_t held_since_ns;
    int error; /* in sending them */
};

static void send_replies(struct worker *worker)
{
    struct buffer *replies = &worker->replies;

    worker->error = worker->error ?: replies->error;
    if (replies->size && !worker->error)
        worker->error = packet_send(WORKER_REQUEST_FD, replies->data, replies->size, -1, 0);
    buffer_clear(replies);
}

static int ask_helper(enum helper_operation operation, uint32_t pin, const char *path,
                      struct helper_reply *reply)
{
    struct helper_request request = {.operation = operation, .id = pin};
    int fd = -1;

    snprintf(request.path, sizeof(request.path), "%s", path);
    if (packet_send(WORKER_HELPER_FD, &request, sizeof(request) - 1, -1, 0) < 0 ||
        packet_receive(WORKER_HELPER_FD, reply, sizeof(*reply), &fd) <= 0)
        return -EPIPE;
    return fd >= 0 ? fd : reply->error ?: -EMFILE;
}

static int open_debug_file(void *pin, const char *path)
{
    struct helper_reply reply;

    return ask_helper(HELPER_OPEN_DEBUG_FILE, (uintptr_t)pin, path, &reply);
}

static void close_file(struct worker *worker, uint32_t row)
{
    struct open_file *file = table_row(worker->files, row);

    object_file_free(file->object);
    jit_map_free(file->jit);
    table_remove(worker->files, row);
}

static void close_least_used(struct worker *worker)
{
    uint32_t oldest = 1;

    TABLE_FOREACH (worker->files, row)
        if (((struct open_file *)table_row(worker->files, row))->last_used <
            ((struct open_file *)table_row(worker->files, oldest))->last_used)
            oldest = row;
    close_file(worker, oldest);
}

static int open_pin(struct open_file *file, bool is_jit)
{
    struct helper_reply reply;

    if (file->pin == PIN_VDSO)
        return object_file_open_vdso(&file->object);
    int fd = ask_helper(HELPER_OPEN, file->pin, "", &reply);
    if (fd < 0)
        return fd;
    if (is_jit)
        return jit_map_open(fd, &file->jit);
    return object_file_open(
        fd, reply.path, (struct debug_opener){open_debug_file, (void *)(uintptr_t)file->pin}, &file->object);
}

static struct open_file *file_for(struct worker *worker, const struct worker_request *request)
{
    bool is_jit = request->operation == WORKER_JIT_NAME || request->operation == WORKER_JIT_LATE_NAME ||
                  request->operation == WORKER_JIT_COUNT;
    uint64_t pin = request->pin;

    if (table_count(worker->files) == MAX_OPEN_FILES && !table_find(worker->files, &pin))
        close_least_used(worker);
    struct open_file *file = table_upsert(worker->files, &pin);
    if (!file) {
        worker->reply.error = -ENOMEM;
        return NULL;
    }
    file->last_used = ++worker->clock;
    /* The first of each loads parts of the file. If that hangs or crashes, no earlier request is suspected.
     */
    if (!(file->operations & 1U << request->operation))
        send_replies(worker);
    file->operations |= 1U << request->operation;
    if (!file->object && !file->jit && (!file->error || (is_jit && file->error != -ETIMEDOUT)))
        file->error = open_pin(file, is_jit); /* A JIT map may be yet to come. */
    worker->reply.error = file->error;
    return file->error ? NULL : file;
}

static void add_text(struct worker *worker, const char *text)
{
    buffer_append(&worker->texts, text ?: "", strlen(text ?: "") + 1);
}

static void add_name(struct worker *worker, const struct code_name *name)
{
    worker->reply.number = name->address;
    add_text(worker, name->instruction);
    for (unsigned i = 0; i < name->level_count; i++) {
        add_text(worker, name->levels[i].function);
        add_text(worker, name->levels[i].source);
    }
    if (worker->texts.error) /* Without its outer levels an inlined function would pass for a real one. */
        buffer_clear(&worker->texts);
}

static void identify(struct worker *worker, struct object_file *object)
{
    struct object_section section;
    char line[256];

    add_text(worker, object_file_identity(object));
    for (unsigned i = 0; i < MAX_SECTIONS && object_file_section(object, i, &section); i++) {
        snprintf(line, sizeof(line), "%" PRIu64 " %" PRIu64 " %s", section.offset, section.size,
                 section.name);
        add_text(worker, line);
    }
}

static void probe_for_runtime(struct worker *worker, struct object_file *object)
{
    struct runtime_build build;

    runtimes_probe(object, &build);
    if (build.kind)
        buffer_append(&worker->texts, &build, sizeof(build));
}

static void name_runtime_code(struct worker *worker, const struct received_request *received)
{
    const struct runtime *runtime = runtime_of_kind(received->request.runtime);
    size_t size = received->request.attached_size;
    struct attached_code head;

    add_text(worker, NULL); /* It has no instruction. */
    for (size_t at = 0; runtime && at + sizeof(head) <= size; at += head.size) {
        AUTO_BUFFER struct buffer function = {.limit = CODE_NAME_MAX_TEXT - 1};
        AUTO_BUFFER struct buffer source = {.limit = CODE_NAME_MAX_TEXT - 1};

        memcpy(&head, received->attached + at, sizeof(head));
        at += sizeof(head);
        if (head.size > size - at)
            break;
        runtime->name_code((struct runtime_code){received->attached + at, head.size, head.offset}, &function,
                           &source);
        add_text(worker, function.error ? NULL : function.data);
        add_text(worker, source.error ? NULL : source.data);
    }
    if (worker->texts.error)
        buffer_clear(&worker->texts);
}

static void answer_from_jit_map(struct worker *worker, struct jit_map *map,
                                const struct worker_request *request)
{
    if (jit_map_refresh(map) < 0)
        return;
    if (request->operation == WORKER_JIT_COUNT)
        worker->reply.number = jit_map_count(map);
    else
        add_text(worker, jit_map_find(map, request->offset - request->is_return, request->since));
}

static void answer_from_file(struct worker *worker, const struct worker_request *request)
{
    struct open_file *file = file_for(worker, request);
    struct code_name name = {0};

    if (!file)
        return;
    if (file->jit) {
        answer_from_jit_map(worker, file->jit, request);
    } else if (request->operation == WORKER_IDENTIFY) {
        identify(worker, file->object);
    } else if (request->operation == WORKER_RUNTIME) {
        probe_for_runtime(worker, file->object);
    } else if (request->operation == WORKER_RULE) {
        object_file_rule(file->object, request->offset, request->is_return, &worker->reply.rule);
    } else {
        object_file_name(file->object, request->offset, request->is_return, &name);
        add_name(worker, &name);
    }
}

static void answer(struct worker *worker, const struct received_request *received)
{
    const struct worker_request *request = &received->request;

    if (request->operation == WORKER_HELLO) {
        worker->reply.number = getpid();
    } else if (request->operation == WORKER_RUNTIME_NAME) {
        name_runtime_code(worker, received);
    } else if (request->operation == WORKER_CLOSE) {
        close_file(worker, table_find(worker->files, &(uint64_t){request->pin}));
        worker->has_freed_memory = true;
    } else {
        answer_from_file(worker, request);
    }
}

/* With large folios, reading a few bytes of a file maps megabytes of it. Files are closed in batches, and
 * giving their memory back takes as long for one as for many. */
static void give_memory_back(struct worker *worker)
{
    TABLE_FOREACH (worker->files, row) {
        struct open_file *file = table_row(worker->files, row);

        if (file->object && file->last_used > worker->gave_back_at)
            object_file_unmap_pages(file->object);
    }
    worker->gave_back_at = worker->clock;
    if (worker->has_freed_memory)
        malloc_trim(0);
    worker->has_freed_memory = false;
}

/* The C library's debug information alone takes 20 MB. The daemon keeps the answers, and a file can be opened
 * again. A JIT map stays, because only we know when each of its entries appeared. */
static void close_unused_files(struct worker *worker)
{
    for (uint32_t row = table_count(worker->files); row > 0; row--)
        if (((struct open_file *)table_row(worker->files, row))->object)
            close_file(worker, row);
    malloc_trim(0);
}

static bool stays_idle(int64_t ns)
{
    return ppoll(&(struct pollfd){WORKER_REQUEST_FD, POLLIN, 0}, 1,
                 &(struct timespec){ns / SECOND, ns % SECOND}, NULL) == 0;
}

/* Returns the packet's size, which is 0 or less once the daemon has gone. */
static ssize_t wait_for_requests(struct worker *worker, char *packet)
{
    if (worker->clock - worker->gave_back_at >= REQUESTS_WITHOUT_PAUSE)
        give_memory_back(worker);
    if (stays_idle(PAUSE_NS)) {
        give_memory_back(worker);
        if (stays_idle(IDLE_NS - PAUSE_NS))
            close_unused_files(worker);
    }
    return packet_receive(WORKER_REQUEST_FD, packet, WORKER_REQUEST_SIZE, NULL);
}

static void add_reply(struct worker *worker)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (worker->replies.size + sizeof(worker->reply) + worker->texts.size > WORKER_REPLY_SIZE)
        send_replies(worker);
    worker->reply.texts_size = worker->texts.size;
    buffer_append(&worker->replies, &worker->reply, sizeof(worker->reply));
    buffer_append(&worker->replies, worker->texts.data, worker->texts.size);
    if (now_ns - worker->held_since_ns >= LONGEST_HOLD_NS) {
        send_replies(worker);
        worker->held_since_ns = now_ns;
    }
}

static void answer_packet(struct worker *worker, const char *packet, size_t size)
{
    struct received_request received;

    worker->held_since_ns = clock_ns(CLOCK_MONOTONIC);
    for (size_t at = 0; at + sizeof(received.request) <= size; at += received.request.attached_size) {
        memcpy(&received.request, packet + at, sizeof(received.request));
        at += sizeof(received.request);
        received.attached = packet + at;
        worker->reply = (struct worker_reply){0};
        buffer_clear(&worker->texts);
        answer(worker, &received);
        add_reply(worker);
    }
    send_replies(worker);
}

int worker_main(void)
{
    struct worker worker = {.texts.limit = WORKER_REPLY_SIZE - sizeof(struct worker_reply)};
    char packet[WORKER_REQUEST_SIZE];

    prctl(PR_SET_NAME, "faultd-symbols");
    worker.error =
        sandbox_enter()
            ?: table_new(sizeof(struct open_file), sizeof(uint64_t), MAX_OPEN_FILES, &worker.files);
    for (ssize_t size; worker.error == 0 && (size = wait_for_requests(&worker, packet)) > 0;)
        answer_packet(&worker, packet, size);
    return worker.error == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
