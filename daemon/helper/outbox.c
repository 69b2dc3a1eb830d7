#include "helper/outbox.h"

#include "base/buffer.h"
#include "helper/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_HELD_BYTES (4 << 20)
#define MAX_ATTACHED_BYTES (32 << 20) /* in the files of the held descriptors, which are in memory */
#define MAX_HELD_DESCRIPTORS 2048
#define OPEN_FILES_SHARE 4
#define MAX_VITAL_DESCRIPTORS 8 /* beyond the others */

struct header {
    uint32_t size;
    int fd; /* our own copy, or -1 */
    size_t attached_size;
};

struct outbox {
    int socket;
    sd_event_source *writable;
    struct buffer held; /* each packet after its header */
    unsigned held_descriptors, max_descriptors;
    size_t attached_bytes;
};

/* Passes on what the socket takes, or with `discard` drops everything. */
static void empty(struct outbox *outbox, bool discard)
{
    size_t done = 0;

    for (struct header header; done < outbox->held.size; done += sizeof(header) + header.size) {
        const char *at = outbox->held.data + done;

        memcpy(&header, at, sizeof(header));
        if (!discard &&
            packet_send(outbox->socket, at + sizeof(header), header.size, header.fd, MSG_DONTWAIT) == -EAGAIN)
            break;
        outbox->held_descriptors -= header.fd >= 0;
        outbox->attached_bytes -= header.attached_size;
        close_at_exit(&header.fd);
    }
    buffer_drop_front(&outbox->held, done);
    if (outbox->held.size == 0)
        buffer_release(&outbox->held);
}

static int on_writable(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    struct outbox *outbox = context;

    empty(outbox, false);
    return outbox->held.size ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int outbox_new(sd_event *event, int socket, struct outbox **out)
{
    AUTO_FREE struct outbox *outbox = calloc(1, sizeof(*outbox));
    int r =
        outbox ? sd_event_add_io(event, &outbox->writable, socket, EPOLLOUT, on_writable, outbox) : -ENOMEM;

    if (r < 0)
        return r;
    outbox->socket = socket;
    outbox->max_descriptors = MIN(MAX_HELD_DESCRIPTORS, getdtablesize() / OPEN_FILES_SHARE);
    *out = TAKE(outbox);
    return 0;
}

void outbox_free(struct outbox *outbox)
{
    if (!outbox)
        return;
    empty(outbox, true);
    sd_event_source_disable_unref(outbox->writable);
    free(outbox);
}

static bool has_room(const struct outbox *outbox, int fd, size_t attached_size, bool is_vital)
{
    if (is_vital)
        return outbox->held_descriptors < outbox->max_descriptors + MAX_VITAL_DESCRIPTORS;
    return outbox->held.size < MAX_HELD_BYTES &&
           (fd < 0 || (outbox->held_descriptors < outbox->max_descriptors &&
                       outbox->attached_bytes + attached_size <= MAX_ATTACHED_BYTES));
}

int outbox_send(struct outbox *outbox, const void *data, size_t size, int fd, bool is_vital)
{
    int r = outbox->held.size ? -EAGAIN : packet_send(outbox->socket, data, size, fd, MSG_DONTWAIT);
    struct stat attached = {0};

    if (r != -EAGAIN)
        return r;
    if (fd >= 0 && fstat(fd, &attached) < 0)
        return -errno;
    if (!has_room(outbox, fd, attached.st_size, is_vital) ||
        buffer_reserve(&outbox->held, sizeof(struct header) + size) < 0)
        return -EAGAIN;

    struct header header = {size, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0), attached.st_size};
    if (fd >= 0 && header.fd < 0)
        return -errno;
    buffer_append(&outbox->held, &header, sizeof(header));
    buffer_append(&outbox->held, data, size);
    outbox->held_descriptors += fd >= 0;
    outbox->attached_bytes += header.attached_size;
    sd_event_source_set_enabled(outbox->writable, SD_EVENT_ON);
    return 0;
}
