/* Keeps each process's address space as it was at the time of the record being read. */
#include "record/state.h"

#define MAX_PIECE_BYTES (64 << 20) /* for all processes */
#define STACK_GROWTH_REACH (UINT64_C(128) << 20)
#define PERMISSION_FLAGS (MAPPING_READ | MAPPING_WRITE | MAPPING_EXEC | MAPPING_SHARED)
#define GROWING_FLAGS (MAPPING_STACK | MAPPING_HEAP)

struct piece *piece_at(const struct process *process, uint64_t address)
{
    return address < process->known_up_to ? ranges_find(&process->pieces, address) : NULL;
}

struct piece *piece_for_access(struct process *process, uint64_t address)
{
    size_t index = ranges_search(&process->pieces, address);

    if (index == ranges_count(&process->pieces) || address >= process->known_up_to)
        return NULL;
    struct piece *piece = ranges_at(&process->pieces, index);
    if (address < piece->range.start) {
        if (!(piece->flags & MAPPING_STACK) || piece->range.start - address > STACK_GROWTH_REACH)
            return NULL;
        piece->range.start = page_start(address);
        piece->row = 0;
    }
    piece->touched.start = MIN(piece->touched.start, page_start(address));
    piece->touched.end = MAX(piece->touched.end, page_start(address) + page_size());
    return piece;
}

static const char *anonymous_name(uint16_t flags)
{
    if (flags & GROWING_FLAGS)
        return flags & MAPPING_STACK ? "[stack]" : "[heap]";
    if (flags & (MAPPING_VDSO | MAPPING_DEVICE))
        return flags & MAPPING_VDSO ? "[vdso]" : "[special]";
    return "[anon]";
}

uint32_t piece_row(struct recorder *recorder, const struct process *process, struct piece *piece)
{
    struct profile *profile = recorder->profile;
    uint32_t object =
        piece->file && piece->flags & MAPPING_FILE ? file_object(recorder->files, piece->file) : 0;
    struct mapping_row row = {
        .anchor = piece->flags & MAPPING_STACK ? piece->range.end : piece->range.start,
        .first_size = piece->flags & GROWING_FLAGS ? 0 : piece->range.end - piece->range.start,
        .file_origin = object ? piece->file_origin : 0,
        .process = process->row,
        .name = object ? profile_object(profile, object)->path
                       : profile_string(profile, anonymous_name(piece->flags)),
        .object = object,
        .origin = piece->origin,
        .perms = PERM_KNOWN | (piece->flags & PERMISSION_FLAGS),
        .start = piece->range.start,
        .end = piece->range.end,
    };

    if (piece->file || !(piece->flags & MAPPING_FILE) || piece->flags & MAPPING_PATHLESS)
        piece->row = profile_put_mapping(profile, &row);
    return piece->row;
}

static bool holds_code(const struct process *process, struct range range)
{
    for (size_t i = ranges_search(&process->pieces, range.start); i < ranges_count(&process->pieces); i++) {
        const struct piece *piece = ranges_at(&process->pieces, i);

        if (piece->range.start >= range.end)
            break;
        if (piece->flags & MAPPING_EXEC)
            return true;
    }
    return false;
}

void replace_range(struct recorder *recorder, struct process *process, struct range range,
                   const struct piece *piece)
{
    size_t size_before = process->pieces.items.size;

    if (range.start >= range.end)
        return;
    if ((piece && piece->flags & MAPPING_EXEC) || holds_code(process, range))
        process->code_version = ++recorder->last_code_version;
    ranges_clear(&process->pieces, range.start, range.end);
    if (piece && recorder->piece_bytes < MAX_PIECE_BYTES)
        ranges_put(&process->pieces, piece);
    recorder->piece_bytes += process->pieces.items.size - size_before;
    recorder->mappings_changed = true;
}

