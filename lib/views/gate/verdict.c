/* Decides a gate, and words the reason. */
#include "views/gate.h"

#include "base/buffer.h"
#include "base/human.h"
#include "evidence.h"
#include "query/frames.h"
#include "query/options.h"

#include <inttypes.h>

/* " (mlock, called by setup)", as far as that is known. */
static void append_call(struct buffer *out, struct profile *profile, uint32_t stack)
{
    const char *call =
        profile_text(profile, frame_innermost(profile, profile_stack(profile, stack)->frame).function);
    const char *caller = profile_text(profile, frame_caller(profile, stack, 0).function);

    if (call)
        buffer_printf(out, " (mostly in %s%s%s)", call, caller ? ", called by " : "", caller ?: "");
}

static void append_count(struct buffer *out, struct profile *profile, const struct gate_count *count)
{
    buffer_printf(out, "%s fault%s", human_count(count->certain).text, count->certain == 1 ? "" : "s");
    if (!count->untraced)
        return;
    if (count->untraced == count->certain)
        buffer_printf(out, ", all untraced");
    else
        buffer_printf(out, ", %s of them untraced", human_count(count->untraced).text);
    append_call(out, profile, count->untraced_stack);
}

static void append_undecided(struct buffer *out, struct profile *profile, const struct gate_count *count)
{
    buffer_printf(out, "%s faults", human_count(count->undecided).text);
    append_call(out, profile, count->undecided_stack);
    buffer_printf(out, " lack the detail that the filters ask about, and may pass them");
}

/* A profile names only code and mappings that took a fault, so it cannot tell that such a name is mistyped.
 */
static void append_unchecked_name(struct buffer *out, const struct query *query)
{
    enum query_option option =
        query_first_of(query, QUERY_OPTIONS(QUERY_FUNCTION, QUERY_UNDER, QUERY_OBJECT, QUERY_MAPPING));

    if (option != QUERY_OPTION_COUNT)
        buffer_printf(out, "%sno fault passed --%s, and faultd cannot check that the name exists",
                      out->size ? "; " : "", query_option_name(option));
}

static int finish(struct gate_verdict *out, bool passes, const struct buffer *reason)
{
    out->passes = passes;
    error_format(&out->reason, "%s", reason->data ?: "");
    return reason->error;
}

int gate_check_count(struct profile *profile, const struct query *query, uint64_t most,
                     struct gate_verdict *out)
{
    AUTO_BUFFER struct buffer reason = {0};
    struct gate_count count;
    struct error doubt;
    int r = gate_count_faults(profile, query, &count) ?: gate_find_doubt(profile, query, &doubt);

    if (r != 0)
        return r;
    if (count.certain <= most && (doubt.text[0] || count.certain + count.undecided > most)) {
        buffer_printf(&reason, "cannot tell whether --max-faults %" PRIu64 " holds: %s", most, doubt.text);
        if (!doubt.text[0])
            append_undecided(&reason, profile, &count);
        return finish(out, false, &reason);
    }
    append_count(&reason, profile, &count);
    buffer_printf(&reason, ": %s --max-faults %" PRIu64 " allows",
                  count.certain > most ? "more than" : "within what", most);
    if (!count.certain)
        append_unchecked_name(&reason, query);
    return finish(out, count.certain <= most, &reason);
}

static bool grew(uint64_t before, uint64_t after, uint64_t base, double percent)
{
    return after > before && (double)(after - before) * 100 > (double)base * percent;
}

static void append_growth(struct buffer *out, struct profile *profile, const struct gate_count counts[2],
                          bool are_major)
{
    buffer_printf(out, "%s %sfaults before, %s after", human_count(counts[0].certain).text,
                  are_major ? "major " : "", human_count(counts[1].certain).text);
    if (counts[0].certain)
        buffer_printf(out, " (%+.1f%%)", 100 * ((double)counts[1].certain / (double)counts[0].certain - 1));
    if (!counts[0].untraced && !counts[1].untraced)
        return;
    buffer_printf(out, ", of which %s and %s untraced", human_count(counts[0].untraced).text,
                  human_count(counts[1].untraced).text);
    if (counts[1].untraced > counts[0].untraced)
        append_call(out, profile, counts[1].untraced_stack);
}

/* Appends nothing if the two counts can be trusted. */
static int append_doubt(struct buffer *out, struct profile *const profiles[2], const struct query *query)
{
    static const char *const sides[] = {"before", "after"};

    for (size_t side = 0; side < ARRAY_SIZE(sides); side++) {
        struct error doubt;
        int r = gate_find_doubt(profiles[side], query, &doubt);

        if (r < 0 || doubt.text[0])
            return r ?: buffer_printf(out, "in the run %s, %s", sides[side], doubt.text);
    }
    return 0;
}

/* Faults that may pass the filters are harmless as long as both runs have them. */
static void append_hidden_growth(struct buffer *out, struct profile *after, enum query_sort measure,
                                 const struct gate_count counts[2], double percent)
{
    uint64_t most_before = counts[0].certain + counts[0].undecided;

    if (measure == SORT_TIME && grew(counts[0].untraced, counts[1].untraced, counts[0].certain, percent)) {
        buffer_printf(out, "untraced faults, which have no time, grew from %s to %s",
                      human_count(counts[0].untraced).text, human_count(counts[1].untraced).text);
    } else if (measure == SORT_TIME
                   ? grew(counts[0].undecided, counts[1].undecided, most_before, percent)
                   : grew(most_before, counts[1].certain + counts[1].undecided, most_before, percent)) {
        buffer_printf(out, "in the run after, ");
        append_undecided(out, after, &counts[1]);
    }
}

int gate_check_growth(struct profile *before, struct profile *after, const struct query *query,
                      double percent, struct gate_verdict *out)
{
    AUTO(query_free) struct query *counted = NULL;
    AUTO_BUFFER struct buffer reason = {0}, doubt = {0};
    enum query_sort measure = query_sort(query);
    struct gate_count counts[2];
    int r = query_copy(query, &counted);

    if (r == 0 && measure == SORT_MAJOR)
        r = query_set(counted, query_option_name(QUERY_MAJOR), "true", NULL);
    r = r ?: gate_count_faults(before, counted, &counts[0]) ?: gate_count_faults(after, counted, &counts[1]);
    r = r ?: append_doubt(&doubt, (struct profile *[]){before, after}, counted);
    if (r != 0)
        return r;
    if (!doubt.size && measure != SORT_TIME &&
        grew(counts[0].certain, counts[1].certain, counts[0].certain, percent)) {
        append_growth(&reason, after, counts, measure == SORT_MAJOR);
        buffer_printf(&reason, ": more than --fail-above %g%% allows", percent);
        return finish(out, false, &reason);
    }
    if (!doubt.size)
        append_hidden_growth(&doubt, after, measure, counts, percent);
    if (doubt.size || doubt.error) {
        buffer_printf(&reason, "cannot tell whether --fail-above %g%% holds: %s", percent, doubt.data ?: "");
        return finish(out, false, &reason);
    }
    if (gate_has_recording(after))
        buffer_printf(&reason, "--fail-above left out untraced faults, which other tools do not record");
    if (!counts[0].certain && !counts[1].certain)
        append_unchecked_name(&reason, query);
    return finish(out, true, &reason);
}
