/* Chooses the times over which each process is judged, and works out how long it has left. */
#include "growth_private.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/frames.h"
#include "query/profile_fields.h"

#include <errno.h>

/* A rise must last for this share of the time recorded, within these bounds. */
#define LEAST_RISE_SHARE 0.4
#define SHORTEST_RISE_NS (2.0 * SECOND)
#define SHORTEST_FATAL_RISE_NS ((double)SECOND) /* one that ended in an OOM kill */
#define SURE_RISE_NS ((double)MINUTE)
/* A leak may have begun late, so ever shorter ends of the time are tried, down to this. */
#define SHORTEST_END_NS (5.0 * MINUTE)
#define FEWEST_CENSUSES 6
#define LONGEST_REST_SHARE 0.25 /* of its rise, for which a process may have been idle since */
/* For a short time, anything faster is a program that fills its memory as fast as it can. */
#define LOADING_BYTES_A_SECOND (200.0 * (1 << 20))
/* The same for a collected heap, which fills at the pace of its garbage until it has found its size. */
#define HEAP_SIZING_BYTES_A_SECOND (32.0 * (1 << 20))
#define MOST_LISTED 16

static double ns_between(int64_t first_ns, int64_t last_ns)
{
    return (double)last_ns - (double)first_ns;
}

static const struct census_row *census_in(const struct search *search, struct census_series series, size_t i)
{
    return profile_census(search->profile, series.ids[i]);
}

/* An idle process still has a census now and then, and one that exits may first free what it has. */
static struct census_series without_its_rest(const struct search *search, struct census_series series,
                                             bool has_exited)
{
    while (series.count > 1 && census_total(census_in(search, series, series.count - 1)) ==
                                   census_total(census_in(search, series, series.count - 2)))
        series.count--;

    int64_t end_ns = census_in(search, series, series.count - 1)->time_ns;
    double teardown_ns = ns_between(census_in(search, series, 0)->time_ns, end_ns) * LONGEST_REST_SHARE / 2;
    while (has_exited && series.count > 1 &&
           ns_between(census_in(search, series, series.count - 2)->time_ns, end_ns) <= teardown_ns &&
           census_total(census_in(search, series, series.count - 1)) <
               census_total(census_in(search, series, series.count - 2)))
        series.count--;
    return series;
}

static bool is_long_enough(const struct search *search, struct census_series series,
                           const struct growth *growth, int64_t end_ns)
{
    double length_ns = ns_between(growth->span.first_ns, growth->span.last_ns);

    return length_ns >= (growth->was_killed ? SHORTEST_FATAL_RISE_NS : search->least_ns) &&
           ns_between(growth->span.last_ns, end_ns) <= LONGEST_REST_SHARE * length_ns &&
           series.count - census_series_until(search->profile, series, growth->span.first_ns) >=
               FEWEST_CENSUSES;
}

static bool has_collected_heap(struct profile *profile, const struct growth *growth)
{
    struct frame_walk walk = frame_walk_start(profile, growth->site.stack, growth->site.frame);

    for (struct shown_frame shown; frame_walk_next(&walk, &shown);)
        if (shown.kind == OBJECT_JAVA || ends_with(profile_text(profile, shown.object) ?: "", "/libjvm.so") ||
            streq(profile_text(profile, shown.function) ?: "", "runtime.goexit"))
            return true;
    return false;
}

static bool is_loading(struct profile *profile, const struct growth *growth)
{
    return growth->bytes_per_second >=
           (has_collected_heap(profile, growth) ? HEAP_SIZING_BYTES_A_SECOND : LOADING_BYTES_A_SECOND);
}

/* Tries the whole time, its last three quarters, its last half, and then halves of that. Returns 1 if it
 * grows. */
static int judge_ends(struct search *search, struct census_series series, int64_t end_ns,
                      struct growth *growth)
{
    double whole_ns = ns_between(growth->span.first_ns, growth->span.last_ns), length_ns = whole_ns;
    int r = is_long_enough(search, series, growth, end_ns) ? holders_load(search, series) : 1;

    if (r != 0)
        return MIN(r, 0);
    for (int tries = 0;
         is_long_enough(search, series, growth, end_ns) && (tries < 3 || length_ns >= SHORTEST_END_NS);
         tries++) {
        enum stretch stretch = tries == 0 ? STRETCH_WHOLE : tries < 3 ? STRETCH_LATER : STRETCH_END;

        if (holders_judge(search, series, stretch, growth))
            return growth->was_killed || length_ns >= SURE_RISE_NS || !is_loading(search->profile, growth);
        length_ns = tries == 0 ? whole_ns * 3 / 4 : tries == 1 ? whole_ns / 2 : length_ns / 2;
        growth->span.first_ns = growth->span.last_ns - (int64_t)length_ns;
    }
    return 0;
}

