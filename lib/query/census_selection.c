#include "model/censuses.h"
#include "query/resident.h"

#include <errno.h>

static void keep_series(struct census_selection *selection, const struct profile *profile,
                        const struct query *query, struct census_series series)
{
    const struct process_row *process = profile_process(profile, series.process);
    int64_t since_ns = 0, until_ns = 0;

    query_window(query, process->started_ns, &since_ns, &until_ns);
    if ((process->exited_ns && process->exited_ns < since_ns) || since_ns > until_ns)
        return;
    for (size_t i = MAX(census_series_until(profile, series, since_ns), 1) - 1,
                end = census_series_until(profile, series, until_ns);
         i < end; i++)
        selection->kept[series.ids[i]] = true;
}

int census_selection_init(struct census_selection *selection, struct profile *profile,
                          const struct query *query)
{
    AUTO_CENSUS_INDEX struct census_index index;
    AUTO_FREE bool *processes = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(bool));

    selection->kept = calloc(profile_count(profile, TABLE_CENSUSES) + 1, sizeof(bool));
    if (census_index_init(&index, profile) < 0 || !processes || !selection->kept ||
        query_copy(query, &selection->query) < 0)
        return -ENOMEM;
    query_unset(selection->query, QUERY_SINCE);
    query_unset(selection->query, QUERY_UNTIL);
    if (filter_new(profile, selection->query, &selection->filter) < 0)
        return -ENOMEM;
    for (uint32_t id = 1; index.count && id <= profile_count(profile, TABLE_THREADS); id++)
        processes[profile_thread(profile, id)->process] |= filter_thread(selection->filter, id);
    for (struct census_series series = {0}; census_series_next(&index, &series);)
        if (processes[series.process])
            keep_series(selection, profile, query, series);
    return 0;
}

void census_selection_release(struct census_selection *selection)
{
    free(TAKE(selection->kept));
    filter_free(TAKE(selection->filter));
    query_free(TAKE(selection->query));
}

struct census_series census_selection_of(const struct census_selection *selection,
                                         struct census_series series)
{
    while (series.count && !selection->kept[series.ids[0]]) {
        series.ids++;
        series.count--;
    }
    while (series.count && !selection->kept[series.ids[series.count - 1]])
        series.count--;
    return series;
}

bool census_selection_keeps(const struct census_selection *selection, const struct holding_row *holding)
{
    struct fault_row fault = holding_as_fault(holding);

    return selection->kept[holding->census] && filter_fault(selection->filter, &fault);
}
