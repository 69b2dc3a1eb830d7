#include "symbols/copies.h"

#include "base/macros.h"

#include <fcntl.h>
#include <sys/mman.h>

#define MAX_COPIED_BYTES (4 * (uint64_t)FILE_COPY_MAX_SIZE)

static void drop(struct copy *copy)
{
    if (copy->file.size)
        close(copy->fd);
    *copy = (struct copy){0};
}

static struct copy *find(struct copies *copies, const struct file_identity *file, uint32_t uid)
{
    for (struct copy *copy = copies->all; file->size && copy < copies->all + MAX_COPIES; copy++)
        if (copy->uid == uid && memcmp(&copy->file, file, sizeof(*file)) == 0)
            return copy;
    return NULL;
}

/* The oldest give way. */
static struct copy *begin(struct copies *copies, const struct file_bytes_record *record)
{
    uint64_t bytes = record->file.size;

    for (uint32_t age = 1; age <= MAX_COPIES; age++) {
        struct copy *older = &copies->all[(copies->count - age) % MAX_COPIES];

        bytes += older->file.size;
        if (age == MAX_COPIES || bytes > MAX_COPIED_BYTES)
            drop(older);
    }
    AUTO_CLOSE int fd = memfd_create("faultd-copy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)record->file.size) < 0)
        return NULL;
    struct copy *copy = &copies->all[copies->count++ % MAX_COPIES];
    *copy = (struct copy){.file = record->file, .uid = record->uid, .fd = take_fd(&fd)};
    return copy;
}

void copies_take(struct copies *copies, const struct file_bytes_record *record)
{
    struct copy *copy = find(copies, &record->file, record->uid);

    if (!copy && record->offset == 0)
        copy = begin(copies, record);
    if (!copy)
        return;
    copy->is_old = false;
    if (record->offset != copy->filled) /* Two processes may send the same file. */
        return;
    ssize_t size = (ssize_t)MIN(sizeof(record->bytes), copy->file.size - copy->filled);
    bool is_written = record->head.detail || pwrite(copy->fd, record->bytes, size, record->offset) == size;

    copy->filled += size;
    if (!is_written || (copy->filled == copy->file.size &&
                        fcntl(copy->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0))
        drop(copy);
}

int copies_find(struct copies *copies, const struct file_identity *file, uint32_t uid)
{
    const struct copy *copy = find(copies, file, uid);

    return copy && copy->filled == file->size ? copy->fd : -1;
}

bool copies_sweep(struct copies *copies)
{
    bool has_any = false;

    for (struct copy *copy = copies->all; copy < copies->all + MAX_COPIES; copy++) {
        if (copy->is_old)
            drop(copy);
        copy->is_old = copy->file.size;
        has_any |= copy->is_old;
    }
    return has_any;
}

void copies_release(struct copies *copies)
{
    for (struct copy *copy = copies->all; copy < copies->all + MAX_COPIES; copy++)
        drop(copy);
}
