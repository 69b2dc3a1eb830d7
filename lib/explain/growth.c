#include "growth.h"

#include "base/clock.h"
#include "finding.h"
#include "query/growth.h"
#include "query/profile_fields.h"
#include "query/reuse.h"

#include <inttypes.h>

#define SURE_NS (10.0 * MINUTE)
#define SMALLEST_PAGE 4096.0

static double grown_bytes(const struct growth *growth)
{
    return growth->bytes_per_second * span_ns(growth->span) / SECOND;
}

/* A process's timed first touches, which tell what its new memory costs. */
struct price {
    double time_ns, bytes;
};

/* By process. NULL for lack of memory. */
static struct price *prices_of_memory(const struct profile *profile)
{
    struct price *prices = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(*prices));

    for (uint32_t id = 1; prices && id <= profile_count(profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(profile, id);
        struct price *price = &prices[profile_thread(profile, fault->thread)->process];

        if (fault->cause == CAUSE_ZERO_FILL && fault->time_ns && fault->wait != WAIT_CPU) {
            price->time_ns += (double)fault->time_ns;
            price->bytes += (double)fault->bytes;
        }
    }
    return prices;
}

/* Memory that is bounded is reused, so it takes no more faults. */
static double saving_ns(const struct growth *growth, struct price price)
{
    return grown_bytes(growth) *
           (price.bytes ? price.time_ns / price.bytes : UNTIMED_FAULT_NS / SMALLEST_PAGE);
}

static void describe_site(struct buffer *text, const struct growth *growth)
{
    if (growth->site_bytes)
        buffer_printf(text, " This code first touched ~%.0f%% of that, and now has ~%s.",
                      100 * growth->site_bytes_per_second / growth->bytes_per_second,
                      human_bytes((double)growth->site_bytes).text);
    else
        buffer_printf(text, " No one caller stands out: it is spread over many, or came without a fault that "
                            "faultd can place.");
}

static void describe_limit(struct buffer *text, const struct growth *growth)
{
    if (growth->was_killed)
        buffer_printf(text, " It was then killed for lack of memory.");
    else if (growth->time_left_ns >= 0)
        buffer_printf(text, " At this rate its cgroup reaches its limit of %s in ~%s.",
                      human_bytes((double)growth->memory_limit).text,
                      human_period((double)growth->time_left_ns).text);
}

static int set_words(struct row *row, struct profile *profile, const struct growth *growth, bool is_reused)
{
    AUTO_BUFFER struct buffer summary = {0}, advice = {0};

    buffer_printf(&summary, "Its memory rose by ~%s in %s, and did not level off.",
                  human_bytes(grown_bytes(growth)).text, human_period(span_ns(growth->span)).text);
    describe_site(&summary, growth);
    describe_limit(&summary, growth);
    if (is_reused)
        buffer_printf(&summary, " Caution: " REUSE_CAUTION ".");
    buffer_printf(&advice,
                  "Find what keeps the memory that this code takes%s, and free it or give it a bound.",
                  is_reused ? ", or that other code takes from the same allocator" : "");
    if (span_ns(growth->span) < SURE_NS && !growth->was_killed)
        buffer_printf(&advice, " A cache or a collected heap that is still filling looks the same, so if in "
                               "doubt, watch for longer.");
    buffer_printf(&advice, " `faultctl resident -p %" PRIu32 " --by stack` lists every holder.",
                  profile_process(profile, growth->process)->pid);
    row_set_text(row, FIELD_SUMMARY, summary.data);
    row_set_text(row, FIELD_ADVICE, advice.data);
    row_set_text(row, FIELD_TRADEOFF,
                 "What is dropped must be fetched or computed again when it is next needed.");
    return summary.error ?: advice.error;
}

static struct row *growth_row(struct profile *profile, const struct growth *growth, const struct reuse *reuse,
                              struct price price)
{
    const struct fault_row *site = &growth->site;
    AUTO(row_unref) struct row *row = row_new();

    row_set_text(row, FIELD_ID, "growth");
    row_set_growth(row, profile, growth);
    row_set_count(row, FIELD_BYTES, whole(grown_bytes(growth)));
    row_mark_estimate(row, FIELD_BYTES, true);
    row_set_count(row, FIELD_SAVING_NS, whole(saving_ns(growth, price)));
    row_mark_estimate(row, FIELD_SAVING_NS, true);
    row_set_count(row, FIELD_RESIDENT_BYTES, growth->resident_bytes);
    row_set_text(row, FIELD_PHASE, "steady");
    row_set_time(row, FIELD_SINCE, growth->span.first_ns);
    row_set_time(row, FIELD_UNTIL, growth->span.last_ns);
    row_set_name(row, FIELD_CGROUP, profile, growth->cgroup);
    row_set_nonzero(row, FIELD_MEMORY_LIMIT, growth->memory_limit);
    row_set_name(row, FIELD_MAPPING, profile, profile_mapping(profile, site->mapping)->name);
    row_set_stack(row, FIELD_STACK, profile, site->stack, site->frame);
    row_set_flag(row, FIELD_COMPLETE, profile_stack(profile, site->stack)->complete);
    row_set_percent(row, FIELD_STACK_PERCENT, whole(growth->site_bytes_per_second),
                    whole(growth->bytes_per_second));
    row_mark_estimate(row, FIELD_STACK_PERCENT, true);
    return set_words(row, profile, growth, reuse_is_possible(reuse, site)) < 0 ? NULL : TAKE(row);
}

int growth_add_findings(struct profile *profile, const struct query *query, struct row_list *rows)
{
    AUTO_BUFFER struct buffer growths = {0};
    AUTO(reuse_free) struct reuse *reuse = NULL;
    int r = growth_find(profile, query, censuses_recorded(profile), &growths);

    if (r < 0 || !growths.size)
        return r;

    AUTO_FREE struct price *prices = prices_of_memory(profile);
    r = prices ? reuse_new(profile, &reuse) : -ENOMEM;
    GROWTHS_FOREACH (&growths, growth)
        r = r ?: row_list_add(rows, growth_row(profile, growth, reuse, prices[growth->process]));
    return r;
}
