/*
 * V8 and mimalloc map each block at a new address, so their churn has no re-faults and looks like first
 * touches. It shows in how much they had unmapped by the time that half of the memory was touched.
 */
#include "finding.h"

#include <errno.h>

#define LEAST_RECYCLED_SHARE 0.5

static const enum manager movers[] = {MANAGER_V8, MANAGER_MIMALLOC};

struct recycler {
    uint32_t subject;
    uint32_t manager;
    /* end of key */
    double touched_bytes;
    double halfway_ns; /* the mean time of those touches, from the start of the time watched */
    /* Unmapped until then: by this manager, by others, and by calls without a stack. */
    double own_bytes, other_bytes, unknown_bytes;
};

int study_start_recycling(struct study *study)
{
    return table_new(sizeof(struct recycler), offsetof(struct recycler, touched_bytes), UINT32_MAX,
                     &study->recyclers);
}

static struct recycler *find_recycler(const struct study *study, uint32_t subject, enum manager manager)
{
    return table_lookup(study->recyclers, &(struct recycler){.subject = subject, .manager = manager});
}

int study_note_first_touch(const struct study *study, const struct fault_row *fault)
{
    struct recycler key = {.subject = subject_of(study, fault), .manager = manager_behind(study, fault)};
    int64_t start_ns = study->subjects[key.subject].watched.first_ns;
    double at_ns = span_ns((struct span){start_ns, fault->span.first_ns}) + span_ns(fault->span) / 2;

    for (size_t i = 0; fault->bytes && i < ARRAY_SIZE(movers); i++) {
        if (key.manager != movers[i])
            continue;

        struct recycler *recycler = table_upsert(study->recyclers, &key);
        if (!recycler)
            return -ENOMEM;
        recycler->touched_bytes += (double)fault->bytes;
        recycler->halfway_ns +=
            (at_ns - recycler->halfway_ns) * (double)fault->bytes / recycler->touched_bytes;
    }
    return 0;
}

/* One call that unmaps this much ends a reservation, such as V8's for code, and recycles nothing. */
static bool may_recycle(const struct recycler *recycler, const struct release_row *release)
{
    return recycler && release->call == RELEASE_MUNMAP &&
           (release->calls > 1 || (double)release->bytes <= recycler->touched_bytes / 4);
}

static void weigh_release(const struct study *study, struct recycler *recycler, uint32_t id)
{
    const struct release_row *release = profile_release(study->profile, id);
    struct span first_half = study->subjects[recycler->subject].watched;

    if (__builtin_add_overflow(first_half.first_ns, whole(recycler->halfway_ns), &first_half.last_ns))
        return;

    double bytes = (double)release->bytes * share_within(release->span, first_half);
    if (!has_releasing_stack(study, id))
        recycler->unknown_bytes += bytes;
    else if (own_releaser(study, id) == recycler->manager)
        recycler->own_bytes += bytes;
    else
        recycler->other_bytes += bytes;
}

void study_weigh_releases(const struct study *study)
{
    PROFILE_FOREACH (study->profile, TABLE_RELEASES, id) {
        const struct release_row *release = profile_release(study->profile, id);

        for (size_t i = 0; i < ARRAY_SIZE(movers); i++) {
            struct recycler *recycler = find_recycler(study, study->subject_of[release->process], movers[i]);

            if (may_recycle(recycler, release))
                weigh_release(study, recycler, id);
        }
    }
}

/* The stacks of releases are sampled, so those without one go with the majority. */
static bool has_most_releases(const struct recycler *recycler)
{
    return recycler->own_bytes > recycler->other_bytes;
}

double recycled_share(const struct study *study, uint32_t subject, enum manager manager)
{
    const struct recycler *recycler = find_recycler(study, subject, manager);

    if (!recycler)
        return 0;

    double unmapped = recycler->own_bytes + (has_most_releases(recycler) ? recycler->unknown_bytes : 0);
    double share = MIN(unmapped / (recycler->touched_bytes / 2), 1);
    return share >= LEAST_RECYCLED_SHARE ? share : 0;
}

enum manager recycler_of_release(const struct study *study, uint32_t release)
{
    const struct release_row *row = profile_release(study->profile, release);
    uint32_t subject = study->subject_of[row->process];

    for (size_t i = 0; i < ARRAY_SIZE(movers); i++) {
        const struct recycler *recycler = find_recycler(study, subject, movers[i]);

        if (may_recycle(recycler, row) && recycled_share(study, subject, movers[i]) &&
            (has_releasing_stack(study, release) ? own_releaser(study, release) == movers[i]
                                                 : has_most_releases(recycler)))
            return movers[i];
    }
    return MANAGER_UNKNOWN;
}
