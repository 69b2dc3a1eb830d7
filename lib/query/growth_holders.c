/*
 * Judges one process by the trends of its holders. A holder is a caller, with all of its stacks. Each has a
 * trend of its own, so one that churns does not hide another that leaks.
 */
#include "growth_private.h"

#include "base/clock.h"
#include "query/frames.h"
#include "query/trend.h"

#include <errno.h>
#include <math.h>

#define MOST_HOLDERS 64 /* the largest; the rest are added up */
#define LEAST_RISE_BYTES (1 << 20)
#define LEAST_RISE_SHARE 0.002 /* of the process */
#define LEAST_PERSISTENCE 0.5
#define LEAST_LATER_PERSISTENCE 0.75
#define LEAST_SITE_SHARE 0.1

/* The rows of `points`. Those of the holders follow. */
enum {
    SERIES_TOTAL,
    SERIES_REST,
    SERIES_FIRST_HOLDER
};

struct caller_of_stack {
    uint32_t stack, frame;
    /* end of key */
    text_id function, source;
};

struct holder {
    text_id function, source;
    /* end of key */
    struct fault_row site;
    uint64_t site_bytes;
};

static struct trend_point *points_of(const struct search *search, struct census_series series, size_t row)
{
    return (struct trend_point *)search->points.data + row * series.count;
}

static int holder_key(struct search *search, const struct holding_row *holding, struct holder *key)
{
    uint32_t id = 0;
    int r = table_intern(search->callers, &(struct caller_of_stack){holding->stack, .frame = holding->frame},
                         &id);

    if (r < 0)
        return r;
    struct caller_of_stack *known = table_row(search->callers, id);
    if (r > 0) {
        struct shown_frame caller = frame_caller(search->profile, holding->stack, holding->frame);

        caller = caller.function ? caller : frame_innermost(search->profile, holding->frame);
        known->function = caller.function;
        known->source = caller.source;
    }
    *key = (struct holder){known->function, .source = known->source};
    return 0;
}

/* Sets `*row` to the holding's series. */
static int find_series(struct search *search, const struct holding_row *holding, bool is_last, size_t *row)
{
    struct holder key;
    int r = holder_key(search, holding, &key);
    uint32_t id = r < 0 ? 0 : table_find(search->holders, &key);

    if (r == 0 && !id && key.function && table_count(search->holders) < MOST_HOLDERS)
        r = MIN(table_intern(search->holders, &key, &id), 0);

    struct holder *holder = table_row(search->holders, id);
    if (id && is_last && holding->resident_bytes > holder->site_bytes) {
        holder->site = holding_as_fault(holding);
        holder->site_bytes = holding->resident_bytes;
    }
    *row = id ? SERIES_FIRST_HOLDER + id - 1 : SERIES_REST;
    return r;
}

static int add_census(struct search *search, struct census_series series, size_t i)
{
    const struct census_row *census = profile_census(search->profile, series.ids[i]);
    double unattributed = fmax((double)census_total(census) - (double)census->tracked_bytes, 0);
    bool has_all = true;

    for (size_t row = 0; row < SERIES_FIRST_HOLDER + MOST_HOLDERS; row++)
        points_of(search, series, row)[i] = (struct trend_point){census->time_ns, 0};
    HOLDINGS_FOREACH (&search->index, series.ids[i], holding) {
        size_t row = 0;

        if (!census_selection_keeps(&search->selection, holding)) {
            has_all = false;
            continue;
        }
        int r = holding->resident_bytes ? find_series(search, holding, i + 1 == series.count, &row) : 0;
        if (r < 0)
            return r;
        points_of(search, series, row ?: SERIES_REST)[i].value += (double)holding->resident_bytes;
        points_of(search, series, SERIES_TOTAL)[i].value += (double)holding->resident_bytes;
    }
    /* Under a filter on code, nothing says that the rest would pass. */
    if (has_all && !query_filters_by_sample(search->query))
        for (size_t row = SERIES_TOTAL; row <= SERIES_REST; row++)
            points_of(search, series, row)[i].value += unattributed;
    return 0;
}

