/* Which allocator is behind a fault, by the evidence of its own subject. */
#include "finding.h"

#include <errno.h>

#define CLEAR_MAJORITY 0.9

/* The faults of one subject after releases with one call, by whom their releasing stacks show. */
struct releaser_vote {
    uint32_t subject;
    uint32_t call;
    /* end of key */
    double faults[RELEASER_COUNT];
    double all;
};

int study_start_allocators(struct study *study)
{
    study->releasers = calloc(profile_count(study->profile, TABLE_RELEASES) + 1, sizeof(*study->releasers));
    study->from_malloc =
        calloc(profile_count(study->profile, TABLE_MAPPINGS) + 1, sizeof(*study->from_malloc));
    if (!study->releasers || !study->from_malloc)
        return -ENOMEM;
    return table_new(sizeof(struct releaser_vote), offsetof(struct releaser_vote, faults), UINT32_MAX,
                     &study->releaser_votes);
}

/* Reading a stack is slow, and most releases are followed by no fault. */
static enum releaser own_releaser(const struct study *study, const struct fault_row *fault)
{
    uint8_t *known = &study->releasers[fault->release];

    *known = *known ?: releaser_of(study->profile, profile_release(study->profile, fault->release)) + 1;
    return *known - 1;
}

bool has_releasing_stack(const struct study *study, uint32_t release)
{
    return profile_stack(study->profile, profile_release(study->profile, release)->stack)->caller;
}

static struct releaser_vote vote_key(const struct study *study, const struct fault_row *fault)
{
    return (struct releaser_vote){.subject = subject_of(study, fault),
                                  .call = profile_release(study->profile, fault->release)->call};
}

int study_note_churn(const struct study *study, const struct fault_row *fault)
{
    if (!has_releasing_stack(study, fault->release))
        return 0;

    struct releaser_vote key = vote_key(study, fault), *vote = table_upsert(study->releaser_votes, &key);
    if (!vote)
        return -ENOMEM;
    vote->faults[own_releaser(study, fault)] += (double)fault->count;
    vote->all += (double)fault->count;
    return 0;
}

/* The stacks of releases are sampled too. One without a stack goes with the subject's others, if those agree.
 */
enum releaser releaser_behind(const struct study *study, const struct fault_row *fault)
{
    struct releaser_vote key = vote_key(study, fault);
    const struct releaser_vote *vote =
        has_releasing_stack(study, fault->release) ? NULL : table_lookup(study->releaser_votes, &key);

    for (enum releaser releaser = 0; vote && releaser < RELEASER_COUNT; releaser++)
        if (vote->faults[releaser] >= CLEAR_MAJORITY * vote->all)
            return releaser;
    return vote ? RELEASER_UNKNOWN : own_releaser(study, fault);
}

bool is_from_malloc(const struct study *study, uint32_t mapping)
{
    uint8_t *known = &study->from_malloc[mapping];

    *known = *known ?: is_from_glibc_malloc(study->profile, profile_mapping(study->profile, mapping)) + 1;
    return *known - 1;
}
