#include "prefetch/plan.h"

#include <errno.h>

/* One huge folio costs less to load and to map than so many single pages. */
#define LEAST_BYTES_FOR_HUGE (HUGE_FOLIO_BYTES / 4 * 3)

/* A row of the profile, with its file. Different users' objects for one file are one file here. */
struct need {
    struct object_row file;
    struct file_page_row pages;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_files(const struct object_row *a, const struct object_row *b)
{
    return compare_numbers(a->path, b->path) ?: compare_numbers(a->modified_ns, b->modified_ns) ?: compare_numbers(a->size, b->size);
}

static int compare_needs(const void *left, const void *right)
{
    const struct need *a = left, *b = right;

    return compare_files(&a->file, &b->file) ?: compare_numbers(a->pages.offset, b->pages.offset);
}

static int compare_by_first_need(const void *left, const void *right)
{
    const struct planned_file *a = left, *b = right;

    return (a->first_needed_ns > b->first_needed_ns) - (a->first_needed_ns < b->first_needed_ns)
               ?: strcmp(a->path, b->path);
}

/* Sorts the needs, and joins those for the same part of a file. Returns how many are left. */
static size_t join_needs(struct need *needs, size_t count)
{
    size_t kept = 0;

    qsort(needs, count, sizeof(*needs), compare_needs);
    for (size_t i = 0; i < count; i++) {
        if (!kept || compare_needs(&needs[kept - 1], &needs[i]) != 0)
            needs[kept++] = needs[i];
        needs[kept - 1].pages.blocks |= needs[i].pages.blocks;
        needs[kept - 1].pages.span = span_union(needs[kept - 1].pages.span, needs[i].pages.span);
    }
    return kept;
}

static void add_block(struct planned_file *file, uint64_t offset)
{
    struct extent *next = &file->extents[file->extent_count];

    if (offset >= file->size)
        return;
    uint64_t size = MIN(FILE_BLOCK_SIZE, file->size - offset);
    if (file->extent_count && !next[-1].is_huge && next[-1].offset + next[-1].size == offset)
        next[-1].size += size;
    else
        file->extents[file->extent_count++] = (struct extent){offset, size, false};
}

/* Takes the needs in one huge folio's worth of a file, and returns the next. */
static const struct need *add_needs(struct planned_file *file, const struct need *first,
                                    const struct need *end)
{
    uint64_t start = first->pages.offset - first->pages.offset % HUGE_FOLIO_BYTES, bytes = 0;
    const struct need *next = first;

    for (; next < end && compare_files(&first->file, &next->file) == 0 &&
           next->pages.offset - start < HUGE_FOLIO_BYTES;
         next++) {
        bytes += __builtin_popcountll(next->pages.blocks) * FILE_BLOCK_SIZE;
        file->first_needed_ns = MIN(file->first_needed_ns, next->pages.span.first_ns);
    }
    if (bytes >= LEAST_BYTES_FOR_HUGE && start + HUGE_FOLIO_BYTES <= file->size) {
        file->extents[file->extent_count++] = (struct extent){start, HUGE_FOLIO_BYTES, true};
        return next;
    }
    for (const struct need *need = first; need < next; need++)
        for (unsigned block = 0; block < FILE_BLOCKS_A_ROW; block++)
            if (need->pages.blocks >> block & 1)
                add_block(file, need->pages.offset + block * FILE_BLOCK_SIZE);
    return next;
}

static int add_files(struct plan *plan, const struct profile *profile, const struct need *needs, size_t count)
{
    size_t most_extents = 0;

    for (size_t i = 0; i < count; i++)
        most_extents += __builtin_popcountll(needs[i].pages.blocks & ~(needs[i].pages.blocks << 1));
    plan->files = calloc(count + 1, sizeof(*plan->files));
    plan->extents = calloc(most_extents + 1, sizeof(*plan->extents));
    if (!plan->files || !plan->extents)
        return -ENOMEM;

    struct planned_file *file = NULL;
    for (const struct need *need = needs; need < needs + count;) {
        if (!file || compare_files(&need[-1].file, &need->file) != 0) {
            struct extent *extents = file ? file->extents + file->extent_count : plan->extents;

            file = &plan->files[plan->file_count++];
            *file = (struct planned_file){profile_text(profile, need->file.path), need->file.size,
                                          need->file.modified_ns, INT64_MAX, .extents = extents};
        }
        need = add_needs(file, need, needs + count);
    }
    qsort(plan->files, plan->file_count, sizeof(*plan->files), compare_by_first_need);
    return 0;
}

int plan_make(struct plan *plan, const struct profile *profile, struct filter *filter)
{
    AUTO_FREE struct need *needs = calloc(profile_count(profile, TABLE_FILE_PAGES) + 1, sizeof(*needs));
    size_t count = 0;

    if (!needs)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_FILE_PAGES, id) {
        const struct file_page_row *pages = profile_file_page(profile, id);
        const struct object_row *file = profile_object(profile, pages->object);

        if (!filter_file_page(filter, pages))
            continue;
        /* A snapshot may hold any number. */
        if (file->path && file->size <= INT64_MAX && pages->offset <= INT64_MAX &&
            pages->offset % (FILE_BLOCKS_A_ROW * FILE_BLOCK_SIZE) == 0)
            needs[count++] = (struct need){*file, *pages};
        else
            plan->has_gaps = true;
    }
    return add_files(plan, profile, needs, join_needs(needs, count));
}

void plan_release(struct plan *plan)
{
    free(plan->files);
    free(plan->extents);
}