static int judge_process(struct search *search, struct census_series series, struct buffer *growths)
{
    const struct process_row process = *profile_process(search->profile, series.process);
    const struct census_row *last = census_in(search, series, series.count - 1);
    const struct usage_row *usage =
        profile_usage(search->profile, profile_find(search->profile, TABLE_USAGE, &series.process));
    struct growth growth = {
        .process = series.process,
        .cgroup = profile_thread(search->profile, last->thread)->cgroup,
        .resident_bytes = last->kernel_bytes,
        .memory_limit = usage->memory_limit,
        .time_left_ns = -1,
        .was_killed = last->flags & CENSUS_OUT_OF_MEMORY,
    };
    int64_t since_ns = 0, until_ns = 0;

    query_window(search->query, process.started_ns, &since_ns, &until_ns);
    bool has_exited = process.exited_ns && process.exited_ns <= until_ns;
    struct cgroup_use *use =
        has_exited ? NULL : table_upsert(search->cgroups, &(struct cgroup_use){.cgroup = growth.cgroup});
    if (use)
        use->bytes += (double)last->kernel_bytes + (double)last->shared_bytes;

    series = without_its_rest(search, series, has_exited);
    growth.span = (struct span){MAX(MAX(census_in(search, series, 0)->time_ns, since_ns), 0),
                                census_in(search, series, series.count - 1)->time_ns};
    int r = judge_ends(search, series,
                       has_exited ? process.exited_ns : MIN(until_ns, search->recorded.last_ns), &growth);
    if (r <= 0)
        return r;
    if (use) {
        use->bytes_per_second += growth.bytes_per_second;
        growth.time_left_ns = growth.memory_limit ? 0 : -1;
    }
    return buffer_append(growths, &growth, sizeof(growth));
}

/* The page cache gives way, so only the processes' own memory counts against the limit. */
static void set_time_left(const struct search *search, struct growth *growth)
{
    const struct cgroup_use *use =
        table_lookup(search->cgroups, &(struct cgroup_use){.cgroup = growth->cgroup});

    if (use && growth->time_left_ns == 0)
        growth->time_left_ns = (int64_t)MIN(
            MAX((double)growth->memory_limit - use->bytes, 0) / use->bytes_per_second * SECOND, 0x1p62);
}

static int compare_urgency(const void *left, const void *right)
{
    const struct growth *a = left, *b = right;
    uint64_t a_left = (uint64_t)a->time_left_ns, b_left = (uint64_t)b->time_left_ns;

    return b->was_killed - a->was_killed
               ?: (a_left > b_left) - (a_left < b_left)
               ?: (a->bytes_per_second < b->bytes_per_second) - (a->bytes_per_second > b->bytes_per_second);
}

static void search_release(struct search *search)
{
    census_selection_release(&search->selection);
    census_index_release(&search->index);
    table_free(search->cgroups);
    holders_release(search);
}

int growth_find(struct profile *profile, const struct query *query, struct span recorded,
                struct buffer *growths)
{
    struct span reach = query_reach(query);
    double watched_ns =
        ns_between(MAX(recorded.first_ns, reach.first_ns), MIN(recorded.last_ns, reach.last_ns));
    __attribute__((cleanup(search_release))) struct search search = {
        .profile = profile,
        .query = query,
        .recorded = recorded,
        .least_ns = MIN(MAX(watched_ns * LEAST_RISE_SHARE, SHORTEST_RISE_NS), SURE_RISE_NS),
    };

    if (watched_ns < SHORTEST_RISE_NS || profile_count(profile, TABLE_CENSUSES) < FEWEST_CENSUSES)
        return 0;

    int r =
        census_selection_init(&search.selection, profile, query) ?: census_index_init(&search.index, profile);
    r = r ?: table_new(sizeof(struct cgroup_use), sizeof(text_id), UINT32_MAX, &search.cgroups);
    for (struct census_series series = {0}; r == 0 && census_series_next(&search.index, &series);) {
        struct census_series kept = census_selection_of(&search.selection, series);

        r = kept.count ? judge_process(&search, kept, growths) : 0;
    }
    GROWTHS_FOREACH (growths, growth)
        set_time_left(&search, growth);
    if (growths->size)
        qsort(growths->data, growths->size / sizeof(struct growth), sizeof(struct growth), compare_urgency);
    return r;
}

struct span censuses_recorded(const struct profile *profile)
{
    struct span span = {INT64_MAX, INT64_MIN};

    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        if (source->features & SOURCE_CENSUSES)
            span = span_union(span, (struct span){source->began_ns, source->ended_ns});
    }
    return span;
}

void row_set_growth(struct row *row, struct profile *profile, const struct growth *growth)
{
    row_set_process(row, profile, growth->process);
    row_set_name(row, FIELD_CALLER, profile,
                 frame_caller(profile, growth->site.stack, growth->site.frame).function);
    row_set_count(row, FIELD_GROWTH_RATE, (uint64_t)MIN(growth->bytes_per_second + 0.5, 0x1p62));
    row_set_count_if(row, FIELD_TIME_LEFT_NS, growth->time_left_ns >= 0, growth->time_left_ns);
    row_list_estimates(row);
    row_mark_estimate(row, FIELD_GROWTH_RATE, true);
    row_mark_estimate(row, FIELD_TIME_LEFT_NS, true);
}

int totals_set_growing(struct row *totals, struct profile *profile, const struct query *query)
{
    AUTO_BUFFER struct buffer growths = {0};
    AUTO_ROW_LIST struct row_list list = {0};
    struct span recorded = censuses_recorded(profile);
    int64_t end_ns = MIN(recorded.last_ns, query_reach(query).last_ns);
    int r = growth_find(profile, query, recorded, &growths);

    GROWTHS_FOREACH (&growths, growth) {
        int64_t exited_ns = profile_process(profile, growth->process)->exited_ns;

        /* One that has just exited stays, as it does at the end of a file. */
        if (list.count == MOST_LISTED || (exited_ns && ns_between(exited_ns, end_ns) > SURE_RISE_NS))
            continue;

        struct row *row = row_new();
        row_set_growth(row, profile, growth);
        r = r ?: row_list_add(&list, row);
    }
    if (list.count)
        row_set_list(totals, FIELD_GROWING, &list);
    return r;
}
