/* Sums a mapping's faulted pages by address and time. */
#include "mappings.h"
#include "spread.h"
#include "views/measure.h"

#include <errno.h>

#define SMALLEST_BAND 4096

struct extent {
    uint32_t mapping;
    uint64_t low, high, count;
};

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;

    return compare_descending(a->count, b->count) ?: compare_descending(b->mapping, a->mapping);
}

/* Pages keep only their first and last time, but faults by mapping are kept for each second. */
static void add_activity(const struct profile *profile, const struct time_axis *axis, uint32_t mapping,
                         double *activity)
{
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (fault->mapping != mapping)
            continue;
        for (uint32_t step = axis_step(axis, fault->span.first_ns);
             step <= axis_step(axis, fault->span.last_ns); step++)
            activity[step] += step_share(axis, fault->span, fault->count, step) * (double)fault->count;
    }
}

static void spread_page(const struct time_axis *axis, const double *activity, const struct page_row *page,
                        double *band)
{
    uint32_t first = axis_step(axis, page->span.first_ns), last = axis_step(axis, page->span.last_ns);
    double total = 0;

    for (uint32_t step = first; step <= last; step++)
        total += activity[step];
    for (uint32_t step = first; step <= last; step++) {
        double share = total > 0 && page->count > 2 ? activity[step] / total
                                                    : step_share(axis, page->span, page->count, step);

        band[(size_t)step * HEAT_MAP_BANDS] += share * (double)page->count;
    }
}

static int fill_heat_map(const struct profile *profile, struct filter *filter, const struct time_axis *axis,
                         const struct extent *extent, struct heat_map *out)
{
    const struct mapping_row *mapping = profile_mapping(profile, extent->mapping);
    uint64_t band_bytes = ((extent->high - extent->low) / HEAT_MAP_BANDS / SMALLEST_BAND + 1) * SMALLEST_BAND;
    AUTO_FREE double *cells = calloc((size_t)axis->steps * HEAT_MAP_BANDS, sizeof(*cells));
    AUTO_FREE double *activity = calloc(axis->steps, sizeof(*activity));

    if (!cells || !activity)
        return -ENOMEM;
    add_activity(profile, axis, extent->mapping, activity);
    PROFILE_FOREACH (profile, TABLE_PAGES, id) {
        const struct page_row *page = profile_page(profile, id);

        if (page->mapping == extent->mapping && filter_page(filter, page))
            spread_page(axis, activity, page, cells + (page->address - extent->low) / band_bytes);
    }

    *out = (struct heat_map){row_new(), TAKE(cells)};
    row_set_process(out->about, profile, mapping->process);
    row_set_name(out->about, FIELD_MAPPING, profile, mapping->name);
    row_set_range(out->about, mapping);
    row_set_count(out->about, FIELD_COUNT, extent->count);
    row_set_address(out->about, FIELD_LOW, extent->low);
    row_set_count(out->about, FIELD_BAND_BYTES, band_bytes);
    row_set_count(out->about, FIELD_UNLISTED, filter_lost(filter, LOSS_PAGES));
    return row_error(out->about);
}

int heat_maps_fill(struct profile *profile, const struct query *query, struct time_axis axis,
                   struct heat_maps *out)
{
    size_t count = profile_count(profile, TABLE_MAPPINGS) + 1;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE struct extent *extents = calloc(count, sizeof(*extents));
    int r = extents ? filter_new(profile, query, &filter) : -ENOMEM;

    if (r < 0)
        return r;
    PROFILE_FOREACH (profile, TABLE_PAGES, id) {
        const struct page_row *page = profile_page(profile, id);
        struct extent *extent = &extents[page->mapping];

        if (page->mapping && filter_page(filter, page))
            *extent = (struct extent){page->mapping,
                                      extent->mapping ? MIN(extent->low, page->address) : page->address,
                                      MAX(extent->high, page->address), extent->count + page->count};
    }
    qsort(extents, count, sizeof(*extents), compare_extents);
    for (size_t i = 0; r >= 0 && axis.steps && i < MIN(count, HEAT_MAPS_MAX) && extents[i].count; i++)
        r = fill_heat_map(profile, filter, &axis, &extents[i], &out->maps[out->count++]);
    return r;
}

void heat_maps_release(struct heat_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++) {
        row_unref(maps->maps[i].about);
        free(maps->maps[i].faults);
    }
    *maps = (struct heat_maps){0};
}
