#include "record/file_reads.h"

#include "base/table.h"
#include "live/memory_needs.h"
#include "live/page.h"
#include "live/read_pages.h"

#include <errno.h>
#include <inttypes.h>

#define FAULT_AROUND_BYTES (UINT64_C(64) << 10)
#define MEMORY_SHARE 16 /* of --max-memory, for each of the read pages and the memory needs */
#define MAX_NAMES 65536
#define MAX_OVERLAYS 8192
#define LEAST_NAMES_TO_PRUNE 256
#define NOT_ON_A_DISK (MAPPING_MEMORY_FILE | MAPPING_DEVICE | MAPPING_HUGETLB | MAPPING_PATHLESS)

/* The file that a thread named last. It outlasts the thread's announcements. */
struct name {
    uint32_t tid;
    /* end of key */
    uint32_t file; /* inode_hash() */
    uint32_t object;
};

/* A call reads a file of overlayfs, whose pages belong to the file underneath. */
struct overlay {
    uint32_t file;
    /* end of key */
    uint32_t underneath;
};

struct file_reads {
    struct file_reads_host host;
    struct read_pages *pages;
    struct memory_needs *needs;
    struct table *names, *overlays;
    uint32_t prune_names_at;
    bool has_had_budget;
};

DEFINE_AUTO(struct file_reads *, file_reads_free)

int file_reads_new(struct file_reads_host host, size_t max_memory, struct file_reads **out)
{
    AUTO(file_reads_free) struct file_reads *reads = calloc(1, sizeof(*reads));

    if (!reads ||
        read_pages_new(live_profile_slot(host.live), max_memory / MEMORY_SHARE, &reads->pages) < 0 ||
        memory_needs_new(max_memory / MEMORY_SHARE, sysconf(_SC_PHYS_PAGES), &reads->needs) < 0 ||
        table_new(sizeof(struct name), sizeof(uint32_t), MAX_NAMES, &reads->names) < 0 ||
        table_new(sizeof(struct overlay), sizeof(uint32_t), MAX_OVERLAYS, &reads->overlays) < 0)
        return -ENOMEM;
    reads->host = host;
    *out = TAKE(reads);
    return 0;
}

void file_reads_free(struct file_reads *reads)
{
    if (!reads)
        return;
    read_pages_free(reads->pages);
    memory_needs_free(reads->needs);
    table_free(reads->names);
    table_free(reads->overlays);
    free(reads);
}

/* As sees_copies() in the BPF programs. Then pages that were cached all along are listed too. */
static bool lists_every_use(const struct file_reads *reads)
{
    return !capture_shared(reads->host.capture)->cost_factor &&
           !capture_settings(reads->host.capture)->from_locks;
}

static void prune_names(struct file_reads *reads)
{
    for (uint32_t id = table_count(reads->names); id > 0; id--)
        if (!tasks_find(reads->host.tasks, ((struct name *)table_row(reads->names, id))->tid))
            table_remove(reads->names, id);
    reads->prune_names_at = 2 * table_count(reads->names) + LEAST_NAMES_TO_PRUNE;
}

static void note_overlay(struct file_reads *reads, uint32_t file, uint32_t underneath)
{
    if (table_count(reads->overlays) ==
        MAX_OVERLAYS) /* A call uses its pages right after it has read them. */
        table_clear(reads->overlays);

    struct overlay *overlay = table_upsert(reads->overlays, &file);
    if (overlay)
        overlay->underneath = underneath;
}

static void take_name(struct file_reads *reads, const struct mapping_record *record)
{
    uint32_t named = inode_hash(record->file.inode, record->file.device, record->file.generation);

    if (named != record->start)
        note_overlay(reads, named, record->start);
    if (table_count(reads->names) >= reads->prune_names_at)
        prune_names(reads);

    struct name *name = table_upsert(reads->names, &record->head.tid);
    struct file *file = name ? files_mapped(reads->host.files, record) : NULL;
    if (name)
        *name =
            (struct name){record->head.tid, record->start, file ? file_object(reads->host.files, file) : 0};
}

static uint32_t object_of(const struct file_reads *reads, const struct file_pages_record *record)
{
    const struct name *name = table_lookup(reads->names, &record->head.tid);

    return name && name->file == record->file ? name->object : 0;
}

static struct file_range range_of(const struct file_reads *reads, const struct file_pages_record *record)
{
    const struct overlay *overlay = table_lookup(reads->overlays, &record->file);

    return (struct file_range){overlay ? overlay->underneath : record->file, record->first_page,
                               record->page_count};
}

static void note_need(struct thread *thread, uint64_t pages)
{
    if (thread && pages)
        process_rows_put_memory_needed(thread->process->rows, pages * page_size());
}

