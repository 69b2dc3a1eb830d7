/* The counters as metrics. Their names and labels are permanent. */
#include "counters_private.h"

#include "hypercalls/names.h"
#include "metrics/exposition.h"
#include "model/words.h"

#include <stdio.h>

#define HISTOGRAM "faultd_fault_duration_seconds"

struct series {
    const char *cause, *unit;
    const struct cause_counters *counters;
};

typedef void series_writer(struct buffer *out, const char *name, const struct series *series);

static const char *unit_label(const struct counters *counters, uint32_t unit)
{
    return unit == NO_UNIT ? NULL : counters->units[unit].name;
}

static uint64_t timed_faults(const struct cause_counters *counters)
{
    uint64_t count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(counters->buckets); i++)
        count += counters->buckets[i];
    return count;
}

static void write_faults(struct buffer *out, const char *name, const struct series *series)
{
    expose_count(out, name, LABELS("cause", series->cause, "unit", series->unit), series->counters->faults);
}

static void write_major(struct buffer *out, const char *name, const struct series *series)
{
    if (series->cause)
        expose_count(out, name, LABELS("cause", series->cause, "unit", series->unit),
                     series->counters->major);
}

static void write_time(struct buffer *out, const char *name, const struct series *series)
{
    if (timed_faults(series->counters))
        expose_seconds(out, name, LABELS("cause", series->cause, "unit", series->unit),
                       series->counters->time_ns);
}

static void write_histogram(struct buffer *out, UNUSED const char *name, const struct series *series)
{
    uint64_t count = 0;

    if (!timed_faults(series->counters))
        return;
    for (unsigned i = 0; i <= BOUND_COUNT; i++) {
        char bound[24] = "+Inf";

        if (i < BOUND_COUNT)
            snprintf(bound, sizeof(bound), "%.10g", (double)(1ULL << (FIRST_BOUND_BITS + 2 * i)) / SECOND);
        count += series->counters->buckets[i];
        expose_count(out, HISTOGRAM "_bucket",
                     LABELS("cause", series->cause, "unit", series->unit, "le", bound), count);
    }
    write_time(out, HISTOGRAM "_sum", series);
    expose_count(out, HISTOGRAM "_count", LABELS("cause", series->cause, "unit", series->unit), count);
}

static void expose_by_cause(const struct counters *counters, struct buffer *out)
{
    static const struct {
        const char *name, *type, *help;
        series_writer *write;
    } families[] = {
        {"faultd_faults_total", "counter", "Page faults.", write_faults},
        {"faultd_major_faults_total", "counter", "Page faults that the kernel counted as major.",
         write_major},
        {"faultd_fault_seconds_total", "counter", "Time that threads spent in page faults.", write_time},
        {HISTOGRAM, "histogram", "How long each timed page fault took.", write_histogram},
    };

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        expose_family(out, families[i].name, families[i].type, families[i].help);
        for (uint32_t unit = 0; unit < counters->unit_count; unit++) {
            for (unsigned cause = 0; cause < CAUSE_COUNT; cause++) {
                struct series series = {cause_word(cause), unit_label(counters, unit),
                                        &counters->units[unit].causes[cause]};

                if (series.counters->faults)
                    families[i].write(out, families[i].name, &series);
            }
        }
    }
}

static void expose_by_unit(const struct counters *counters, struct buffer *out)
{
    static const struct {
        const char *name, *help;
        size_t offset;
    } families[] = {
        {"faultd_estimated_faults_total", "Page faults that the budget left without a measured duration.",
         offsetof(struct unit_counters, estimated)},
        {"faultd_untraced_faults_total",
         "Page faults that the kernel took for a process, as in MAP_POPULATE.",
         offsetof(struct unit_counters, untraced)},
        {"faultd_guest_faults_total", "Faults of KVM guests on their memory.",
         offsetof(struct unit_counters, guest_faults)},
    };

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        expose_family(out, families[i].name, "counter", families[i].help);
        for (uint32_t unit = 0; unit < counters->unit_count; unit++) {
            uint64_t count = *(const uint64_t *)((const char *)&counters->units[unit] + families[i].offset);

            if (count)
                expose_count(out, families[i].name, LABELS("unit", unit_label(counters, unit)), count);
        }
    }
}

static void expose_hypercalls(const struct counters *counters, struct buffer *out)
{
    expose_family(out, "faultd_hypercalls_total", "counter", "Hypercalls of KVM guests.");
    TABLE_FOREACH (counters->hypercalls, id) {
        const struct hypercall_counter *calls = table_row(counters->hypercalls, id);

        expose_count(out, "faultd_hypercalls_total",
                     LABELS("abi", hypercall_abi_word(calls->abi), "name", calls->name ?: "[other]", "unit",
                            unit_label(counters, calls->unit)),
                     calls->count);
    }
}

void counters_expose(struct counters *counters, int64_t unix_ns, struct buffer *out)
{
    expose_by_cause(counters, out);
    expose_by_unit(counters, out);
    expose_hypercalls(counters, out);
    counters->exposed_ns = unix_ns;
}
