#include "recordings/input/stream.h"

#include "recordings/input/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

struct fd_stream {
    struct stream stream;
    int fd;
    bool may_block;
    uint64_t done;
    struct progress progress;
};

static ssize_t produce_from_fd(struct stream *stream, char *into, size_t most)
{
    struct fd_stream *file = (struct fd_stream *)stream;

    /* A script that reacts to each event must have seen it before we wait for the next. */
    if (file->may_block)
        fflush(NULL);
    ssize_t size = TEMP_FAILURE_RETRY(read(file->fd, into, most));
    if (size < 0)
        return -errno;
    file->done += (uint64_t)size;
    if (size > 0)
        progress_update(&file->progress, file->done);
    else
        progress_finish(&file->progress);
    return size;
}

static void release_fd(struct stream *stream)
{
    progress_finish(&((struct fd_stream *)stream)->progress);
}

int stream_from_fd(int fd, const char *name, struct stream **out)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    struct fd_stream *file = malloc(sizeof(*file));
    if (!file)
        return -ENOMEM;
    *file = (struct fd_stream){
        .stream = {.produce = produce_from_fd, .release = release_fd},
        .fd = fd,
        .may_block = !S_ISREG(status.st_mode),
        .progress = progress_start(name, S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0, "bytes"),
    };
    *out = &file->stream;
    return 0;
}

struct memory_stream {
    struct stream stream;
    const char *data;
    size_t size;
};

static ssize_t produce_from_memory(struct stream *stream, char *into, size_t most)
{
    struct memory_stream *memory = (struct memory_stream *)stream;
    size_t size = MIN(most, memory->size);

    if (size == 0)
        return 0;
    memcpy(into, memory->data, size);
    memory->data += size;
    memory->size -= size;
    return (ssize_t)size;
}

int stream_from_memory(const void *data, size_t size, struct stream **out)
{
    struct memory_stream *memory = malloc(sizeof(*memory));

    if (!memory)
        return -ENOMEM;
    *memory = (struct memory_stream){.stream.produce = produce_from_memory, .data = data, .size = size};
    *out = &memory->stream;
    return 0;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    if (stream->release)
        stream->release(stream);
    stream_free(stream->below);
    buffer_release(&stream->ahead);
    free(stream);
}

ssize_t stream_read(struct stream *stream, char *into, size_t most)
{
    size_t size = MIN(most, stream->ahead.size);

    if (size == 0)
        return stream->produce(stream, into, most);
    memcpy(into, stream->ahead.data, size);
    buffer_drop_front(&stream->ahead, size);
    return (ssize_t)size;
}

int stream_peek(struct stream *stream, size_t size)
{
    struct buffer *ahead = &stream->ahead;

    while (ahead->size < size) {
        int r = buffer_reserve(ahead, STREAM_CHUNK);
        if (r < 0)
            return r;
        ssize_t got = stream->produce(stream, ahead->data + ahead->size, STREAM_CHUNK);
        ahead->size += (size_t)MAX(got, 0);
        ahead->data[ahead->size] = '\0';
        if (got <= 0)
            return (int)got;
    }
    return 1;
}

static int open_temporary(void)
{
    const char *folder = secure_getenv("TMPDIR");
    AUTO_FREE char *path = NULL;

    if (asprintf(&path, "%s/faultctl-XXXXXX", folder && *folder ? folder : "/tmp") < 0) {
        path = NULL;
        return -ENOMEM;
    }
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

int stream_spool(struct stream *stream)
{
    AUTO_CLOSE int fd = open_temporary();
    char chunk[STREAM_CHUNK];
    ssize_t size;

    if (fd < 0)
        return -EMEDIUMTYPE;
    while ((size = stream_read(stream, chunk, sizeof(chunk))) > 0)
        if (write(fd, chunk, (size_t)size) != size)
            return -EMEDIUMTYPE;
    if (size < 0)
        return (int)size;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}

int stream_explain(int code, const char *name, struct error *error)
{
    if (code == -EBADMSG)
        return error_set(error, code, "%s: the compressed data is damaged or cut short", name);
    if (code == -EILSEQ)
        return error_set(error, code, "%s starts as UTF-16 but is not valid UTF-16; save it as UTF-8", name);
    if (code == -ELOOP)
        return error_set(error, code, "%s: too many levels of links or of compression", name);
    if (code == -EMEDIUMTYPE)
        return error_set(error, code, "%s: cannot write a temporary copy; set TMPDIR to a folder with room",
                         name);
    return error_set(error, code, "cannot read %s: %s", name, strerror(-code));
}
