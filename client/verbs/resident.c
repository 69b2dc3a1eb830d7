/* faultctl resident: the memory that is still there, by who brought it in. */
#include "input/resident.h"
#include "cli/verb.h"
#include "input/load.h"
#include "output/destination.h"
#include "output/render.h"
#include "views/pprof.h"

#include <errno.h>

static int read_order(struct call *call, enum field_id *out)
{
    static const struct {
        const char *word;
        enum field_id field;
    } orders[] = {
        {"resident", FIELD_RESIDENT_BYTES}, {"growth", FIELD_GROWTH_BYTES}, {"touched", FIELD_TOUCHED_BYTES}};
    const char *word = call_option(call, "sort") ?: orders[0].word;

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        *out = orders[i].field;
        if (streq(word, orders[i].word))
            return 0;
    }
    return call_misuse(call, "--sort does not take '%s'; give one of resident, growth, touched", word);
}

/* With no window, the daemon answers from what it holds, and with only an end it would read all history. */
static int load_for_moment(struct call *call, enum resident_moment moment, struct profile **out)
{
    bool is_one_moment = moment == RESIDENT_AT_UNTIL && !query_has(call->query, QUERY_SINCE) &&
                         !query_groups_by(call->query, KEY_TIME);
    AUTO(query_free) struct query *asked = NULL;
    struct query *own = call->query;
    int64_t since_ns = 0, until_ns = 0, shifted_ns = 0;

    if (query_copy(own, &asked) < 0)
        return -ENOMEM;
    query_window(own, 0, &since_ns, &until_ns);
    query_window(own, 1, &since_ns, &shifted_ns);
    if (is_one_moment && until_ns == shifted_ns)
        query_set_time(asked, QUERY_SINCE, until_ns);
    if (is_one_moment && !call->operand_count && streq(call_option(call, "at"), "now")) {
        query_unset(asked, QUERY_SINCE);
        query_unset(asked, QUERY_UNTIL);
    }
    call->query = asked;
    int r = load_profile(call, 0, out);
    call->query = own;
    return r;
}

static int write_flame(const struct output_format *format, const struct export_job *job)
{
    AUTO(flame_free) struct flame *flame = NULL;
    int r = flame_new(false, &flame);

    r = r ?: flame_add(flame, job->profile, job->query, 0, &job->weight, 1) ?: flame_finish(flame);
    return r ?: format->write_flame(job, flame, 1);
}

static int export_stacks(struct call *call, struct resident *resident)
{
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(answer_free) struct answer *summary = NULL;
    int r = resident_head(resident, &summary) ?: destination_open(call, &destination);

    if (r < 0)
        return r;

    struct export_job job = {.profile = resident_as_faults(resident),
                             .query = resident_query(resident),
                             .weight = SORT_COUNT,
                             .summary = summary,
                             .counts_bytes = true,
                             .out = destination.stream};
    r = call->format->write_profile ? call->format->write_profile(&job) : write_flame(call->format, &job);
    r = r ?: destination_commit(call, &destination);
    if (r >= 0)
        warn_of_caveats(summary);
    return r;
}

static int run_resident(struct call *call)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(resident_free) struct resident *resident = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    enum resident_moment moment = RESIDENT_AT_END;
    enum field_id order = FIELD_RESIDENT_BYTES;
    int r = read_order(call, &order) ?: call_resident_moment(call, &moment);

    if (r == 0 && !call->format->write_row && query_groups_by(call->query, KEY_TIME))
        r = call_misuse(call, "--format %s shows one moment; choose it with --at", call->format->name);
    r = r ?: load_for_moment(call, moment, &profile);
    if (r == 0 && moment == RESIDENT_AT_UNTIL && !call->operand_count &&
        streq(call_option(call, "at"), "now"))
        r = query_set(call->query, "until", "now",
                      &call->error); /* The daemon's census is later than the question. */
    r = r
            ?: call_resident(call, profile, call->operand_count > 1 ? "this input" : call->operands[0],
                             moment, &resident);
    if (r != 0)
        return r;
    if (!call->format->write_row)
        return export_stacks(call, resident);
    return resident_answer(resident, order, &answer) ?: render_answer(call, answer);
}

static const struct option_spec options[] = {
    AT_OPTION,
    {"sort", 0, "ORDER", "resident (default), growth or touched"},
    {0},
};

VERB(.name = "resident", .position = 38, .operands = "[FILE...]",
     .summary = "the memory that is still resident, by who brought it in",
     .description = "Ranks anonymous memory by the code that first touched it (comm,caller unless\n"
                    "--by says otherwise), and checks the total against the kernel's own count.\n"
                    "GROWTH is the change since --since, and TOUCHED all that the code brought in.",
     .examples = "  faultctl resident -p 4242 --since 1h --sort growth\n"
                 "  faultctl resident --unit web.service --at peak --by stack -n 3\n"
                 "  faultctl resident --at 03:12 --by pid\n"
                 "  faultctl resident -p 4242 --format svg -o memory.svg",
     .groups = OPTIONS_READING | OPTIONS_GROUPING, .options = options, .writes_flames = true,
     .own_format = &format_pprof, .default_by = KEYS(KEY_COMM, KEY_CALLER), .run = run_resident);
