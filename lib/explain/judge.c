/* Sets faults against their process's time: whether they matter, and whether they go on. */
#include "base/clock.h"
#include "rules/rule.h"

#define LEAST_LOST_NS (3 * MILLISECOND)
#define LEAST_SHARE_OF_WALL_TIME 0.0001 /* An idle process's few faults are much of its CPU time. */
#define WARM_UP_SLOTS (PHASE_SLOTS / 3)
#define WARM_UP_SHARE 0.9
#define ACTIVE_SLOT_SHARE 0.01

/* From the start of the host's first recording to the end of its last. */
static struct span recorded_span(const struct profile *profile, text_id host)
{
    struct span span = {INT64_MAX, INT64_MIN};

    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        if (source->host == host && source->capture)
            span = (struct span){MIN(span.first_ns, source->began_ns), MAX(span.last_ns, source->ended_ns)};
    }
    return span;
}

void subject_start(struct subject *subject, const struct study *study, uint32_t process)
{
    const struct profile *profile = study->profile;
    const struct process_row *row = profile_process(profile, process);
    const struct usage_row *usage = profile_usage(profile, profile_find(profile, TABLE_USAGE, &process));
    struct span life = recorded_span(profile, row->host), window;

    life.first_ns = MAX(life.first_ns, row->started_ns);
    life.last_ns = MIN(life.last_ns, row->exited_ns ?: INT64_MAX);
    query_window(study->query, row->started_ns, &window.first_ns, &window.last_ns);
    subject->watched = (struct span){MAX(life.first_ns, window.first_ns), MIN(life.last_ns, window.last_ns)};
    subject->start_seen =
        span_ns((struct span){row->started_ns, subject->watched.first_ns}) <= span_ns(subject->watched) / 2;
    subject->cpu_ns = (double)usage->cpu_ns;
    subject->cpu_is_estimate = !usage->cpu_ns;
    subject->forks = row->forks;
    subject->fork_ns = (double)row->fork_ns;
    /* These are kept only as totals. */
    if (span_ns(subject->watched) < span_ns(life)) {
        double share = span_ns(subject->watched) / span_ns(life);

        subject->cpu_ns *= share;
        subject->forks *= share;
        subject->fork_ns *= share;
        subject->cpu_is_estimate = true;
    }
}

double subject_time_ns(const struct subject *subject)
{
    double known_ns = subject->cpu_ns ? subject->cpu_ns + subject->asleep_ns : span_ns(subject->watched);

    return MAX(MAX(known_ns, subject->lost_ns), 1);
}

bool subject_is_hurt_by(const struct subject *subject, double lost_ns)
{
    return lost_ns >= LEAST_LOST_NS && lost_ns >= LEAST_SHARE * subject_time_ns(subject) &&
           lost_ns >= LEAST_SHARE_OF_WALL_TIME * span_ns(subject->watched);
}

bool finding_matters(const struct finding *finding, const struct subject *subject)
{
    return (finding->faults >= rule_of(finding->id)->least_faults || finding->throttled) &&
           subject_is_hurt_by(subject, finding->lost_ns);
}

static unsigned slot_at(const struct subject *subject, int64_t time_ns)
{
    double part =
        span_ns((struct span){subject->watched.first_ns, time_ns}) / MAX(span_ns(subject->watched), 1);

    return (unsigned)MIN(part * PHASE_SLOTS, PHASE_SLOTS - 1);
}

void finding_spread(struct finding *finding, const struct subject *subject, struct span span, double faults)
{
    unsigned first = slot_at(subject, span.first_ns), last = MAX(slot_at(subject, span.last_ns), first);

    for (unsigned slot = first; slot <= last; slot++)
        finding->slots[slot] += faults / (last - first + 1);
}

enum phase finding_phase(const struct finding *finding, const struct subject *subject)
{
    double early = 0;
    unsigned active = 0;

    for (unsigned slot = 0; slot < PHASE_SLOTS; slot++) {
        early += slot < WARM_UP_SLOTS ? finding->slots[slot] : 0;
        active += finding->slots[slot] >= ACTIVE_SLOT_SHARE * finding->faults;
    }
    if (rule_of(finding->id)->can_be_warm_up && subject->start_seen &&
        early >= WARM_UP_SHARE * finding->faults)
        return PHASE_WARM_UP;
    return active > PHASE_SLOTS / 2 ? PHASE_STEADY : PHASE_BURST;
}
