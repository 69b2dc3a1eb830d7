#include "recordings/formats/dat_records.h"

#include <endian.h>
#include <errno.h>
#include <kbuffer.h>
#include <zlib.h>
#include <zstd.h>

#define PLAIN_CHUNK_PAGES 8
#define MAX_CHUNK_SIZE (64u << 20)
/* kbuffer reads an event's header, and a count of lost events, before anything checks that they fit. */
#define CHUNK_SLACK 64
#define PAGE_SIZE_MASK ((1u << 27) - 1)

struct cpu_reader {
    struct dat_cpu rest; /* what is not yet read */
    uint32_t chunks_left;
    struct buffer chunk;
    size_t next_page;
    const char *page_end;
    struct kbuffer *pages;
    struct tep_record record; /* `data` is NULL at the end */
};

struct merge {
    int fd;
    const struct dat_options *options;
    struct cpu_reader *cpus;
    size_t count;
    unsigned long_size;
    struct buffer packed;
    struct progress *progress;
    uint64_t bytes_read;
};

static uint32_t word_at(const struct merge *merge, const char *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return merge->options->big_endian ? be32toh(word) : le32toh(word);
}

static int take_bytes(struct merge *merge, struct cpu_reader *cpu, struct buffer *into, size_t size)
{
    buffer_clear(into);
    int r = size > MAX_CHUNK_SIZE ? -EBADMSG : buffer_reserve(into, size + CHUNK_SLACK);

    if (r < 0)
        return r;
    if (pread(merge->fd, into->data, size, (off_t)cpu->rest.offset) != (ssize_t)size)
        return -EBADMSG;
    into->size = size;
    cpu->rest.offset += size;
    merge->bytes_read += size;
    progress_update(merge->progress, merge->bytes_read);
    return 0;
}

static int take_word(struct merge *merge, struct cpu_reader *cpu, uint32_t *out)
{
    int r = take_bytes(merge, cpu, &merge->packed, sizeof(*out));

    if (r >= 0)
        *out = word_at(merge, merge->packed.data);
    return r;
}

static int read_packed_chunk(struct merge *merge, struct cpu_reader *cpu)
{
    struct buffer *packed = &merge->packed, *chunk = &cpu->chunk;
    uint32_t packed_size = 0, size = 0;
    int r = take_word(merge, cpu, &packed_size) ?: take_word(merge, cpu, &size) ?: take_bytes(merge, cpu, packed, packed_size);

    if (r >= 0)
        r = size == 0 || size > MAX_CHUNK_SIZE ? -EBADMSG : buffer_reserve(chunk, (size_t)size + CHUNK_SLACK);
    if (r < 0)
        return r;
    uLongf unpacked = size;
    if (!merge->options->uses_zlib)
        unpacked = ZSTD_decompress(chunk->data, size, packed->data, packed_size);
    else if (uncompress((Bytef *)chunk->data, &unpacked, (Bytef *)packed->data, packed_size) != Z_OK)
        return -EBADMSG;
    chunk->size = size;
    cpu->chunks_left--;
    return unpacked == size ? 0 : -EBADMSG;
}

/* Leaves the chunk empty at the end. */
static int read_chunk(struct merge *merge, struct cpu_reader *cpu)
{
    buffer_clear(&cpu->chunk);
    cpu->next_page = 0;
    if (cpu->rest.compressed)
        return cpu->chunks_left ? read_packed_chunk(merge, cpu) : 0;

    size_t size = MIN(cpu->rest.size, (size_t)PLAIN_CHUNK_PAGES * cpu->rest.page_size);
    cpu->rest.size -= size;
    return take_bytes(merge, cpu, &cpu->chunk, size);
}

/* kbuffer trusts every length in a page. A page is a time, a long with the size of its data, then entries. */
static bool page_is_sound(const struct merge *merge, const char *page, uint32_t page_size)
{
    bool big_endian = merge->options->big_endian;
    uint64_t at = sizeof(uint64_t) + merge->long_size;
    uint64_t end = at + (word_at(merge, page + (big_endian ? at - 4 : sizeof(uint64_t))) & PAGE_SIZE_MASK);

    if (end > page_size)
        return false;
    while (at < end) {
        uint32_t header = word_at(merge, page + at), type = big_endian ? header >> 27 : header & 31;
        uint64_t size = type > KBUFFER_TYPE_PADDING ? 4 : type * 4;

        if (type == 0 || type == KBUFFER_TYPE_PADDING)
            size = word_at(merge, page + at + 4);
        if (size > page_size || (type == 0 && size < 4))
            return false;
        at += 4 + (type == 0 ? roundup(size, 4) : size);
    }
    return true;
}

