/* Which manager is behind a fault, by the evidence of its own subject. */
#include "finding.h"

#include <errno.h>

#define CLEAR_MAJORITY 0.9
#define TWO_HUGE_PAGES (UINT64_C(4) << 20)
#define GLIBC_ARENA_SIZE (UINT64_C(64) << 20)

/* The faults of one subject after releases with one call, by whom their releasing stacks show. */
struct releaser_vote {
    uint32_t subject;
    uint32_t call;
    /* end of key */
    double faults[MANAGER_COUNT];
    double all;
};

/* Remembers infer_manager(). */
struct inference {
    uint32_t subject;
    uint32_t stack;
    uint32_t frame;
    /* end of key */
    uint32_t manager_plus_one;
};

int study_start_allocators(struct study *study)
{
    study->releasers = calloc(profile_count(study->profile, TABLE_RELEASES) + 1, sizeof(*study->releasers));
    study->mapping_managers =
        calloc(profile_count(study->profile, TABLE_MAPPINGS) + 1, sizeof(*study->mapping_managers));
    if (!study->releasers || !study->mapping_managers)
        return -ENOMEM;
    return table_new(sizeof(struct inference), offsetof(struct inference, manager_plus_one), UINT32_MAX,
                     &study->inferences)
               ?: table_new(sizeof(struct releaser_vote), offsetof(struct releaser_vote, faults), UINT32_MAX,
                            &study->releaser_votes);
}

/* Reading a stack is slow, and most releases are followed by no fault. */
enum manager own_releaser(const struct study *study, uint32_t release)
{
    uint8_t *known = &study->releasers[release];

    *known = *known ?: manager_of_release(study->profile, profile_release(study->profile, release)) + 1;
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
    vote->faults[own_releaser(study, fault->release)] += (double)fault->count;
    vote->all += (double)fault->count;
    return 0;
}

/* The stacks of releases are sampled too. One without a stack goes with the subject's others, if those agree.
 */
enum manager releaser_behind(const struct study *study, const struct fault_row *fault)
{
    struct releaser_vote key = vote_key(study, fault);
    const struct releaser_vote *vote =
        has_releasing_stack(study, fault->release) ? NULL : table_lookup(study->releaser_votes, &key);

    for (enum manager manager = 0; vote && manager < MANAGER_COUNT; manager++)
        if (vote->faults[manager] >= CLEAR_MAJORITY * vote->all)
            return manager;
    return vote ? MANAGER_UNKNOWN : own_releaser(study, fault->release);
}

static enum manager known_manager(const struct study *study, uint32_t mapping)
{
    uint8_t *known = &study->mapping_managers[mapping];

    *known = *known ?: manager_of_mapping(study->profile, profile_mapping(study->profile, mapping)) + 1;
    return *known - 1;
}

enum manager manager_behind(const struct study *study, const struct fault_row *fault)
{
    enum manager manager = known_manager(study, fault->mapping);
    struct inference key = {subject_of(study, fault), fault->stack, fault->frame, 0};
    struct inference *inference = manager ? NULL : table_upsert(study->inferences, &key);

    if (!inference)
        return manager;
    inference->manager_plus_one = inference->manager_plus_one ?: infer_manager(study->profile, fault) + 1;
    return inference->manager_plus_one - 1;
}

/* A thread's arena starts on a multiple of its full size, and grows by small steps. */
static bool has_room_for_huge_pages(const struct profile *profile, const struct mapping_row *mapping)
{
    uint64_t size = mapping->end - mapping->start;
    bool is_arena = mapping->start % GLIBC_ARENA_SIZE == 0 && size <= GLIBC_ARENA_SIZE;

    return streq(profile_text(profile, mapping->name) ?: "", "[heap]") ||
           (size >= TWO_HUGE_PAGES && !is_arena);
}

void study_add_first_touch(const struct study *study, struct finding *finding, const struct fault_row *fault,
                           double count)
{
    struct touches *touches = &finding->touches[manager_behind(study, fault)];

    touches->faults += count;
    touches->inferred += known_manager(study, fault->mapping) ? 0 : count;
    touches->in_large +=
        has_room_for_huge_pages(study->profile, profile_mapping(study->profile, fault->mapping)) ? count : 0;
}
