#include "live/read_pages.h"

#include "base/table.h"
#include "live/page.h"

#include <errno.h>

#define CHUNK_PAGES 64
#define GROUPS 32768
#define BYTES_A_CHUNK (sizeof(struct chunk) + 16)

/* Each mask has a bit for each page. */
struct chunk {
    uint64_t index;
    uint32_t file;
    /* end of key */
    uint32_t row; /* of the latest read whose use is seen */
    uint64_t read;
    uint64_t untouched, unreached;
    uint32_t folio_pages;
};

struct read_pages {
    struct profile *const *profile;
    struct table *chunks;
    uint32_t most_rows; /* of TABLE_FILE_PAGES */
    bool has_forgotten;
    uint64_t
        groups_read[GROUPS / 64]; /* a bit for each group that has a chunk; it spares most faults a search */
};

int read_pages_new(struct profile *const *profile, size_t max_bytes, struct read_pages **out)
{
    AUTO(read_pages_free) struct read_pages *pages = calloc(1, sizeof(*pages));
    uint32_t most = MIN(max_bytes / BYTES_A_CHUNK, 1 << 24);

    if (!pages || table_new(sizeof(struct chunk), offsetof(struct chunk, row), most, &pages->chunks) < 0)
        return -ENOMEM;
    pages->profile = profile;
    pages->most_rows = most / 2;
    *out = TAKE(pages);
    return 0;
}

void read_pages_free(struct read_pages *pages)
{
    if (pages)
        table_free(pages->chunks);
    free(pages);
}

bool read_pages_await_use(const struct read_pages *pages)
{
    return table_count(pages->chunks) > 0;
}

/* The bits, in the word of 64 with this index, that lie from `first` to before `end`. */
static uint64_t mask_of(uint64_t index, uint64_t first, uint64_t end)
{
    uint64_t low = MAX(first, index * 64), high = MIN(end, (index + 1) * 64);

    return UINT64_MAX >> (64 - (high - low)) << low % 64;
}

static uint64_t chunk_mask(uint64_t index, struct file_range range)
{
    return mask_of(index, range.first_page, range.first_page + range.page_count);
}

#define CHUNKS_FOREACH(range, index) \
    for (uint64_t index = (range).first_page / CHUNK_PAGES; \
         (range).page_count && (index)*CHUNK_PAGES < (range).first_page + (range).page_count; (index)++)

static uint64_t bytes_of(uint64_t mask)
{
    return (uint64_t)__builtin_popcountll(mask) * page_size();
}

static size_t group_of(uint32_t file, uint64_t index)
{
    return (file + index) % GROUPS;
}

static struct chunk *find_chunk(const struct read_pages *pages, uint32_t file, uint64_t index)
{
    if (!(pages->groups_read[group_of(file, index) / 64] >> group_of(file, index) % 64 & 1))
        return NULL;
    return table_lookup(pages->chunks, &(struct chunk){.index = index, .file = file});
}

static struct file_read_row *row_of(const struct read_pages *pages, const struct chunk *chunk)
{
    return profile_file_read(*pages->profile, chunk->row);
}

void read_pages_list_needed(struct read_pages *pages, struct file_range range, struct file_page_row row)
{
    struct profile *profile = *pages->profile;
    uint64_t blocks_a_page = page_size() / FILE_BLOCK_SIZE;
    uint64_t first = range.first_page * blocks_a_page, end = first + range.page_count * blocks_a_page;

    for (uint64_t index = first / FILE_BLOCKS_A_ROW; row.object && index * FILE_BLOCKS_A_ROW < end; index++) {
        row.offset = index * FILE_BLOCKS_A_ROW * FILE_BLOCK_SIZE;
        row.blocks = mask_of(index, first, end);
        if (profile_count(profile, TABLE_FILE_PAGES) >= pages->most_rows &&
            !profile_find(profile, TABLE_FILE_PAGES, &row))
            row = (struct file_page_row){.thread = row.thread, .span = row.span};
        profile_put_file_page(profile, &row);
    }
}

static void list_as_needed_by_reader(struct read_pages *pages, struct file_range range, uint32_t row)
{
    const struct file_read_row *read = profile_file_read(*pages->profile, row);

    read_pages_list_needed(
        pages, range,
        (struct file_page_row){.thread = read->thread, .object = read->object, .span = read->span});
}

/* Any later use of the pages that wait will go unseen, so they may all be used. */
static void forget_all(struct read_pages *pages)
{
    TABLE_FOREACH (pages->chunks, id) {
        const struct chunk *chunk = table_row(pages->chunks, id);

        if (chunk->unreached)
            row_of(pages, chunk)->reached_bytes += bytes_of(chunk->unreached);
    }
    table_clear(pages->chunks);
    memset(pages->groups_read, 0, sizeof(pages->groups_read));
    pages->has_forgotten = true;
}

