/* What lies behind a finding's re-faults: the calls that released the pages, and how much memory goes round.
 */
#include "finding.h"

#include <errno.h>

struct link {
    uint32_t finding;
    uint32_t target; /* a release or a mapping */
};

static void add_release(const struct study *study, struct finding *finding, const struct release_row *release)
{
    struct releases *sum = &finding->releases;

    sum->watched_time_ns +=
        (double)release->time_ns * share_within(release->span, study->subjects[finding->process].watched);
    sum->calls += release->calls;
    sum->bytes += release->bytes;
    sum->time_ns += release->time_ns;
    sum->largest_bytes = MAX(sum->largest_bytes, release->largest_bytes);
    if (release->call == RELEASE_MUNMAP || release->call == RELEASE_MREMAP)
        sum->largest_unmapped_bytes = MAX(sum->largest_unmapped_bytes, release->largest_bytes);
}

static int compare_by_address(const void *left, const void *right, void *profile)
{
    const struct link *a = left, *b = right;
    const struct mapping_row *in_a = profile_mapping(profile, a->target),
                             *in_b = profile_mapping(profile, b->target);

    if (a->finding != b->finding)
        return a->finding < b->finding ? -1 : 1;
    if (in_a->process != in_b->process)
        return in_a->process < in_b->process ? -1 : 1;
    return (in_a->start > in_b->start) - (in_a->start < in_b->start);
}

/* Mappings that came and went at one address count once. Of a program's runs, the largest counts. */
static int add_extents(struct study *study, const struct table *mappings)
{
    uint32_t count = table_count(mappings);
    AUTO_FREE struct link *links = calloc(count + 1, sizeof(*links));
    uint64_t covered = 0, extent = 0;

    if (!links)
        return -ENOMEM;
    TABLE_FOREACH (mappings, id)
        links[id - 1] = *(struct link *)table_row(mappings, id);
    qsort_r(links, count, sizeof(*links), compare_by_address, study->profile);
    for (uint32_t i = 0; i < count; i++) {
        const struct mapping_row *mapping = profile_mapping(study->profile, links[i].target);
        struct finding *finding = table_row(study->findings, links[i].finding);

        if (i && (links[i].finding != links[i - 1].finding ||
                  mapping->process != profile_mapping(study->profile, links[i - 1].target)->process))
            covered = extent = 0;
        covered = MAX(covered, mapping->start);
        extent += MAX(mapping->end, covered) - covered;
        finding->releases.extent_bytes = MAX(finding->releases.extent_bytes, extent);
        covered = MAX(covered, mapping->end);
    }
    return 0;
}

/* No fault points to a recycler's releases, so the one that gave back most stands for them. */
static int link_recycled(struct study *study, struct table *releases)
{
    const struct profile *profile = study->profile;

    PROFILE_FOREACH (profile, TABLE_RELEASES, id) {
        const struct release_row *release = profile_release(profile, id);
        struct finding key = {study->subject_of[release->process], FINDING_CHURN,
                              .manager = recycler_of_release(study, id)};
        uint32_t found = key.manager ? table_find(study->findings, &key) : 0, link = 0;
        struct finding *finding = table_row(study->findings, found);
        int r = found ? table_intern(releases, &(struct link){found, id}, &link) : 0;

        if (r < 0)
            return r;
        if (r > 0)
            add_release(study, finding, release);
        if (!found)
            continue;
        finding->recycled_share = recycled_share(study, key.process, key.manager);
        if (has_releasing_stack(study, id) &&
            release->bytes > profile_release(profile, finding->site.release)->bytes)
            finding->site.release = id;
    }
    return 0;
}

int study_link_releases(struct study *study, const uint32_t *finding_of_fault)
{
    AUTO(table_free) struct table *releases = NULL;
    AUTO(table_free) struct table *mappings = NULL;
    int r = table_new(sizeof(struct link), sizeof(struct link), UINT32_MAX, &releases);

    r = r ?: table_new(sizeof(struct link), sizeof(struct link), UINT32_MAX, &mappings);
    for (uint32_t id = 1; r >= 0 && id <= profile_count(study->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(study->profile, id);
        struct finding *finding = table_row(study->findings, finding_of_fault[id]);
        uint32_t link = 0;

        if (!finding_of_fault[id] || !fault->release)
            continue;
        r = table_intern(releases, &(struct link){finding_of_fault[id], fault->release}, &link);
        if (r > 0)
            add_release(study, finding, profile_release(study->profile, fault->release));
        if (r >= 0)
            r = table_intern(mappings, &(struct link){finding_of_fault[id], fault->mapping}, &link);
    }
    return r < 0 ? r : link_recycled(study, releases) ?: add_extents(study, mappings);
}
