#include "record/mappings.h"

#include "file_records.h"

#include <errno.h>

#define PERMISSION_FLAGS (MAPPING_READ | MAPPING_WRITE | MAPPING_EXEC | MAPPING_SHARED)
#define GROWING_FLAGS (MAPPING_STACK | MAPPING_HEAP)

struct mappings {
    struct live_profile *live;
    struct files *files;
    struct mapping_record **known_paths; /* KNOWN_PATHS for each CPU: a record with its path, or NULL */
    size_t known_path_count;
    struct piece unstored; /* for an address space at its cap */
};

int mappings_new(struct live_profile *live, struct files *files, uint32_t cpu_count, struct mappings **out)
{
    AUTO_FREE struct mappings *mappings = malloc(sizeof(*mappings));
    size_t count = (size_t)cpu_count * KNOWN_PATHS;

    if (!mappings)
        return -ENOMEM;
    *mappings = (struct mappings){.live = live,
                                  .files = files,
                                  .known_paths = calloc(count, sizeof(void *)),
                                  .known_path_count = count};
    if (!mappings->known_paths)
        return -ENOMEM;
    *out = TAKE(mappings);
    return 0;
}

void mappings_free(struct mappings *mappings)
{
    if (!mappings)
        return;
    for (size_t i = 0; i < mappings->known_path_count; i++)
        free(mappings->known_paths[i]);
    free(mappings->known_paths);
    free(mappings);
}

/* Remembers a record's path, or gives it the one that it left out. */
static const struct mapping_record *with_path(struct mappings *mappings, const struct mapping_record *record,
                                              uint32_t cpu)
{
    struct mapping_record **known = &mappings->known_paths[cpu * KNOWN_PATHS + record->path_slot - 1];

    if (!(record->head.flags & MAPPING_KNOWN_PATH)) {
        free(*known);
        *known = malloc(sizeof(*record) + record->path_size);
        return *known ? memcpy(*known, record, sizeof(*record) + record->path_size) : record;
    }
    if (!*known)
        return record;

    struct mapping_record whole = *record;
    whole.head.flags ^= MAPPING_KNOWN_PATH | ((*known)->head.flags & MAPPING_PATHLESS);
    whole.path_size = (*known)->path_size;
    whole.root_size = (*known)->root_size;
    **known = whole;
    return *known;
}

/* Shared anonymous memory is a file only to the kernel. */
static bool is_nameless(const struct mapping_record *record)
{
    static const char *const names[] = {"/dev/zero", "/anon_hugepage"};

    for (size_t i = 0; record->head.flags & MAPPING_PATHLESS && i < ARRAY_SIZE(names); i++)
        if (record->path_size == strlen(names[i]) && memcmp(record + 1, names[i], record->path_size) == 0)
            return true;
    return false;
}

static void note_allocator(struct mappings *mappings, struct process *process,
                           const struct mapping_record *record)
{
    static const struct {
        const char *library, *name;
    } allocators[] = {{"/libjemalloc", "jemalloc"},
                      {"/libtcmalloc", "tcmalloc"},
                      {"/libmimalloc", "mimalloc"},
                      {"/libc.so.6", "glibc"}};
    const char *name = memrchr(record + 1, '/', record->path_size);
    size_t size = name ? (size_t)((const char *)(record + 1) + record->path_size - name) : 0;

    for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
        bool is_fallback = i == ARRAY_SIZE(allocators) - 1;
        size_t length = strlen(allocators[i].library);

        if (size >= length && memcmp(name, allocators[i].library, length) == 0 &&
            !(is_fallback && process_rows_process(process->rows)->allocator))
            process_rows_process(process->rows)->allocator =
                profile_string(live_rows(mappings->live), allocators[i].name);
    }
}

/* A mapping keeps the file that it began with, although writes change a file's size and time. */
static struct file *file_of(struct mappings *mappings, const struct process *process,
                            const struct mapping_record *record, const struct piece *piece)
{
    bool is_new = record->head.detail == CALL_MMAP;
    const struct piece *old = is_new ? NULL : ranges_from(&process->space.pieces, record->start);

    if (old && old->range.start < record->end && old->file && old->inode_hash == piece->inode_hash &&
        old->file_origin == record->file_origin &&
        (old->flags & MAPPING_EXEC) >= (piece->flags & MAPPING_EXEC))
        return old->file;
    return files_mapped(mappings->files, record);
}

/* Anonymous memory put straight over a file's code is a copy of it, made to get huge pages. It keeps the
 * file. */
static void keep_copied_code(const struct address_space *space, struct piece *piece, bool was_made)
{
    const struct piece *old = space_piece_at(space, piece->range.start);

    if (!old || !old->file || old->range.end < piece->range.end || !(piece->flags & MAPPING_READ) ||
        old->flags & (MAPPING_VDSO | MAPPING_SHARED))
        return;
    if (old->flags & MAPPING_FILE ? old->flags & MAPPING_EXEC : !was_made) {
        piece->file = old->file;
        piece->file_origin = old->file_origin;
    }
}