int holders_load(struct search *search, struct census_series series)
{
    int r = search->callers
                ? 0
                : table_new(sizeof(struct caller_of_stack), offsetof(struct caller_of_stack, function),
                            UINT32_MAX, &search->callers);

    table_free(TAKE(search->holders));
    buffer_clear(&search->points);
    r = r ?: table_new(sizeof(struct holder), offsetof(struct holder, site), UINT32_MAX, &search->holders);
    r = r
            ?: buffer_reserve(&search->points, (SERIES_FIRST_HOLDER + MOST_HOLDERS) * series.count *
                                                   sizeof(struct trend_point));
    /* Latest first, and a census lists its largest holdings first: so those get the places. */
    for (size_t i = series.count; r == 0 && i-- > 0;)
        r = add_census(search, series, i);
    return r;
}

static bool keeps_rising(const struct trend_point *points, size_t count, struct span span,
                         enum stretch stretch, struct trend *trend)
{
    *trend = trend_of(points, count, span.first_ns);
    /* A collected heap climbs and falls again. Its climb is no growth until it passes the earlier ones. */
    if (trend->per_second <= 0 || !trend->is_steady || trend->highest <= trend->highest_before)
        return false;
    if (trend->persistence < (stretch == STRETCH_WHOLE ? LEAST_PERSISTENCE : LEAST_LATER_PERSISTENCE))
        return false;
    /* A short enough end of any curve looks straight. A leak that began late is steeper than what came
     * before. */
    return stretch != STRETCH_END ||
           trend->per_second >=
               trend_of(points, count, span.first_ns - (span.last_ns - span.first_ns)).per_second;
}

bool holders_judge(const struct search *search, struct census_series series, enum stretch stretch,
                   struct growth *growth)
{
    struct trend total, trend;
    bool total_is_rising =
        keeps_rising(points_of(search, series, SERIES_TOTAL), series.count, growth->span, stretch, &total);
    double rising = 0, net = 0, fastest = 0;
    size_t site_row = 0;

    for (size_t row = SERIES_REST; row < SERIES_FIRST_HOLDER + table_count(search->holders); row++) {
        bool is_rising =
            keeps_rising(points_of(search, series, row), series.count, growth->span, stretch, &trend);

        rising += is_rising ? trend.per_second : 0;
        /* Pages that only pass from one holder to another, as by copy-on-write, add nothing. */
        net += is_rising || (trend.is_steady && trend.per_second < 0) ? trend.per_second : 0;
        if (row != SERIES_REST && trend.per_second > fastest && (is_rising || total_is_rising)) {
            fastest = trend.per_second;
            site_row = row;
        }
    }

    double rate = total_is_rising ? total.per_second : net >= rising / 2 ? net : 0;
    double seconds = ((double)growth->span.last_ns - (double)growth->span.first_ns) / SECOND;
    rate = fmin(rate, total.highest / seconds); /* Callers that rise in turn overstate it. */
    if (rate * seconds < fmax(LEAST_RISE_BYTES, LEAST_RISE_SHARE * (double)growth->resident_bytes))
        return false;
    growth->bytes_per_second = rate;
    if (fastest >= LEAST_SITE_SHARE * rate) {
        growth->site =
            ((struct holder *)table_row(search->holders, site_row - SERIES_FIRST_HOLDER + 1))->site;
        growth->site_bytes =
            (uint64_t)fmin(points_of(search, series, site_row)[series.count - 1].value, 0x1p62);
        growth->site_bytes_per_second = fmin(fastest, rate);
    }
    return true;
}

void holders_release(struct search *search)
{
    table_free(search->callers);
    table_free(search->holders);
    buffer_release(&search->points);
}