static void take_read(struct file_reads *reads, struct thread *thread, const struct file_pages_record *record)
{
    int64_t now = live_unix_ns(reads->host.live, record->head.time);
    struct file_read_row row = {
        .bucket_ns = live_bucket_ns(now),
        .thread = thread ? thread_profile_row(reads->host.tasks, thread) : 0,
        .object = object_of(reads, record),
        .by_call = record->head.detail != FILE_READ_BY_FAULT,
        .span = {now, now},
    };
    struct file_read read = {range_of(reads, record),
                             profile_put_file_read(live_rows(reads->host.live), &row), record->head.flags,
                             record->head.detail != FILE_READ_BY_CALL};

    if (read.row)
        note_need(thread, memory_needs_take_read(reads->needs, record, read_pages_add(reads->pages, &read)));
}

static void reach(struct file_reads *reads, struct thread *thread, struct file_range range, uint32_t object,
                  int64_t time_ns)
{
    read_pages_reach(reads->pages, range);
    if (thread && object)
        read_pages_list_needed(reads->pages, range,
                               (struct file_page_row){.thread = thread_profile_row(reads->host.tasks, thread),
                                                      .object = object,
                                                      .span = {time_ns, time_ns}});
}

static void take_pages(struct file_reads *reads, struct thread *thread,
                       const struct file_pages_record *record)
{
    int64_t now = live_unix_ns(reads->host.live, record->head.time);

    switch (record->head.detail) {
    case FILE_EVICTED:
        memory_needs_take_eviction(reads->needs, record);
        break;
    case FILE_COPIED:
        read_pages_touch(reads->pages, range_of(reads, record));
        reach(reads, thread, range_of(reads, record), object_of(reads, record), now);
        break;
    case FILE_POPULATED:
        reach(reads, thread, range_of(reads, record), object_of(reads, record), now);
        break;
    case FILE_FOLIO_MAPPED:
        if (thread && thread->open.fault.row.count && thread->open.file)
            reach(reads, thread, range_of(reads, record), file_object(reads->host.files, thread->open.file),
                  now);
        break;
    default:
        take_read(reads, thread, record);
    }
}

void file_reads_take(struct file_reads *reads, struct thread *thread, const struct record *record)
{
    if (record->type == RECORD_FILE)
        take_name(reads, (const void *)record);
    else if (record->type == RECORD_FILE_PAGES)
        take_pages(reads, thread, (const void *)record);
    else if (thread)
        note_need(thread,
                  memory_needs_take_swap_in(reads->needs, (const void *)record, thread->process->pid));
}

/* The pages that the kernel may map along with these. It aligns the window by address, within the mapping. */
static struct file_range window_around(const struct piece *piece, struct file_faults faults)
{
    uint64_t size = MAX(FAULT_AROUND_BYTES, page_size());
    uint64_t last = faults.address + (faults.count - 1) * page_size();
    uint64_t start = MAX(faults.address - faults.address % size, piece->range.start);
    uint64_t end = MIN(MAX(last - last % size, piece->range.start) + size, piece->range.end);

    return (struct file_range){piece->inode_hash, (start - piece->file_origin) / page_size(),
                               (end - start) / page_size()};
}

void file_reads_note_faults(struct file_reads *reads, struct thread *thread, const struct piece *piece,
                            struct file_faults faults)
{
    bool lists = lists_every_use(reads);

    reads->has_had_budget |= !lists;
    if ((!lists && !read_pages_await_use(reads->pages)) || !piece->file ||
        (piece->flags & (MAPPING_FILE | NOT_ON_A_DISK)) != MAPPING_FILE)
        return;

    struct file_range range = {piece->inode_hash, (faults.address - piece->file_origin) / page_size(),
                               faults.count};
    read_pages_touch(reads->pages, range);
    if (faults.kind != KIND_WRITE && faults.kind != KIND_WRPROTECT)
        range = window_around(piece, faults);
    if (lists)
        reach(reads, thread, range, file_object(reads->host.files, piece->file), faults.time_ns);
    else
        read_pages_reach(reads->pages, read_pages_whole_folios(reads->pages, range));
}

void file_reads_note_scattered_writes(struct file_reads *reads, const struct piece *piece, uint64_t address,
                                      uint64_t count)
{
    read_pages_reach_some(
        reads->pages,
        (struct file_range){piece->inode_hash, (address - piece->file_origin) / page_size(), count});
}

void file_reads_visit_roots(struct file_reads *reads, root_visitor *visitor, void *state)
{
    prune_names(reads);
    TABLE_FOREACH (reads->names, id)
        visitor(state, TABLE_OBJECTS, &((struct name *)table_row(reads->names, id))->object);
    read_pages_visit_roots(reads->pages, visitor, state);
}

void file_reads_finish(const struct file_reads *reads)
{
    struct profile *profile = live_rows(reads->host.live);
    const struct capture_settings *settings = capture_settings(reads->host.capture);
    bool is_complete = !reads->has_had_budget && lists_every_use(reads);
    uint64_t lost = capture_doubts(reads->host.capture).lost_file_records;

    for (uint32_t id = 1; settings->timing && id <= profile_count(profile, TABLE_SOURCES); id++)
        profile_source(profile, id)->features |=
            SOURCE_FILE_READS | (is_complete ? SOURCE_CACHED_FILE_USE : 0);
    if (lost)
        profile_add_note(
            profile, "%" PRIu64 " reads or uses of files are missing: the rings were full; raise --ring-size",
            lost);
}
