/* Says which parts of a window nothing was recorded in. */
#include "base/clock.h"
#include "base/human.h"
#include "history/reader.h"

#define GAPS_NAMED 3
#define SHORTEST_GAP_NS MILLISECOND
#define WHY "faultd was not running, or has not kept that time"

struct gaps {
    struct profile *profile;
    unsigned count;
    int64_t unnamed_ns;
};

static struct word local_time(int64_t ns)
{
    struct word word = {"?"};
    struct tm fields;

    if (localtime_r(&(time_t){ns / SECOND}, &fields))
        strftime(word.text, sizeof(word.text), "%F %T %Z", &fields);
    return word;
}

static void add_gap(struct gaps *gaps, struct span gap)
{
    if (gap.last_ns < gap.first_ns || gap.last_ns - gap.first_ns < SHORTEST_GAP_NS)
        return;
    profile_put_loss(gaps->profile, &(struct loss_row){gap.first_ns, LOSS_TIME, gap, 0});
    if (++gaps->count > GAPS_NAMED)
        gaps->unnamed_ns += gap.last_ns - gap.first_ns;
    else
        profile_add_note(gaps->profile, "nothing is recorded from %s to %s: " WHY,
                         local_time(gap.first_ns).text, local_time(gap.last_ns).text);
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left, *b = right;

    return (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

void profile_add_gaps(struct profile *profile, const struct query *query, struct span *recorded, size_t count,
                      int64_t now_ns)
{
    struct span window = history_window(query);
    struct gaps gaps = {.profile = profile};
    int64_t end_ns = MIN(window.last_ns, now_ns);

    if (count)
        qsort(recorded, count, sizeof(*recorded), compare_starts);
    if (window.first_ns == INT64_MIN && (!count || recorded[0].first_ns > end_ns)) {
        profile_add_note(profile, "nothing is recorded before %s: " WHY, local_time(end_ns).text);
        return;
    }
    int64_t reached_ns = window.first_ns == INT64_MIN ? recorded[0].first_ns : MAX(window.first_ns, 0);
    for (size_t i = 0; i < count; i++) {
        add_gap(&gaps, (struct span){reached_ns, MIN(recorded[i].first_ns, end_ns)});
        reached_ns = MAX(reached_ns, recorded[i].last_ns);
    }
    add_gap(&gaps, (struct span){reached_ns, end_ns});
    if (gaps.count > GAPS_NAMED)
        profile_add_note(profile, "nothing is recorded in %u more gaps, of %s in all",
                         gaps.count - GAPS_NAMED, human_duration((double)gaps.unnamed_ns).text);
}