void process_inherit_mappings(struct recorder *recorder, struct process *child, const struct process *parent)
{
    if (recorder->piece_bytes >= MAX_PIECE_BYTES ||
        buffer_append(&child->pieces.items, parent->pieces.items.data, parent->pieces.items.size) < 0)
        return;
    recorder->piece_bytes += child->pieces.items.size;
    child->known_up_to = parent->known_up_to;
    child->heap_end = parent->heap_end;
    RANGES_FOREACH (&child->pieces, struct piece, piece)
        piece->row = 0;
    if (child->row)
        profile_process(recorder->profile, child->row)->allocator =
            profile_process(recorder->profile, parent->row)->allocator;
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

static void note_allocator(struct recorder *recorder, const struct process *process,
                           const struct mapping_record *record)
{
    static const struct {
        const char *library, *name;
    } allocators[] = {{"/libjemalloc", "jemalloc"}, {"/libtcmalloc", "tcmalloc"}, {"/libc.so.6", "glibc"}};

    for (size_t i = 0; process->row && i < ARRAY_SIZE(allocators); i++) {
        bool is_fallback = i == ARRAY_SIZE(allocators) - 1;
        struct process_row *row = profile_process(recorder->profile, process->row);

        if (memmem(record + 1, record->path_size, allocators[i].library, strlen(allocators[i].library)) &&
            !(is_fallback && row->allocator))
            row->allocator = profile_string(recorder->profile, allocators[i].name);
    }
}

static struct piece piece_from_record(struct recorder *recorder, const struct thread *thread,
                                      const struct mapping_record *record)
{
    struct range range = {record->start, record->end};
    bool is_new = record->head.detail == CALL_MMAP, was_made = is_new || record->head.detail == CALL_MREMAP;
    struct piece piece = {
        .range = range,
        .touched = is_new || (!was_made && !thread->process->is_old) ? (struct range){UINT64_MAX, 0} : range,
        .origin = was_made ? thread->call_stack : 0,
        .flags = record->head.flags,
    };

    if (piece.flags & MAPPING_VDSO)
        piece.file = files_vdso(recorder->files);
    else if (piece.flags & MAPPING_FILE && !is_nameless(record))
        piece.file = files_mapped(recorder->files, record);
    piece.file_origin = piece.file ? record->file_origin : 0;
    return piece;
}

/* A mapping that is only described again keeps its history, part by part. */
static void update_pieces(struct recorder *recorder, struct process *process, const struct piece *now)
{
    for (uint64_t address = now->range.start; address < now->range.end;) {
        size_t index = ranges_search(&process->pieces, address);
        const struct piece *old =
            index < ranges_count(&process->pieces) ? ranges_at(&process->pieces, index) : NULL;
        bool overlaps = old && old->range.start <= address;
        struct piece part = *now;

        if (overlaps && old->file == now->file && old->file_origin == now->file_origin) {
            part = *old;
            part.flags = (now->flags & ~GROWING_FLAGS) | (old->flags & GROWING_FLAGS);
            part.row = part.flags == old->flags ? old->row : 0;
        }
        part.range = (struct range){address, now->range.end};
        if (old)
            part.range.end = MIN(now->range.end, overlaps ? old->range.end : old->range.start);
        replace_range(recorder, process, part.range, &part);
        address = part.range.end;
    }
}

void take_mapping(struct recorder *recorder, const struct mapping_record *record)
{
    struct thread *thread = thread_find(recorder, record->head.tid);

    if (!thread)
        return;
    struct process *process = thread->process;
    if (record->head.detail == CALL_RESCAN && record->gap_start <= process->known_up_to) {
        process->known_up_to = record->gap_start ? MAX(record->end, process->known_up_to) : record->end;
        process->code_version = ++recorder->last_code_version;
    }
    replace_range(recorder, process, (struct range){record->gap_start, record->start}, NULL);
    if (record->start == record->end)
        return;

    struct piece piece = piece_from_record(recorder, thread, record);
    if (record->head.detail == CALL_MMAP || record->head.detail == CALL_MREMAP) {
        piece.flags &= ~GROWING_FLAGS;
        replace_range(recorder, process, piece.range, &piece);
    } else {
        update_pieces(recorder, process, &piece);
    }
    if (piece.flags & MAPPING_HEAP && record->head.detail == CALL_RESCAN)
        process->heap_end = record->end;
    if (piece.flags & MAPPING_EXEC)
        note_allocator(recorder, process, record);
}
