/* Lists the memory that KVM mapped for its guests, in the order of their first touches. */
#include "base/table.h"
#include "query/filter.h"
#include "query/profile_fields.h"
#include "query/report.h"
#include "views/memory.h"

#include <errno.h>

#define SMALL_PAGE_SHIFT 12
#define LARGEST_PAGE_SHIFT 30

static const enum field_id columns[] = {FIELD_PID,  FIELD_COMM, FIELD_ADDRESS,
                                        FIELD_SIZE, FIELD_TIME, FIELD_NONE};

/* A page, whichever of the guest's vCPUs touched it. */
struct page {
    uint64_t address;
    uint32_t process;
    uint32_t size_shift;
    /* end of key */
    int64_t first_ns;
};

struct caveats {
    bool has_gaps;
    bool has_huge_pages;
};

static int collect(struct table *pages, const struct profile *profile, struct filter *filter,
                   struct caveats *caveats)
{
    PROFILE_FOREACH (profile, TABLE_GUEST_PAGES, id) {
        const struct guest_page_row *row = profile_guest_page(profile, id);
        const struct page key = {row->address, profile_thread(profile, row->thread)->process, row->size_shift,
                                 0};
        uint32_t known = table_count(pages);

        if (!filter_event(filter, row->thread, row->span))
            continue;
        if (row->size_shift < SMALL_PAGE_SHIFT || row->size_shift > LARGEST_PAGE_SHIFT) {
            caveats->has_gaps = true;
            continue;
        }
        struct page *page = table_upsert(pages, &key);
        if (!page)
            return -ENOMEM;
        page->first_ns =
            table_count(pages) > known ? row->span.first_ns : MIN(page->first_ns, row->span.first_ns);
        caveats->has_huge_pages |= row->size_shift > SMALL_PAGE_SHIFT;
    }
    return 0;
}

static int compare_pages(const void *left, const void *right)
{
    const struct page *a = *(const struct page *const *)left, *b = *(const struct page *const *)right;

    return (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns) ?: (a > b) - (a < b);
}

static struct row *page_row(const struct profile *profile, const struct page *page)
{
    struct row *row = row_new();

    row_set_process(row, profile, page->process);
    row_set_address(row, FIELD_ADDRESS, page->address);
    row_set_count(row, FIELD_SIZE, UINT64_C(1) << page->size_shift);
    row_set_time(row, FIELD_TIME, page->first_ns);
    return row;
}

static void add_notes(struct answer *answer, size_t count, struct caveats caveats)
{
    if (!count && !caveats.has_gaps)
        answer_add_note(
            answer, "no guest was seen to touch new memory; `faultctl status` says whether kvm is traced");
    if (caveats.has_huge_pages)
        answer_add_note(answer,
                        "KVM mapped some huge pages, within which later touches cannot be seen; to get "
                        "4 KiB throughout, record with the guest's memory in small pages");
    if (caveats.has_gaps)
        answer_add_note(answer,
                        "some pages are missing: record again with `faultctl run` and a higher --max-memory");
}

int guest_pages_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(table_free) struct table *pages = NULL;
    struct caveats caveats = {0};

    if (!sources_with(profile, SOURCE_GUEST_PAGES))
        return -ENODATA;

    int r = report_summarize(profile, query, columns, &answer) ?: filter_new(profile, query, &filter);
    r = r ?: table_new(sizeof(struct page), offsetof(struct page, first_ns), UINT32_MAX, &pages);
    r = r ?: collect(pages, profile, filter, &caveats);
    if (r < 0)
        return r;

    size_t count = table_count(pages), shown = answer_limit(answer, query_limit(query), count);
    AUTO_FREE const struct page **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        sorted[i] = table_row(pages, i + 1);
    qsort(sorted, count, sizeof(*sorted), compare_pages);
    for (size_t i = 0; r >= 0 && i < shown; i++)
        r = answer_add_row(answer, page_row(profile, sorted[i]));
    add_notes(answer, count, caveats);
    return r < 0 ? r : answer_finish(&answer, out);
}
