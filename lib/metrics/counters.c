#include "counters_private.h"

#include "base/text.h"
#include "hypercalls/names.h"
#include "model/samples.h"
#include "query/estimate.h"
#include "query/unit.h"

#include <errno.h>

#define MAX_HYPERCALL_SERIES 8192 /* more than every name in every unit */
#define NO_PLACE UINT8_MAX

static const enum table_id counted_tables[] = {TABLE_FAULTS, TABLE_HYPERCALLS, TABLE_GUEST_FAULTS};

struct amount {
    uint64_t count;
    uint64_t time_ns;
    uint64_t weight;
};

/* What the rows of the counted tables have in common. */
struct entry {
    struct amount amount;
    uint32_t thread;
    int64_t last_ns;
};

struct pass {
    struct counters *counters;
    struct profile *profile;
    bool admits;           /* units may be given a place */
    uint8_t *places;       /* by thread: 0 until it is looked up, then its unit plus one, or NO_PLACE */
    struct profile *gains; /* a view with what the fault rows have gained, if any fault was skipped */
};

int counters_new(struct counters **out)
{
    AUTO(counters_free) struct counters *counters = calloc(1, sizeof(*counters));

    if (!counters || table_new(sizeof(struct hypercall_counter), offsetof(struct hypercall_counter, count),
                               MAX_HYPERCALL_SERIES, &counters->hypercalls) < 0)
        return -ENOMEM;
    strcpy(counters->units[OTHER_UNITS].name, "[other]");
    counters->unit_count = FIRST_UNIT;
    *out = TAKE(counters);
    return 0;
}

void counters_free(struct counters *counters)
{
    if (!counters)
        return;
    for (int table = 0; table < TABLE_COUNT; table++)
        buffer_release(&counters->seen[table]);
    table_free(counters->hypercalls);
    free(counters);
}

static struct entry entry_of(const struct profile *profile, enum table_id table, uint32_t id)
{
    const void *row = profile_row(profile, table, id);
    const struct fault_row *fault = row;
    const struct hypercall_row *calls = row;
    const struct guest_fault_row *guest = row;

    if (table == TABLE_FAULTS)
        return (struct entry){
            {fault->count, fault->time_ns, fault->weight}, fault->thread, fault->span.last_ns};
    if (table == TABLE_HYPERCALLS)
        return (struct entry){{calls->count, 0, 0}, calls->thread, calls->span.last_ns};
    return (struct entry){{guest->count, 0, 0}, guest->thread, guest->span.last_ns};
}

/* Only a unit whose last values have long been on show gives way, so nothing goes unreported. */
static uint32_t free_a_place(struct counters *counters)
{
    uint32_t idlest = FIRST_UNIT;

    if (counters->unit_count < ARRAY_SIZE(counters->units))
        return counters->unit_count++;
    for (uint32_t unit = FIRST_UNIT; unit < counters->unit_count; unit++)
        if (counters->units[unit].active_ns < counters->units[idlest].active_ns)
            idlest = unit;
    if (counters->units[idlest].active_ns > counters->exposed_ns - COUNTERS_IDLE_NS)
        return OTHER_UNITS;
    for (uint32_t id = table_count(counters->hypercalls); id > 0; id--)
        if (((struct hypercall_counter *)table_row(counters->hypercalls, id))->unit == idlest)
            table_remove(counters->hypercalls, id);
    return idlest;
}

static uint32_t find_place(const struct pass *pass, const struct entry *entry)
{
    struct counters *counters = pass->counters;
    text_id text = unit_of_cgroup(pass->profile, profile_thread(pass->profile, entry->thread)->cgroup);
    AUTO_BUFFER struct buffer name = {.limit = MAX_UNIT_NAME};

    if (!text)
        return NO_UNIT;
    text_append_printable(&name, profile_text(pass->profile, text));
    if (name.error)
        return OTHER_UNITS;
    for (uint32_t unit = FIRST_UNIT; unit < counters->unit_count; unit++)
        if (streq(counters->units[unit].name, name.data))
            return unit;
    if (!pass->admits)
        return NO_PLACE;

    uint32_t unit = free_a_place(counters);
    if (unit != OTHER_UNITS) {
        counters->units[unit] =
            (struct unit_counters){.active_ns = MAX(entry->last_ns, counters->exposed_ns)};
        memcpy(counters->units[unit].name, name.data, name.size);
    }
    return unit;
}

static uint32_t place_of(const struct pass *pass, const struct entry *entry)
{
    uint8_t *place = &pass->places[entry->thread];

    if (!*place || (*place == NO_PLACE && pass->admits))
        *place = MIN(find_place(pass, entry) + 1, NO_PLACE);
    return *place == NO_PLACE ? NO_PLACE : *place - 1;
}

static void add_faults(struct unit_counters *unit, const struct fault_row *fault)
{
    struct cause_counters *cause = &unit->causes[fault->cause < CAUSE_COUNT ? fault->cause : CAUSE_UNKNOWN];

    if (fault->flags & FAULT_UNTRACED) {
        unit->untraced += fault->count;
        return;
    }
    cause->faults += fault->count;
    cause->major += fault->severity == SEVERITY_MAJOR ? fault->count : 0;
    unit->estimated += fault->flags & (FAULT_ESTIMATED | FAULT_SKIPPED) ? fault->count : 0;
    if (fault->latency) {
        cause->time_ns += fault->time_ns;
        cause->buckets[MIN(MAX(fault->latency - FIRST_BOUND_BITS + 1, 0) / 2, BOUND_COUNT)] += fault->count;
    }
}