static struct piece piece_from_record(struct mappings *mappings, const struct thread *thread,
                                      const struct mapping_record *record)
{
    struct range range = {record->start, record->end};
    bool is_new = record->head.detail == CALL_MMAP, was_made = is_new || record->head.detail == CALL_MREMAP;
    struct piece piece = {
        .range = range,
        .touched = is_new || (!was_made && !thread->process->is_old) ? NOTHING_TOUCHED : range,
        .inode_hash = inode_hash(record->file.inode, record->file.device, record->file.generation),
        .origin = was_made ? thread->call_stack : 0,
        .flags = record->head.flags & ~(was_made ? GROWING_FLAGS : 0),
    };

    piece.faults = piece.touched.end ? UINT32_MAX : 0;
    if (piece.flags & MAPPING_VDSO)
        piece.file = files_vdso(mappings->files);
    else if (piece.flags & MAPPING_FILE && !is_nameless(record))
        piece.file = file_of(mappings, thread->process, record, &piece);
    piece.file_origin = piece.file ? record->file_origin : 0;
    if (!(piece.flags & (MAPPING_FILE | MAPPING_VDSO)))
        keep_copied_code(&thread->process->space, &piece, was_made);
    return piece;
}

/* Whether the piece follows code that stands in for its file's. The file may then have no code mapped itself.
 */
static bool follows_copied_code(const struct address_space *space, const struct piece *piece)
{
    const struct piece *code = piece->file ? space_piece_at(space, piece->range.start - 1) : NULL;
    const struct piece *before = code && code->flags & MAPPING_EXEC && code->file != piece->file
                                     ? space_piece_at(space, code->range.start - 1)
                                     : NULL;

    return before && before->file == piece->file;
}

void mappings_take(struct mappings *mappings, struct thread *thread, const struct mapping_record *record,
                   uint32_t cpu)
{
    record = record->path_slot ? with_path(mappings, record, cpu) : record;
    if (!thread)
        return;
    struct address_space *space = &thread->process->space;
    enum record_call reason = record->head.detail;

    if (reason == CALL_RESCAN && !record->gap_start)
        space_forget_code(space);
    if (reason != CALL_FAULT)
        space_replace(space, (struct range){record->gap_start, record->start}, NULL);

    struct piece piece = piece_from_record(mappings, thread, record);
    if (record->mapping_number) {
        thread->known_mappings[(record->mapping_number - 1) % KNOWN_MAPPINGS] = piece;
        thread->known_pieces[(record->mapping_number - 1) % KNOWN_MAPPINGS].piece = NULL;
    }
    /* A fault needs only its own piece, of the thousands that the kernel may have joined. Stacks need all
     * code. */
    if (reason == CALL_MMAP || reason == CALL_MREMAP)
        space_replace(space, piece.range, &piece);
    else if (reason != CALL_FAULT || (piece.flags & MAPPING_EXEC && piece.file))
        space_update(space, &piece);
    else if (record->start < record->end)
        space_update_at(space, &piece, record->address);
    if (reason == CALL_RESCAN && follows_copied_code(space, &piece))
        files_mapped_code(mappings->files, record);
    if (piece.flags & MAPPING_HEAP && reason == CALL_RESCAN)
        space->heap_end = record->end;
    if (piece.flags & MAPPING_EXEC)
        note_allocator(mappings, thread->process, record);
}

struct piece *mappings_find(struct mappings *mappings, struct thread *thread, uint16_t fault_flags,
                            uint64_t address)
{
    uint32_t number = FAULT_MAPPING(fault_flags);
    const struct piece *known = &thread->known_mappings[(number - 1) % KNOWN_MAPPINGS];

    if (!number)
        return space_piece_at(&thread->process->space, address);
    if (address < known->range.start || address >= known->range.end)
        return NULL;

    struct address_space *space = &thread->process->space;
    struct piece_hint *hint = &thread->known_pieces[(number - 1) % KNOWN_MAPPINGS];
    struct piece *piece = space_hinted_piece(space, *hint, address) ?: space_update_at(space, known, address);

    *hint = (struct piece_hint){piece, space->version};
    if (!piece)
        mappings->unstored = *known;
    return piece ?: &mappings->unstored;
}

static const char *anonymous_name(uint16_t flags)
{
    if (flags & GROWING_FLAGS)
        return flags & MAPPING_STACK ? "[stack]" : "[heap]";
    if (flags & (MAPPING_VDSO | MAPPING_DEVICE))
        return flags & MAPPING_VDSO ? "[vdso]" : "[special]";
    return "[anon]";
}

uint32_t mappings_row(struct mappings *mappings, struct process *process, struct piece *piece)
{
    if (piece->row || (!piece->file && (piece->flags & (MAPPING_FILE | MAPPING_PATHLESS)) == MAPPING_FILE))
        return piece->row;

    struct profile *profile = live_rows(mappings->live);
    uint32_t object =
        piece->file && piece->flags & MAPPING_FILE ? file_object(mappings->files, piece->file) : 0;
    struct mapping_row row = {
        .anchor = piece->flags & MAPPING_STACK ? piece->range.end : piece->range.start,
        .first_size = piece->flags & GROWING_FLAGS ? 0 : piece->range.end - piece->range.start,
        .file_origin = object ? piece->file_origin : 0,
        .name = object ? profile_object(profile, object)->path
                       : profile_string(profile, anonymous_name(piece->flags)),
        .object = object,
        .origin = piece->origin,
        .perms = PERM_KNOWN | (piece->flags & PERMISSION_FLAGS),
        .start = piece->range.start,
        .end = piece->range.end,
    };
    return piece->row = process_rows_put_mapping(process->rows, row);
}