/* Returns 0 at the end. */
static int load_page(struct merge *merge, struct cpu_reader *cpu)
{
    int r = cpu->next_page < cpu->chunk.size ? 0 : read_chunk(merge, cpu);

    if (r < 0 || cpu->chunk.size == 0)
        return r;
    if (cpu->chunk.size - cpu->next_page < cpu->rest.page_size)
        return -EBADMSG;
    char *page = cpu->chunk.data + cpu->next_page;
    cpu->next_page += cpu->rest.page_size;
    cpu->page_end = page + cpu->rest.page_size;
    if (!page_is_sound(merge, page, cpu->rest.page_size))
        return -EBADMSG;
    kbuffer_load_subbuffer(cpu->pages, page);
    cpu->record.missed_events = cpu->record.missed_events ?: kbuffer_missed_events(cpu->pages);
    return 1;
}

static int advance(struct merge *merge, struct cpu_reader *cpu)
{
    const struct dat_options *options = merge->options;
    struct tep_record *record = &cpu->record;

    record->missed_events = 0;
    record->data = record->data ? kbuffer_next_event(cpu->pages, &record->ts) : NULL;
    while (!record->data) {
        int r = load_page(merge, cpu);

        if (r <= 0)
            return r;
        record->data = kbuffer_read_event(cpu->pages, &record->ts);
    }
    record->size = kbuffer_event_size(cpu->pages);
    if (options->cycles_multiplier)
        record->ts =
            (uint64_t)((unsigned __int128)record->ts * options->cycles_multiplier >> options->cycles_shift);
    record->ts += options->time_offset_ns;
    return record->size < 0 || record->size > cpu->page_end - (char *)record->data ? -EBADMSG : 0;
}

static int start_cpu(struct merge *merge, struct cpu_reader *cpu)
{
    cpu->record.cpu = (int)cpu->rest.number;
    cpu->pages = kbuffer_alloc(merge->long_size == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
                               merge->options->big_endian ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);
    if (!cpu->pages)
        return -ENOMEM;
    int r = cpu->rest.compressed ? take_word(merge, cpu, &cpu->chunks_left) : 0;
    return r < 0 ? r : advance(merge, cpu);
}

static struct cpu_reader *earliest(const struct merge *merge)
{
    struct cpu_reader *best = NULL;

    for (struct cpu_reader *cpu = merge->cpus; cpu < merge->cpus + merge->count; cpu++)
        if (cpu->record.data && (!best || cpu->record.ts < best->record.ts))
            best = cpu;
    return best;
}

int dat_records_read(int fd, const struct dat_options *options, int long_size,
                     int (*take)(void *context, struct tep_record *record), void *context,
                     struct progress *progress)
{
    size_t count = options->cpus.size / sizeof(struct dat_cpu);
    AUTO_FREE struct cpu_reader *cpus = calloc(count + 1, sizeof(*cpus));
    struct merge merge = {.fd = fd,
                          .options = options,
                          .cpus = cpus,
                          .count = count,
                          .long_size = long_size == 8 ? 8 : 4,
                          .progress = progress};
    int r = 0;

    if (!cpus)
        return -ENOMEM;
    for (size_t i = 0; r >= 0 && i < count; i++) {
        cpus[i].rest = ((const struct dat_cpu *)options->cpus.data)[i];
        progress->total += cpus[i].rest.size;
        r = start_cpu(&merge, &cpus[i]);
    }
    for (struct cpu_reader *cpu; r >= 0 && (cpu = earliest(&merge));) {
        r = take(context, &cpu->record);
        if (r >= 0)
            r = advance(&merge, cpu);
    }
    for (size_t i = 0; i < count; i++) {
        kbuffer_free(cpus[i].pages);
        buffer_release(&cpus[i].chunk);
    }
    buffer_release(&merge.packed);
    return r;
}
