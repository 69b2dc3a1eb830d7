/* A finding as a row of the answer. */
#include "base/clock.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/profile_fields.h"
#include "rules/environment.h"

#define NOTABLE_FAULT_NS MILLISECOND
#define NEARLY_ALL 0.9

static const char *const phase_words[] = {
    [PHASE_WARM_UP] = "warm-up", [PHASE_STEADY] = "steady", [PHASE_BURST] = "burst"};

static void describe_runs(struct diagnosis *d, const struct subject *subject)
{
    if (subject->has_more_runs)
        buffer_printf(&d->summary, " This adds up many runs of the program.");
    else if (subject->runs)
        buffer_printf(&d->summary, " This adds up %s short runs of the program.",
                      human_count(subject->runs).text);
}

static void describe_spread(struct diagnosis *d)
{
    const struct finding *finding = d->finding;

    if (finding->slowest_ns >= NOTABLE_FAULT_NS)
        buffer_printf(&d->summary, " One fault took %s.", human_duration((double)finding->slowest_ns).text);
    if (finding->site.time_ns < finding->lost_ns * NEARLY_ALL)
        buffer_printf(&d->summary, " The costliest stack has %s%.0f%% of the time.", estimate_sign(d),
                      100 * finding->site.time_ns / finding->lost_ns);
}

static void describe_phase(struct diagnosis *d, const struct subject *subject, enum phase phase)
{
    struct word watched = human_duration(span_ns(subject->watched));

    if (phase == PHASE_WARM_UP)
        buffer_printf(&d->summary,
                      " This is warm-up: it died down early in the %s watched, and matters only "
                      "if start-up time does.",
                      watched.text);
    else if (phase == PHASE_STEADY)
        buffer_printf(&d->summary, " This is steady state: it went on through most of the %s watched.",
                      watched.text);
    else
        buffer_printf(&d->summary, " It came in bursts, during part of the %s watched.", watched.text);
}

static int set_text(struct row *row, enum field_id field, struct buffer *text)
{
    int r = text->error;

    row_set_text(row, field, text->size ? text->data : NULL);
    buffer_release(text);
    return r;
}

static int set_words(struct row *row, const struct study *study, const struct finding *finding)
{
    const struct subject *subject = &study->subjects[finding->process];
    struct diagnosis d = {.profile = study->profile, .finding = finding, .subject = subject};
    enum phase phase = finding_phase(finding, subject);

    d.manager = finding->manager;
    rule_of(finding->id)->diagnose(&d);
    withdraw_settings_in_force(&d);
    row_set_text(row, FIELD_ALLOCATOR, manager_name(d.manager));
    describe_runs(&d, subject);
    describe_spread(&d);
    describe_phase(&d, subject, phase);
    if (d.settings.size) /* Last, so that no punctuation follows them. */
        buffer_printf(&d.advice, " Use: %s", d.settings.data);
    row_set_text(row, FIELD_PHASE, phase_words[phase]);
    row_set_count(row, FIELD_SAVING_NS, whole(d.saving_ns));
    row_mark_estimate(row, FIELD_SAVING_NS, true);
    row_set_nonzero(row, FIELD_MEMORY_NEEDED, d.memory_needed);
    row_mark_estimate(row, FIELD_MEMORY_NEEDED, d.memory_needed != 0);

    int r = set_text(row, FIELD_SUMMARY, &d.summary);
    r = set_text(row, FIELD_ADVICE, &d.advice) ?: r;
    r = set_text(row, FIELD_SETTINGS, &d.settings) ?: r;
    return set_text(row, FIELD_TRADEOFF, &d.tradeoff) ?: r;
}

static void set_releases(struct row *row, struct profile *profile, const struct finding *finding)
{
    const struct release_row *release = profile_release(profile, finding->site.release);
    const struct releases *releases = &finding->releases;
    bool known = finding->site.release != 0;

    row_set_text(row, FIELD_RELEASE_CALL, release_word(release->call));
    row_set_count_if(row, FIELD_RELEASE_CALLS, known, releases->calls);
    row_set_count_if(row, FIELD_RELEASE_TIME_NS, releases->time_ns, releases->time_ns);
    row_set_count_if(row, FIELD_RELEASE_LARGEST_BYTES, known, releases->largest_bytes);
    row_set_count_if(row, FIELD_RELEASE_GAP_NS, finding->refaults && known,
                     whole(finding->release_gap_ns / MAX(finding->refaults, 1)));
    row_set_stack(row, FIELD_RELEASED_BY, profile, release->stack, 0);
}

static void set_site(struct row *row, struct profile *profile, const struct finding *finding)
{
    const struct site *site = &finding->site;
    uint64_t limit =
        profile_usage(profile, profile_find(profile, TABLE_USAGE, &finding->process))->memory_limit;

    row_set_name(row, FIELD_MAPPING, profile, site->mapping);
    row_set_name(row, FIELD_CGROUP, profile, finding->cgroup);
    row_set_count_if(row, FIELD_MEMORY_LIMIT, limit != 0, limit);
    row_set_name(row, FIELD_LOCK_HOLDER, profile, finding->lock_holder);
    row_set_name(row, FIELD_CALLER, profile, frame_caller(profile, site->stack, site->frame).function);
    row_set_stack(row, FIELD_STACK, profile, site->stack, site->frame);
    row_set_flag(row, FIELD_COMPLETE, profile_stack(profile, site->stack)->complete);
    row_set_percent(row, FIELD_STACK_PERCENT, whole(site->time_ns), whole(finding->lost_ns));
}

static void set_cost(struct row *row, const struct finding *finding, const struct subject *subject)
{
    row_set_count(row, FIELD_FAULTS, whole(finding->faults));
    row_set_count(row, FIELD_TIME_NS, whole(finding->time_ns));
    row_set_percent(row, FIELD_PERCENT, whole(finding->lost_ns), whole(subject_time_ns(subject)));
    row_set_count(row, FIELD_BYTES, whole(finding->bytes));
    row_list_estimates(row);
    FIELDS_FOREACH (FIELDS(FIELD_FAULTS, FIELD_TIME_NS, FIELD_PERCENT, FIELD_BYTES), field)
        row_mark_estimate(row, *field, finding->is_estimate);
    row_mark_estimate(row, FIELD_PERCENT, subject->cpu_is_estimate);
}

struct row *finding_row(const struct study *study, const struct finding *finding)
{
    AUTO(row_unref) struct row *row = row_new();

    row_set_text(row, FIELD_ID, rule_of(finding->id)->id);
    row_set_process(row, study->profile, finding->process);
    set_cost(row, finding, &study->subjects[finding->process]);
    if (set_words(row, study, finding) < 0)
        return NULL;
    row_set_time(row, FIELD_SINCE, finding->span.first_ns);
    row_set_time(row, FIELD_UNTIL, finding->span.last_ns);
    set_site(row, study->profile, finding);
    set_releases(row, study->profile, finding);
    return TAKE(row);
}
