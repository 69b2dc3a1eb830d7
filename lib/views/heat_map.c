/* Sums a mapping's faulted pages by address and time. */
#include "spread.h"

#include "query/filter.h"
#include "views/measure.h"

#include <errno.h>

#define SMALLEST_BAND 4096
#define BUSIEST_MAPS 24
#define MOST_PAGE_FAULTS_A_FAULT 1.05 /* a page's repeats are placed in time only roughly */

/* One mapping's faults that pass the query, and the pages that faulted meanwhile. */
struct extent {
    uint32_t mapping;
    uint32_t slot; /* its heat map, counted from 1 */
    uint64_t count;
    struct span span;
    uint64_t low, high;
    double page_faults;
};

struct survey {
    const struct profile *profile;
    struct filter *filter;
    struct time_axis axis;
    struct extent *extents; /* by mapping */
    double *activity;       /* faults, by heat map and step */
};

static bool is_charted(const struct survey *survey, const struct fault_row *fault)
{
    return fault->mapping && fault->count && filter_fault(survey->filter, fault);
}

static bool holds(struct span span, int64_t ns)
{
    return ns >= span.first_ns && ns <= span.last_ns;
}

static double length_of(struct span span)
{
    return (double)span.last_ns - (double)span.first_ns;
}

/* How many of the page's faults fell within its mapping's charted ones, and `*part`, when. */
static double clip_page(const struct survey *survey, const struct page_row *page, struct span *part)
{
    const struct extent *extent = &survey->extents[page->mapping];
    bool has_first = holds(extent->span, page->span.first_ns),
         has_last = holds(extent->span, page->span.last_ns);

    *part = (struct span){MAX(page->span.first_ns, extent->span.first_ns),
                          MIN(page->span.last_ns, extent->span.last_ns)};
    if (!extent->count || part->first_ns > part->last_ns || !filter_thread(survey->filter, page->thread))
        return 0;
    if (has_first && has_last)
        return (double)page->count;
    if (page->count > 2)
        return has_first + has_last +
               (double)(page->count - 2) * length_of(*part) / MAX(length_of(page->span), 1);
    part->first_ns = part->last_ns = has_first ? page->span.first_ns : page->span.last_ns;
    return has_first || has_last;
}

static void measure_extents(struct survey *survey)
{
    PROFILE_FOREACH (survey->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(survey->profile, id);
        struct extent *extent = &survey->extents[fault->mapping];

        if (!is_charted(survey, fault))
            continue;
        extent->span = extent->mapping ? span_union(extent->span, fault->span) : fault->span;
        extent->mapping = fault->mapping;
        extent->count += fault->count;
    }
    PROFILE_FOREACH (survey->profile, TABLE_PAGES, id) {
        const struct page_row *page = profile_page(survey->profile, id);
        struct extent *extent = &survey->extents[page->mapping];
        double faults = clip_page(survey, page, &(struct span){0});

        if (faults <= 0)
            continue;
        extent->low = extent->page_faults > 0 ? MIN(extent->low, page->address) : page->address;
        extent->high = MAX(extent->high, page->address);
        extent->page_faults += faults;
    }
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = *(const struct extent *const *)left, *b = *(const struct extent *const *)right;

    return compare_descending(a->count, b->count) ?: compare_descending(b->mapping, a->mapping);
}

/*
 * Pages that took more faults than pass are shared with other code or causes. The input may have been
 * filtered already, so this cannot go by the query. Only a window alone is known to leave such a surplus.
 */
static bool is_shared_with_others(const struct query *query, const struct extent *extent)
{
    const enum query_option *details = QUERY_OPTIONS(QUERY_KIND, QUERY_MODE, QUERY_CAUSE, QUERY_MAJOR,
                                                     QUERY_FUNCTION, QUERY_OBJECT, QUERY_UNDER);
    bool has_window = query_has(query, QUERY_SINCE) || query_has(query, QUERY_UNTIL);

    return extent->page_faults > MOST_PAGE_FAULTS_A_FAULT * (double)extent->count &&
           (!has_window || query_first_of(query, details) != QUERY_OPTION_COUNT);
}

