/* Lists faulted pages in the order of their first faults. */
#include "mappings.h"
#include "query/report.h"
#include "views/measure.h"
#include "views/memory.h"

#include <errno.h>
#include <inttypes.h>

#define FAULT_AROUND_BYTES (UINT64_C(64) << 10)

static const enum field_id columns[] = {FIELD_PID,           FIELD_COMM,         FIELD_MAPPING, FIELD_ADDRESS,
                                        FIELD_OFFSET,        FIELD_SECTION,      FIELD_TIME,    FIELD_COUNT,
                                        FIELD_WINDOW_OFFSET, FIELD_WINDOW_BYTES, FIELD_NONE};

static int compare_pages(const void *left, const void *right, void *by_count)
{
    const struct page_row *a = *(const struct page_row *const *)left,
                          *b = *(const struct page_row *const *)right;

    if (*(bool *)by_count && a->count != b->count)
        return compare_descending(a->count, b->count);
    if (a->span.first_ns != b->span.first_ns)
        return a->span.first_ns < b->span.first_ns ? -1 : 1;
    return (a > b) - (a < b);
}

static int compare_sections(const void *left, const void *right)
{
    const struct section_row *a = left, *b = right;

    return compare_descending(b->object, a->object) ?: compare_descending(b->offset, a->offset);
}

struct layout {
    struct section_row *sections; /* by object, then offset */
    size_t section_count;
    uint64_t page_size;
    bool has_clock;
};

static void layout_release(struct layout *layout)
{
    free(layout->sections);
}

static int layout_init(struct layout *layout, const struct profile *profile)
{
    layout->page_size = 4096;
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        layout->page_size = profile_source(profile, id)->page_size ?: layout->page_size;
        layout->has_clock |= profile_source(profile, id)->clock != SOURCE_CLOCK_NONE;
    }
    layout->section_count = profile_count(profile, TABLE_SECTIONS);
    layout->sections = calloc(layout->section_count + 1, sizeof(*layout->sections));
    if (!layout->sections)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_SECTIONS, id)
        layout->sections[id - 1] = *profile_section(profile, id);
    qsort(layout->sections, layout->section_count, sizeof(*layout->sections), compare_sections);
    return 0;
}

/* The section that fills most of the page. */
static text_id section_of(const struct layout *layout, uint32_t object, uint64_t offset)
{
    size_t low = 0, high = layout->section_count;
    uint64_t most = 0, page_end = offset + layout->page_size;
    text_id name = 0;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (layout->sections[middle].object < object)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < layout->section_count && layout->sections[low].object == object; low++) {
        const struct section_row *section = &layout->sections[low];
        uint64_t start = MAX(section->offset, offset), end = MIN(section->offset + section->size, page_end);

        if (end > start && end - start > most) {
            most = end - start;
            name = section->name;
        }
    }
    return name;
}

/* As the kernel's do_fault_around(): aligned by address, moved up to the mapping's start, within one page
 * table. */
static void set_window(struct row *row, const struct layout *layout, const struct mapping_row *mapping,
                       uint64_t address)
{
    uint64_t size = MAX(FAULT_AROUND_BYTES, layout->page_size);
    uint64_t table_reach = MAX(layout->page_size / sizeof(uint64_t), 1) * layout->page_size;
    uint64_t start = MAX(address - address % size, mapping->start);
    uint64_t end = MIN(MIN(start + size, mapping->end), address - address % table_reach + table_reach);
    bool known = mapping->object && start < end;

    row_set_count_if(row, FIELD_WINDOW_OFFSET, known, start - mapping->file_origin);
    row_set_count_if(row, FIELD_WINDOW_BYTES, known, end - start);
}

static struct row *describe_page(const struct profile *profile, const struct layout *layout,
                                 const struct page_row *page)
{
    const struct mapping_row *mapping = profile_mapping(profile, page->mapping);
    text_id section =
        mapping->object ? section_of(layout, mapping->object, page->address - mapping->file_origin) : 0;
    struct row *row = row_new();

    row_set_process(row, profile, profile_thread(profile, page->thread)->process ?: mapping->process);
    row_set_name(row, FIELD_MAPPING, profile, mapping->name);
    row_set_address(row, FIELD_ADDRESS, page->address);
    row_set_file_offset(row, mapping, page->address);
    row_set_name(row, FIELD_SECTION, profile, section);
    row_set_time_if(row, FIELD_TIME, layout->has_clock, page->span.first_ns);
    row_set_count(row, FIELD_COUNT, page->count);
    set_window(row, layout, mapping, page->address);
    return row;
}

static void add_notes(struct answer *answer, struct filter *filter, bool any_file)
{
    uint64_t unlisted = filter_lost(filter, LOSS_PAGES);

    if (any_file)
        answer_add_note(answer,
                        "a read fault on a file also maps the cached pages in a window of up to 64 KiB "
                        "around it, which then never fault: prefetch the windows, not just these pages");
    if (unlisted)
        answer_add_note(answer, "%" PRIu64 " faults are under no page, at faultd's --max-memory", unlisted);
    if (filter_overran_window(filter))
        answer_add_note(answer,
                        "a page's time and count cover all of its faults, also those outside the times "
                        "asked for");
}

int pages_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    __attribute__((cleanup(layout_release))) struct layout layout = {0};
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE const struct page_row **pages = calloc(profile_count(profile, TABLE_PAGES) + 1, sizeof(*pages));
    size_t count = 0;
    bool any_file = false;

    if (never_recorded(profile, TABLE_PAGES))
        return -ENODATA;

    int r = pages ? report_summarize(profile, query, columns, &answer) : -ENOMEM;
    r = r ?: filter_new(profile, query, &filter) ?: layout_init(&layout, profile);
    if (r < 0)
        return r;
    PROFILE_FOREACH (profile, TABLE_PAGES, id)
        if (filter_page(filter, profile_page(profile, id)))
            pages[count++] = profile_page(profile, id);
    qsort_r(pages, count, sizeof(*pages), compare_pages,
            &(bool){query_has(query, QUERY_SORT) && query_sort(query) == SORT_COUNT});
    count = answer_limit(answer, query_limit(query), count);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        any_file |= profile_mapping(profile, pages[i]->mapping)->object != 0;
        r = answer_add_row(answer, describe_page(profile, &layout, pages[i]));
    }
    add_notes(answer, filter, any_file);
    return r < 0 ? r : answer_finish(&answer, out);
}