bool read_pages_add(struct read_pages *pages, const struct file_read *read)
{
    struct file_read_row *row = profile_file_read(*pages->profile, read->row);
    uint64_t earlier_bytes = row->reread_bytes;

    CHUNKS_FOREACH(read->range, index)
    {
        const struct chunk key = {.index = index, .file = read->range.file};
        struct chunk *chunk = table_upsert(pages->chunks, &key);
        uint64_t mask = chunk_mask(index, read->range);

        if (!chunk) {
            forget_all(pages);
            chunk = table_upsert(pages->chunks, &key);
        }
        uint64_t known = chunk ? chunk->read : 0;
        row->read_bytes += bytes_of(mask);
        row->reread_bytes += bytes_of(mask & known);
        row->unsure_bytes += pages->has_forgotten ? bytes_of(mask & ~known) : 0;
        row->reached_bytes += chunk && read->use_is_seen ? 0 : bytes_of(mask);
        if (!chunk)
            continue;
        pages->groups_read[group_of(key.file, index) / 64] |= UINT64_C(1) << group_of(key.file, index) % 64;
        chunk->read |= mask;
        chunk->untouched = read->use_is_seen ? chunk->untouched | mask : chunk->untouched & ~mask;
        chunk->unreached = read->use_is_seen ? chunk->unreached | mask : chunk->unreached & ~mask;
        chunk->row = read->use_is_seen ? read->row : chunk->row;
        /* The folios of an earlier read are gone if its pages are read again. */
        chunk->folio_pages = MAX(mask & known ? 0 : chunk->folio_pages, read->folio_pages);
    }
    bool is_reread = row->reread_bytes > earlier_bytes;
    if (!read->use_is_seen)
        list_as_needed_by_reader(pages, read->range, read->row);
    return is_reread;
}

static bool was_reached(const struct read_pages *pages, uint32_t file, uint64_t page)
{
    const struct chunk *chunk = find_chunk(pages, file, page / CHUNK_PAGES);

    return chunk && (chunk->read & ~chunk->unreached) >> page % CHUNK_PAGES & 1;
}

void read_pages_touch(struct read_pages *pages, struct file_range range)
{
    CHUNKS_FOREACH(range, index)
    {
        struct chunk *chunk = find_chunk(pages, range.file, index);
        uint64_t mask = chunk ? chunk->untouched & chunk_mask(index, range) : 0;

        if (!mask)
            continue;
        chunk->untouched &= ~mask;
        row_of(pages, chunk)->touched_bytes += bytes_of(mask);
        if (range.page_count > 1 || was_reached(pages, range.file, range.first_page - 1) ||
            was_reached(pages, range.file, range.first_page + 1))
            row_of(pages, chunk)->in_order_bytes += bytes_of(mask);
    }
}

void read_pages_reach(struct read_pages *pages, struct file_range range)
{
    CHUNKS_FOREACH(range, index)
    {
        struct chunk *chunk = find_chunk(pages, range.file, index);
        uint64_t mask = chunk ? chunk->unreached & chunk_mask(index, range) : 0;

        if (!mask)
            continue;
        uint64_t first = __builtin_ctzll(mask), end = CHUNK_PAGES - __builtin_clzll(mask);
        chunk->unreached &= ~mask;
        row_of(pages, chunk)->reached_bytes += bytes_of(mask);
        list_as_needed_by_reader(
            pages, (struct file_range){range.file, index * CHUNK_PAGES + first, end - first}, chunk->row);
    }
}

void read_pages_reach_some(struct read_pages *pages, struct file_range range)
{
    const struct chunk *chunk = find_chunk(pages, range.file, range.first_page / CHUNK_PAGES);

    if (chunk && chunk->row)
        row_of(pages, chunk)->reached_bytes += range.page_count * page_size();
}

static uint64_t folio_pages_at(const struct read_pages *pages, uint32_t file, uint64_t page)
{
    const struct chunk *chunk = find_chunk(pages, file, page / CHUNK_PAGES);

    return chunk ? MAX(chunk->folio_pages, 1) : 1;
}

struct file_range read_pages_whole_folios(const struct read_pages *pages, struct file_range range)
{
    uint64_t last = range.first_page + range.page_count - 1;

    last |= folio_pages_at(pages, range.file, last) - 1;
    range.first_page &= ~(folio_pages_at(pages, range.file, range.first_page) - 1);
    range.page_count = last + 1 - range.first_page;
    return range;
}

void read_pages_visit_roots(struct read_pages *pages, root_visitor *visitor, void *state)
{
    TABLE_FOREACH (pages->chunks, id) {
        struct chunk *chunk = table_row(pages->chunks, id);

        /* Rows that nothing can be added to any more need not be held. */
        chunk->row = chunk->untouched ? chunk->row : 0;
        visitor(state, TABLE_FILE_READS, &chunk->row);
    }
}
