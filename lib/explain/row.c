/* A finding as a row of the answer. */
#include "base/clock.h"
#include "finding.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/values.h"

#define NOTABLE_FAULT_NS MILLISECOND
#define NEARLY_ALL 0.9

static const char *const phase_words[] = {
    [PHASE_WARM_UP] = "warm-up", [PHASE_STEADY] = "steady", [PHASE_BURST] = "burst"};

static void describe_spread(struct diagnosis *d)
{
    const struct finding *finding = d->finding;

    if (finding->slowest_ns >= NOTABLE_FAULT_NS)
        buffer_printf(&d->summary, " One fault took %s.", human_duration((double)finding->slowest_ns).text);
    if (finding->site.time_ns < finding->lost_ns * NEARLY_ALL)
        buffer_printf(&d->summary, " The costliest stack has %.0f%% of the time.",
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

static int set_text(json_t *row, const char *name, struct buffer *text)
{
    int r = text->error ?: json_object_set_new(row, name, json_text_or_null(text->size ? text->data : NULL));

    buffer_release(text);
    return r;
}

static int set_words(json_t *row, const struct study *study, const struct finding *finding)
{
    const struct subject *subject = &study->subjects[finding->process];
    struct diagnosis d = {.profile = study->profile, .finding = finding};
    enum phase phase = finding_phase(finding, subject);

    rule_of(finding->id)->diagnose(&d);
    describe_spread(&d);
    describe_phase(&d, subject, phase);
    if (d.settings.size) /* Last, so that no punctuation follows them. */
        buffer_printf(&d.advice, " Use: %s", d.settings.data);
    json_object_set_new(row, "phase", json_string(phase_words[phase]));

    int r = set_text(row, "summary", &d.summary);
    r = set_text(row, "advice", &d.advice) ?: r;
    r = set_text(row, "settings", &d.settings) ?: r;
    return set_text(row, "tradeoff", &d.tradeoff) ?: r;
}

static json_t *json_count_if(bool known, uint64_t value)
{
    return known ? json_count(value) : json_null();
}

static void set_releases(json_t *row, struct profile *profile, const struct finding *finding)
{
    const struct release_row *release = profile_release(profile, finding->site.release);
    const struct releases *releases = &finding->releases;
    bool known = finding->site.release != 0;

    json_object_set_new(row, "allocator", json_text_or_null(releaser_allocator(finding->releaser)));
    json_object_set_new(row, "release_call", json_text_or_null(release_word(release->call)));
    json_object_set_new(row, "release_calls", json_count_if(known, releases->calls));
    json_object_set_new(row, "release_time_ns", json_count_if(releases->time_ns, releases->time_ns));
    json_object_set_new(row, "release_largest_bytes", json_count_if(known, releases->largest_bytes));
    json_object_set_new(row, "release_gap_ns",
                        json_count_if(known, whole(finding->release_gap_ns / MAX(finding->refaults, 1))));
    json_object_set_new(row, "released_by", stack_to_json(profile, release->stack, 0));
}

static void set_site(json_t *row, struct profile *profile, const struct finding *finding)
{
    const struct site *site = &finding->site;
    uint64_t limit =
        profile_usage(profile, profile_find(profile, TABLE_USAGE, &finding->process))->memory_limit;

    json_object_set_new(row, "mapping", json_profile_text(profile, site->mapping));
    json_object_set_new(row, "cgroup", json_profile_text(profile, finding->cgroup));
    json_object_set_new(row, "memory_limit", json_count_if(limit != 0, limit));
    json_object_set_new(row, "lock_holder", json_profile_text(profile, finding->lock_holder));
    json_object_set_new(row, "caller",
                        json_profile_text(profile, frame_caller(profile, site->stack, site->frame).function));
    json_object_set_new(row, "stack", stack_to_json(profile, site->stack, site->frame));
    json_object_set_new(row, "complete", json_boolean(profile_stack(profile, site->stack)->complete));
    json_object_set_new(row, "stack_percent", json_percent(whole(site->time_ns), whole(finding->lost_ns)));
}

static void set_cost(json_t *row, const struct finding *finding, const struct subject *subject)
{
    json_t *estimated =
        finding->is_estimate ? json_pack("[sss]", "faults", "time_ns", "bytes") : json_array();

    if (finding->is_estimate || subject->cpu_is_estimate)
        json_array_append_new(estimated, json_string("percent"));
    json_object_set_new(row, "faults", json_count(whole(finding->faults)));
    json_object_set_new(row, "time_ns", json_count(whole(finding->time_ns)));
    json_object_set_new(row, "percent",
                        json_percent(whole(finding->lost_ns), whole(subject_time_ns(subject))));
    json_object_set_new(row, "bytes", json_count(whole(finding->bytes)));
    json_object_set_new(row, "estimated", estimated);
}

json_t *finding_to_json(const struct study *study, const struct finding *finding)
{
    AUTO(json_decref) json_t *row = json_pack("{ss}", "id", rule_of(finding->id)->id);

    json_set_process(row, study->profile, finding->process);
    set_cost(row, finding, &study->subjects[finding->process]);
    if (set_words(row, study, finding) < 0)
        return NULL;
    set_site(row, study->profile, finding);
    set_releases(row, study->profile, finding);
    return TAKE(row);
}
