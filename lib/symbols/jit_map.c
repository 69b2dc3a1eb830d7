/* Follows a perf-PID.map, remembering for each entry by when it must have been written. */
#include "symbols/jit_map.h"

#include "base/clock.h"
#include "range_index.h"
#include "symbols/code_name.h"
#include "text_fields.h"

#include <errno.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((uint64_t)256 << 20)
#define MAX_ENTRIES ((size_t)2 << 20)
#define MAX_CANDIDATES 1024
#define CHUNK ((size_t)256 << 10)
#define TAIL_SIZE 64
/* File times come from a clock that moves once a tick. */
#define MTIME_LAG (20 * MILLISECOND)

struct entry {
    size_t name;
    int64_t written_by_ns;
};

struct jit_map {
    int fd;
    uint64_t offset;
    uint64_t bytes_read;
    bool in_long_line;
    char tail[TAIL_SIZE]; /* what precedes `offset`, to notice a file that was written anew */
    size_t tail_size;
    int error; /* entries were missed, so none can be trusted */
    struct buffer names;
    struct buffer entries;
    struct range_index ranges; /* to positions in `entries` */
};

int jit_map_open(int fd, struct jit_map **out)
{
    AUTO_CLOSE int owned = fd;
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    struct jit_map *map = calloc(1, sizeof(*map));

    if (!map)
        return -ENOMEM;
    map->fd = take_fd(&owned);
    map->entries.limit = MAX_ENTRIES * sizeof(struct entry);
    *out = map;
    return 0;
}

static void drop_entries(struct jit_map *map)
{
    buffer_release(&map->names);
    buffer_release(&map->entries);
    range_index_release(&map->ranges);
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    close(map->fd);
    drop_entries(map);
    free(map);
}

static struct entry *entry_at(const struct jit_map *map, size_t position)
{
    return (struct entry *)map->entries.data + position;
}

size_t jit_map_count(const struct jit_map *map)
{
    return map->entries.size / sizeof(struct entry);
}

static int add_line(struct jit_map *map, struct line line)
{
    struct entry entry = {.name = map->names.size, .written_by_ns = INT64_MAX};
    size_t position = jit_map_count(map);
    uint64_t start, size;

    if (!take_hex(&line, &start) || !take_hex(&line, &size) || line.at[0] == '\0')
        return 0;
    (void)buffer_append(&map->names, line.at, MIN(line_length(line), CODE_NAME_MAX_TEXT - 1));
    (void)buffer_append(&map->names, "", 1);
    if (map->names.error || buffer_append(&map->entries, &entry, sizeof(entry)) < 0)
        return -EFBIG;
    return range_index_add(&map->ranges, start, start + size, position);
}

/* Returns how many bytes it used: whole lines, or all of a chunk that is part of one line. */
static ssize_t add_chunk(struct jit_map *map, const char *chunk, size_t size)
{
    const char *last_newline = memrchr(chunk, '\n', size);

    if (!last_newline && size < CHUNK)
        return 0;
    struct line text = {chunk, last_newline ? last_newline + 1 : chunk + size};

    if (map->in_long_line)
        take_line(&text);
    map->in_long_line = !last_newline;
    while (text.at < text.end) {
        int result = add_line(map, take_line(&text));

        if (result < 0)
            return result;
    }
    map->tail_size = MIN((size_t)(text.end - chunk), TAIL_SIZE);
    memcpy(map->tail, text.end - map->tail_size, map->tail_size);
    return text.end - chunk;
}

static void rewind_if_rewritten(struct jit_map *map)
{
    char tail[TAIL_SIZE];

    if (pread(map->fd, tail, map->tail_size, (off_t)(map->offset - map->tail_size)) ==
            (ssize_t)map->tail_size &&
        memcmp(tail, map->tail, map->tail_size) == 0)
        return;
    map->offset = 0;
    map->tail_size = 0;
    map->in_long_line = false;
}

static int read_new_lines(struct jit_map *map)
{
    AUTO_FREE char *chunk = malloc(CHUNK);

    if (!chunk)
        return -ENOMEM;
    while (map->bytes_read <= MAX_FILE_BYTES) {
        ssize_t size = pread(map->fd, chunk, CHUNK, (off_t)map->offset);
        ssize_t used = size < 0 ? -EIO : add_chunk(map, chunk, (size_t)size);

        if (used <= 0)
            return (int)used;
        map->offset += (uint64_t)used;
        map->bytes_read += (uint64_t)used;
    }
    return -EFBIG;
}

static int64_t last_written_by(const struct jit_map *map)
{
    int64_t now = clock_ns(CLOCK_REALTIME);
    struct stat status;

    /* A time without a fraction may have been rounded down by the filesystem. */
    if (fstat(map->fd, &status) < 0 || status.st_mtim.tv_nsec == 0 || status.st_mtim.tv_sec < 0 ||
        status.st_mtim.tv_sec > now / SECOND)
        return now;
    return MIN(now, timespec_ns(status.st_mtim) + MTIME_LAG);
}

int jit_map_refresh(struct jit_map *map)
{
    size_t known = jit_map_count(map);

    if (map->error)
        return map->error;
    rewind_if_rewritten(map);
    map->error = read_new_lines(map);
    if (map->error) {
        drop_entries(map);
        return map->error;
    }
    int64_t written_by = last_written_by(map);

    for (size_t i = known; i < jit_map_count(map); i++)
        entry_at(map, i)->written_by_ns = written_by;
    if (range_index_count(&map->ranges) - map->ranges.sorted > 256 + map->ranges.sorted / 64)
        range_index_sort(&map->ranges);
    return 0;
}

/* Code that was partly overwritten is gone, although no later entry may cover the rest of it. */
static bool was_overwritten(const struct jit_map *map, const struct range *range, int64_t since_ns)
{
    struct range_search search = range_index_search_span(&map->ranges, range->start, range->end - 1);
    const struct range *other;

    for (unsigned i = 0; i < MAX_CANDIDATES && (other = range_search_next(&search)); i++)
        if (other->value > range->value && entry_at(map, other->value)->written_by_ns <= since_ns)
            return true;
    return false;
}

const char *jit_map_find(const struct jit_map *map, uint64_t address, int64_t since_ns)
{
    struct range_search search = range_index_search(&map->ranges, address);
    const char *name = NULL;
    unsigned count = 0;

    for (const struct range *range; (range = range_search_next(&search));) {
        const char *other = map->names.data + entry_at(map, range->value)->name;

        if (++count > MAX_CANDIDATES)
            return NULL;
        if (was_overwritten(map, range, since_ns))
            continue;
        if (name && !streq(name, other))
            return NULL;
        name = other;
    }
    return name;
}
