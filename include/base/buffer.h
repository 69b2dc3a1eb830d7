/* Growable bytes with a cap. A failed append is remembered, so a writer checks `error` once at the end. */
#pragma once

#include "base/macros.h"

#define BUFFER_DEFAULT_LIMIT ((size_t)1 << 31)

/* Zeroed is empty. `data` is NULL or followed by a NUL. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    size_t limit; /* 0: BUFFER_DEFAULT_LIMIT */
    int error;
};

/* For a block that will be filled at once: where it is large, huge pages spare most of the faults. */
void advise_huge_pages(void *block, size_t size);

/* Makes room for `more` bytes after `size`. */
int buffer_reserve(struct buffer *buffer, size_t more);
int buffer_append(struct buffer *buffer, const void *data, size_t size);
int buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends what one read() gives, and returns its result or a negative errno. */
ssize_t buffer_read(struct buffer *buffer, int fd, size_t most);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Empties it and forgets the error, keeping the memory. */
void buffer_clear(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

#define AUTO_BUFFER __attribute__((cleanup(buffer_release)))
