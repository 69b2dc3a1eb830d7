#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#define LEAST_HUGE_BLOCK ((size_t)4 << 20)

void advise_huge_pages(void *block, size_t size)
{
    size_t skew = (uintptr_t)block % (size_t)getpagesize();

    if (size >= LEAST_HUGE_BLOCK)
        madvise((char *)block - skew, size + skew, MADV_HUGEPAGE);
}

static int fail(struct buffer *buffer, int error)
{
    buffer->error = error;
    return error;
}

int buffer_reserve(struct buffer *buffer, size_t more)
{
    size_t limit = buffer->limit ?: BUFFER_DEFAULT_LIMIT;

    if (more > limit - buffer->size)
        return fail(buffer, -ENOBUFS);
    size_t needed = buffer->size + more + 1;
    if (buffer->data && needed <= buffer->capacity)
        return 0;

    size_t capacity = MAX(needed, MIN(MAX(buffer->capacity * 2, 64), limit + 1));
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return fail(buffer, -ENOMEM);
    data[buffer->size] = '\0';
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

static void extend(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    int r = buffer_reserve(buffer, size);

    if (r < 0 || size == 0)
        return r;
    memcpy(buffer->data + buffer->size, data, size);
    extend(buffer, size);
    return 0;
}

int buffer_printf(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        text = NULL;
        return fail(buffer, -ENOMEM);
    }
    return buffer_append(buffer, text, length);
}

ssize_t buffer_read(struct buffer *buffer, int fd, size_t most)
{
    size_t room = (buffer->limit ?: BUFFER_DEFAULT_LIMIT) - buffer->size;
    size_t wanted = room ? MIN(most, room) : most;
    int r = buffer_reserve(buffer, wanted);

    if (r < 0)
        return r;
    ssize_t size = read(fd, buffer->data + buffer->size, wanted);
    if (size < 0)
        return -errno;
    extend(buffer, size);
    return size;
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->error = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){.limit = buffer->limit};
}
