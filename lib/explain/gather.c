/* Sorts each fault into at most one finding, and adds up the evidence. */
#include "finding.h"
#include "query/estimate.h"

#include <errno.h>

/* How many of a process's faults at one instruction have a cause. Those stand for any whose end was missed.
 */
struct sample {
    uint32_t process;
    uint32_t frame;
    uint64_t count;
    uint64_t measured;
};

/* A fold takes away a fault's release only along with one of these. */
static bool lost_evidence(const struct fault_row *fault)
{
    return fault->flags & FAULT_OTHER && (!fault->mapping || !fault->stack);
}

static enum finding_id classify_by_cause(const struct fault_row *fault)
{
    switch (fault->cause) {
    case CAUSE_ZERO_FILL:
        if (fault->release)
            return FINDING_CHURN;
        /* A folded fault may have been a re-fault, and populating does not spare reclaim. */
        return fault->flags & FAULT_HUGE || lost_evidence(fault) || fault->wait == WAIT_RECLAIM
                   ? FINDING_NONE
                   : FINDING_FIRST_TOUCH;
    case CAUSE_COW:
        if (fault->severity == SEVERITY_MAJOR)
            return FINDING_COLD_FILE;
        return fault->flags & FAULT_AFTER_FORK ? FINDING_FORK_COW : FINDING_NONE;
    case CAUSE_FILE_READ:
        return fault->flags & FAULT_REREAD ? FINDING_THRASHING : FINDING_COLD_FILE;
    case CAUSE_FILE_CACHED: /* It may have started readahead, or caught up with it. */
        if (fault->flags & FAULT_REREAD)
            return FINDING_THRASHING;
        return fault->wait == WAIT_IO || fault->bytes ? FINDING_COLD_FILE : FINDING_NONE;
    case CAUSE_SHARED_WRITE:
        return FINDING_DIRTY_WRITEBACK;
    case CAUSE_SWAP_IN:
        return FINDING_SWAP;
    case CAUSE_USERFAULTFD:
        return FINDING_USERFAULTFD;
    case CAUSE_NUMA:
        return FINDING_NUMA;
    default:
        return FINDING_NONE;
    }
}

/* What a fault waited for outweighs why it happened. */
static enum finding_id classify(const struct fault_row *fault)
{
    if (fault->wait == WAIT_MAPPING_LOCK)
        return FINDING_LOCK_WAIT;
    if (fault->wait == WAIT_WRITEBACK)
        return FINDING_DIRTY_WRITEBACK;
    if (fault->wait == WAIT_COMPACTION ||
        (fault->wait == WAIT_RECLAIM && fault->cause == CAUSE_ZERO_FILL && fault->flags & FAULT_HUGE))
        return FINDING_HUGEPAGE_STALL;
    return classify_by_cause(fault);
}

static uint32_t process_of(const struct study *study, const struct fault_row *fault)
{
    return profile_thread(study->profile, fault->thread)->process;
}

static uint64_t row_of_fault(void *study, const struct fault_row *fault)
{
    return subject_of(study, fault);
}

static bool is_studied(const struct study *study, const struct fault_row *fault)
{
    return fault->count && !(fault->flags & FAULT_UNTRACED) && filter_fault(study->filter, fault);
}

static struct finding key_of(const struct study *study, const struct fault_row *fault)
{
    struct finding key = {.process = subject_of(study, fault), .id = classify(fault)};

    if ((key.id == FINDING_COLD_FILE || key.id == FINDING_THRASHING) && wastes_readahead(study, fault)) {
        key.id = FINDING_WASTED_READAHEAD;
    } else if (key.id == FINDING_CHURN) {
        key.manager = releaser_behind(study, fault);
    } else if (key.id == FINDING_FIRST_TOUCH &&
               recycled_share(study, key.process, manager_behind(study, fault))) {
        key.id = FINDING_CHURN;
        key.manager = manager_behind(study, fault);
    }
    return key;
}

static int count_samples(struct study *study, struct table *samples)
{
    PROFILE_FOREACH (study->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(study->profile, id);
        struct sample key = {.process = process_of(study, fault), .frame = fault->frame};

        /* A skipped fault that still has no cause found no sample that may stand for it. */
        if (!is_studied(study, fault) || (fault->flags & FAULT_SKIPPED && !fault->cause))
            continue;
        struct sample *sample = table_upsert(samples, &key);
        if (!sample || (classify(fault) == FINDING_CHURN && study_note_churn(study, fault) < 0) ||
            (classify(fault) == FINDING_FIRST_TOUCH && study_note_first_touch(study, fault) < 0))
            return -ENOMEM;
        sample->count += fault->count;
        sample->measured += fault->cause ? fault->count : 0;
        study->folded_faults += lost_evidence(fault) ? fault->count : 0;
    }
    study_weigh_releases(study);
    return 0;
}

static bool is_untimed(const struct fault_row *fault)
{
    return fault->flags & (FAULT_SKIPPED | FAULT_ESTIMATED) && !fault->time_ns;
}

/* A short storm may fall between the times when the end hook is on. It is still worth a finding. */
static double time_ns(const struct fault_row *fault)
{
    return (double)(is_untimed(fault) ? fault->count * UNTIMED_FAULT_NS : fault->time_ns);
}

/* A thread that waited for a CPU would have waited without the fault, too. */
static double lost_ns(const struct fault_row *fault)
{
    return fault->wait == WAIT_CPU ? 0 : time_ns(fault);
}

static void add_to_subject(struct subject *subject, const struct fault_row *fault, double scale)
{
    subject->lost_ns += lost_ns(fault) * scale;
    if (fault->wait && fault->wait != WAIT_RECLAIM && fault->wait != WAIT_COMPACTION)
        subject->asleep_ns += lost_ns(fault) * scale;
}

