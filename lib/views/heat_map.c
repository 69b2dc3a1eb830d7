/* Sums a mapping's faulted pages by address and time. */
#include "mappings.h"
#include "spread.h"
#include "views/measure.h"

#include <errno.h>
#include <math.h>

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

static json_t *cells_json(const double *cells, uint32_t steps)
{
    json_t *list = json_array();

    for (int i = 0; i < (int)steps * HEAT_MAP_BANDS; i++)
        if (cells[i] > 0)
            json_array_append_new(
                list, json_pack("[iif]", i / HEAT_MAP_BANDS, i % HEAT_MAP_BANDS, ceil(cells[i] * 100) / 100));
    return list;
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

static json_t *heat_map_json(const struct profile *profile, struct filter *filter,
                             const struct time_axis *axis, const struct extent *extent)
{
    const struct mapping_row *mapping = profile_mapping(profile, extent->mapping);
    uint64_t band_bytes = ((extent->high - extent->low) / HEAT_MAP_BANDS / SMALLEST_BAND + 1) * SMALLEST_BAND;
    AUTO_FREE double *cells = calloc((size_t)axis->steps * HEAT_MAP_BANDS, sizeof(*cells));
    AUTO_FREE double *activity = calloc(axis->steps, sizeof(*activity));

    if (!cells || !activity)
        return NULL;
    add_activity(profile, axis, extent->mapping, activity);
    PROFILE_FOREACH (profile, TABLE_PAGES, id) {
        const struct page_row *page = profile_page(profile, id);

        if (page->mapping == extent->mapping && filter_page(filter, page))
            spread_page(axis, activity, page, cells + (page->address - extent->low) / band_bytes);
    }

    json_t *map = json_pack("{so so so so so}", "mapping", json_profile_text(profile, mapping->name), "count",
                            json_count(extent->count), "low", json_hex(extent->low), "band_bytes",
                            json_count(band_bytes), "cells", cells_json(cells, axis->steps));
    json_set_process(map, profile, mapping->process);
    json_set_range(map, mapping);
    json_object_set_new(map, "unlisted", json_count(filter_lost(filter, LOSS_PAGES)));
    return map;
}

int heat_maps_to_json(struct profile *profile, const struct query *query, struct time_axis axis, size_t most,
                      json_t **out)
{
    size_t count = profile_count(profile, TABLE_MAPPINGS) + 1;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(json_decref) json_t *maps = json_array();
    AUTO_FREE struct extent *extents = calloc(count, sizeof(*extents));
    int r = extents && maps ? filter_new(profile, query, &filter) : -ENOMEM;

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
    for (size_t i = 0; axis.steps && i < MIN(count, most) && extents[i].count; i++)
        if (json_array_append_new(maps, heat_map_json(profile, filter, &axis, &extents[i])) < 0)
            return -ENOMEM;
    *out = TAKE(maps);
    return 0;
}