static uint64_t unit_of_fault(void *context, const struct fault_row *fault)
{
    return ((const struct pass *)context)->places[fault->thread];
}

/* The new faults rest on the new samples, so what is already counted never has to change. */
static void add_estimates(struct pass *pass)
{
    AUTO(profile_free) struct profile *view = NULL;

    /* Without memory for estimates, the faults are still counted, as having no cause. */
    profile_estimate(pass->gains, NULL, (struct grouping){unit_of_fault, pass, true, true}, &view);

    const struct profile *gains = view ?: pass->gains;
    PROFILE_FOREACH (gains, TABLE_FAULTS, id)
        add_faults(&pass->counters->units[pass->places[profile_fault(gains, id)->thread] - 1],
                   profile_fault(gains, id));
}

static void add_fault_gain(const struct pass *pass, struct unit_counters *unit, uint32_t id,
                           struct amount gain)
{
    struct fault_row fault = *profile_fault(pass->profile, id);

    fault.count = gain.count;
    fault.time_ns = gain.time_ns;
    fault.weight = gain.weight;
    if (!pass->gains || !profile_append(pass->gains, TABLE_FAULTS, &fault))
        add_faults(unit, &fault);
}

static void add_hypercalls(struct counters *counters, uint32_t unit, const struct hypercall_row *calls,
                           uint64_t count)
{
    struct hypercall_counter key = {hypercall_name(calls->abi, calls->nr), unit, calls->abi, 0};
    struct hypercall_counter *counter = table_upsert(counters->hypercalls, &key);

    if (counter)
        counter->count += count;
}

static void add_gains(const struct pass *pass, enum table_id table)
{
    struct amount *seen = (struct amount *)pass->counters->seen[table].data;

    PROFILE_FOREACH (pass->profile, table, id) {
        struct entry entry = entry_of(pass->profile, table, id);
        struct amount before = seen[id - 1];
        uint32_t place = entry.amount.count > before.count ? place_of(pass, &entry) : NO_PLACE;

        if (place == NO_PLACE)
            continue;
        struct unit_counters *unit = &pass->counters->units[place];
        struct amount gain = {entry.amount.count - before.count,
                              MAX(entry.amount.time_ns, before.time_ns) - before.time_ns,
                              MAX(entry.amount.weight, before.weight) - before.weight};
        seen[id - 1] = entry.amount;
        unit->active_ns = MAX(unit->active_ns, MAX(entry.last_ns, pass->counters->exposed_ns));
        if (table == TABLE_FAULTS)
            add_fault_gain(pass, unit, id, gain);
        else if (table == TABLE_HYPERCALLS)
            add_hypercalls(pass->counters, place, profile_hypercall(pass->profile, id), gain.count);
        else
            unit->guest_faults += gain.count;
    }
}

static int make_room(struct counters *counters, const struct profile *profile)
{
    for (size_t i = 0; i < ARRAY_SIZE(counted_tables); i++) {
        struct buffer *seen = &counters->seen[counted_tables[i]];
        size_t size = MAX(profile_count(profile, counted_tables[i]) * sizeof(struct amount), seen->size);
        int r = buffer_reserve(seen, size - seen->size);

        if (r < 0)
            return r;
        memset(seen->data + seen->size, 0, size - seen->size);
        seen->size = size;
    }
    return 0;
}

void counters_update(struct counters *counters, struct profile *profile)
{
    AUTO_FREE uint8_t *places = calloc(profile_count(profile, TABLE_THREADS) + 1, 1);
    AUTO(profile_free) struct profile *gains = NULL;

    if (counters->must_skip)
        counters_skip(counters, profile);
    if (!places || counters->must_skip || make_room(counters, profile) < 0)
        return;
    if (profile_has_skipped_faults(profile) && profile_new_view(profile, &gains) < 0)
        return;
    /* The known units go first: one that has just woken up must not lose its place. */
    for (int admits = false; admits <= true; admits++)
        for (size_t i = 0; i < ARRAY_SIZE(counted_tables); i++)
            add_gains(&(struct pass){counters, profile, admits, places, gains}, counted_tables[i]);
    if (gains)
        add_estimates(&(struct pass){counters, profile, true, places, gains});
}

void counters_skip(struct counters *counters, const struct profile *profile)
{
    for (size_t i = 0; i < ARRAY_SIZE(counted_tables); i++)
        buffer_clear(&counters->seen[counted_tables[i]]);
    counters->must_skip = make_room(counters, profile) < 0;
    for (size_t i = 0; !counters->must_skip && i < ARRAY_SIZE(counted_tables); i++) {
        struct amount *seen = (struct amount *)counters->seen[counted_tables[i]].data;

        PROFILE_FOREACH (profile, counted_tables[i], id)
            seen[id - 1] = entry_of(profile, counted_tables[i], id).amount;
    }
}