static void add_to_finding(const struct study *study, struct finding *finding, const struct fault_row *fault,
                           double scale)
{
    const struct thread_row *thread = profile_thread(study->profile, fault->thread);
    double count = (double)fault->count * scale;

    if (!finding->faults)
        finding->span = fault->span;
    finding->span.first_ns = MIN(finding->span.first_ns, fault->span.first_ns);
    finding->span.last_ns = MAX(finding->span.last_ns, fault->span.last_ns);
    finding->is_estimate |= scale > 1 || fault->flags & (FAULT_ESTIMATED | FAULT_SKIPPED);
    finding->cgroup = thread->cgroup ?: finding->cgroup;
    finding->faults += count;
    finding->time_ns += time_ns(fault) * scale;
    finding->lost_ns += lost_ns(fault) * scale;
    finding->bytes += (double)fault->bytes * scale;
    finding->major += fault->severity == SEVERITY_MAJOR ? count : 0;
    finding->sequential += fault->flags & FAULT_SEQUENTIAL ? count : 0;
    finding->throttled += fault->wait == WAIT_WRITEBACK ? count : 0;
    finding->refaults += fault->release ? count : 0;
    finding->release_gap_ns += (double)fault->release_gap_ns * scale;
    finding->in_child += profile_process(study->profile, thread->process)->parent ? count : 0;
    if (finding->id == FINDING_FIRST_TOUCH)
        study_add_first_touch(study, finding, fault, count);
    if (thread->host_tid != profile_process(study->profile, thread->process)->host_pid)
        finding->off_main_thread += count;
    finding_spread(finding, &study->subjects[finding->process], fault->span, count);
}

static int sort_faults(struct study *study, const struct table *samples, uint32_t *finding_of_fault)
{
    int r = study_start_sites(study);

    for (uint32_t id = 1; r >= 0 && id <= profile_count(study->profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(study->profile, id);

        if (!subject_of(study, fault) || !fault->cause || !is_studied(study, fault))
            continue;
        struct finding key = key_of(study, fault);
        const struct sample *sample = table_lookup(
            samples, &(struct sample){.process = process_of(study, fault), .frame = fault->frame});
        double scale = MAX((double)sample->count / (double)MAX(sample->measured, 1), 1);

        add_to_subject(&study->subjects[key.process], fault, scale);
        study->untimed_faults += is_untimed(fault) ? fault->count : 0;
        if (!key.id)
            continue;
        if (table_intern(study->findings, &key, &finding_of_fault[id]) < 0)
            return -ENOMEM;
        add_to_finding(study, table_row(study->findings, finding_of_fault[id]), fault, scale);
        r = study_add_to_site(study, finding_of_fault[id], fault, lost_ns(fault) * scale);
    }
    return r;
}

static void add_slow_faults(struct study *study)
{
    AUTO_FREE uint64_t *held_ns = calloc(table_count(study->findings) + 1, sizeof(*held_ns));

    for (uint32_t id = 1; held_ns && id <= profile_count(study->profile, TABLE_SLOW_FAULTS); id++) {
        const struct slow_fault_row *slow = profile_slow_fault(study->profile, id);
        struct finding key = key_of(study, &slow->fault);
        uint32_t found = is_studied(study, &slow->fault) ? table_find(study->findings, &key) : 0;
        struct finding *finding = table_row(study->findings, found);

        if (!found)
            continue;
        finding->slowest_ns = MAX(finding->slowest_ns, slow->fault.time_ns);
        if (slow->lock_holder && slow->fault.time_ns > held_ns[found]) {
            held_ns[found] = slow->fault.time_ns;
            finding->lock_holder = slow->lock_holder;
        }
    }
}

static int gather_faults(struct study *study)
{
    struct profile *profile = study->profile;
    AUTO(table_free) struct table *samples = NULL;
    AUTO_FREE uint32_t *finding_of_fault = calloc(profile_count(profile, TABLE_FAULTS) + 1, sizeof(uint32_t));

    if (!finding_of_fault)
        return -ENOMEM;

    int r = table_new(sizeof(struct finding), offsetof(struct finding, faults), UINT32_MAX, &study->findings);
    r = r ?: study_start_allocators(study) ?: study_start_recycling(study);
    r = r ?: table_new(sizeof(struct sample), offsetof(struct sample, count), UINT32_MAX, &samples);
    r = r ?: study_weigh_readahead(study);
    r = r ?: count_samples(study, samples);
    r = r ?: sort_faults(study, samples, finding_of_fault);
    if (r < 0)
        return r;
    study_choose_sites(study);
    study_add_readahead(study);
    add_slow_faults(study);
    return study_link_releases(study, finding_of_fault);
}

int study_gather(struct study *study)
{
    struct profile *profile = study->profile;
    AUTO(profile_free) struct profile *view = NULL;
    int r = filter_new(profile, study->query, &study->filter) ?: study_find_subjects(study) ?: profile_estimate(profile, study->query, (struct grouping){row_of_fault, study, .by_cause = true}, &view);

    study->profile = view ?: profile;
    r = r ?: gather_faults(study);
    study->profile = profile;
    return r;
}

void study_release(struct study *study)
{
    filter_free(study->filter);
    table_free(study->findings);
    table_free(study->releaser_votes);
    table_free(study->inferences);
    table_free(study->recyclers);
    table_free(study->mapped_files);
    table_free(study->site_costs);
    free(study->subject_of);
    free(study->subjects);
    free(study->releasers);
    free(study->mapping_managers);
}