static int start_map(const struct survey *survey, const struct query *query, struct extent *extent,
                     struct heat_maps *out)
{
    struct heat_map *map = &out->maps[out->count++];
    uint64_t band_bytes = ((extent->high - extent->low) / HEAT_MAP_BANDS / SMALLEST_BAND + 1) * SMALLEST_BAND;

    *map = (struct heat_map){extent->mapping, extent->low, band_bytes, NULL};
    if (is_shared_with_others(query, extent))
        return 0;
    map->faults = calloc((size_t)survey->axis.steps * HEAT_MAP_BANDS, sizeof(*map->faults));
    extent->slot = out->count;
    return map->faults ? 0 : -ENOMEM;
}

static int choose_maps(const struct survey *survey, const struct query *query, struct heat_maps *out)
{
    const struct profile *profile = survey->profile;
    AUTO_FREE struct extent **sorted = calloc(profile_count(profile, TABLE_MAPPINGS) + 1, sizeof(*sorted));
    AUTO_FREE bool *has_map = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(*has_map));
    size_t count = 0;
    int r = 0;

    if (!sorted || !has_map)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_MAPPINGS, id)
        if (survey->extents[id].page_faults > 0)
            sorted[count++] = &survey->extents[id];
    qsort(sorted, count, sizeof(*sorted), compare_extents);
    for (size_t i = 0; r == 0 && i < count && out->count < HEAT_MAPS_MAX; i++) {
        uint32_t process = profile_mapping(profile, sorted[i]->mapping)->process;

        if (i < BUSIEST_MAPS || !has_map[process])
            r = start_map(survey, query, sorted[i], out);
        has_map[process] = true;
    }
    return r;
}

/* Pages keep only their first and last time, but faults by mapping are kept for each second. */
static void add_activity(const struct survey *survey)
{
    const struct time_axis *axis = &survey->axis;

    PROFILE_FOREACH (survey->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(survey->profile, id);
        size_t slot = survey->extents[fault->mapping].slot;

        if (!slot || !is_charted(survey, fault))
            continue;
        for (uint32_t step = axis_step(axis, fault->span.first_ns);
             step <= axis_step(axis, fault->span.last_ns); step++)
            survey->activity[(slot - 1) * axis->steps + step] +=
                step_share(axis, fault->span, fault->count, step) * (double)fault->count;
    }
}

static void spread_page(const struct survey *survey, const struct page_row *page, struct heat_maps *out)
{
    const struct time_axis *axis = &survey->axis;
    size_t slot = survey->extents[page->mapping].slot;
    struct span span = {0};
    double faults = slot ? clip_page(survey, page, &span) : 0, total = 0;

    if (faults <= 0)
        return;

    const struct heat_map *map = &out->maps[slot - 1];
    const double *activity = survey->activity + (slot - 1) * axis->steps;
    double *band = map->faults + (page->address - map->low) / map->band_bytes;
    uint32_t first = axis_step(axis, span.first_ns), last = axis_step(axis, span.last_ns);

    for (uint32_t step = first; step <= last; step++)
        total += activity[step];
    for (uint32_t step = first; step <= last; step++) {
        double share =
            total > 0 && page->count > 2 ? activity[step] / total : step_share(axis, span, page->count, step);

        band[(size_t)step * HEAT_MAP_BANDS] += share * faults;
    }
}

int heat_maps_fill(struct profile *profile, const struct query *query, struct time_axis axis,
                   struct heat_maps *out)
{
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO_FREE struct extent *extents = calloc(profile_count(profile, TABLE_MAPPINGS) + 1, sizeof(*extents));
    AUTO_FREE double *activity = calloc((size_t)HEAT_MAPS_MAX * axis.steps + 1, sizeof(*activity));
    int r = extents && activity ? filter_new(profile, query, &filter) : -ENOMEM;
    struct survey survey = {profile, filter, axis, extents, activity};

    if (r < 0 || !axis.steps)
        return r;
    out->unlisted = filter_lost(filter, LOSS_PAGES);
    measure_extents(&survey);
    r = choose_maps(&survey, query, out);
    if (r < 0)
        return r;
    add_activity(&survey);
    PROFILE_FOREACH (profile, TABLE_PAGES, id)
        spread_page(&survey, profile_page(profile, id), out);
    return 0;
}

void heat_maps_release(struct heat_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        free(maps->maps[i].faults);
    *maps = (struct heat_maps){0};
}
