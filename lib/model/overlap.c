#include "model/overlap.h"

#include <errno.h>

enum side {
    SIDE_TO,
    SIDE_FROM,
    SIDE_COUNT,
};

/* When each side has more faults than the other. A span that is all zeros is empty. */
struct surplus {
    struct span spans[SIDE_COUNT];
};

struct comparison {
    uint32_t from_count;
    uint32_t *merged_ids; /* by fault of `from` */
    uint64_t (*counts)[SIDE_COUNT];
};

/* Sets `host` to that of a source that both have, as an id in `to`. */
static bool share_a_source(struct profile *to, const struct profile *from, text_id *host)
{
    PROFILE_FOREACH (from, TABLE_SOURCES, id) {
        struct source_row source = *profile_source(from, id);

        source.name = profile_string(to, profile_text(from, source.name));
        source.host = *host = profile_string(to, profile_text(from, source.host));
        /* A recording's source does not tell it from another of its format. */
        if (source.capture && profile_find(to, TABLE_SOURCES, &source))
            return true;
    }
    return false;
}

static void visit_faults(void *context, root_visitor *visitor, void *state)
{
    struct comparison *comparison = context;

    for (uint32_t id = 1; id <= comparison->from_count; id++) {
        comparison->merged_ids[id] = id;
        visitor(state, TABLE_FAULTS, &comparison->merged_ids[id]);
    }
}

static void widen(struct span *span, struct span more)
{
    *span = span->last_ns ? span_union(*span, more) : more;
}

static bool spans_meet(struct span a, struct span b)
{
    return a.last_ns && b.last_ns && a.first_ns <= b.last_ns && b.first_ns <= a.last_ns;
}

static int check_surpluses(const struct profile *merged, const struct comparison *comparison, text_id host)
{
    /* By process. Faults whose process was folded away are under 0, and may be anyone's. */
    AUTO_FREE struct surplus *surpluses =
        calloc(profile_count(merged, TABLE_PROCESSES) + 1, sizeof(*surpluses));

    if (!surpluses)
        return -ENOMEM;
    PROFILE_FOREACH (merged, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(merged, id);
        const uint64_t *counts = comparison->counts[id];
        uint32_t process = profile_thread(merged, fault->thread)->process;

        if (counts[SIDE_TO] != counts[SIDE_FROM] &&
            (!process || profile_process(merged, process)->host == host))
            widen(&surpluses[fault_has_stand_in(merged, fault) ? 0 : process]
                       .spans[counts[SIDE_TO] > counts[SIDE_FROM] ? SIDE_TO : SIDE_FROM],
                  fault->span);
    }
    for (uint32_t id = 0; id <= profile_count(merged, TABLE_PROCESSES); id++) {
        const struct span *own = surpluses[id].spans, *folded = surpluses[0].spans;

        if (spans_meet(own[SIDE_TO], own[SIDE_FROM]) || spans_meet(own[SIDE_TO], folded[SIDE_FROM]) ||
            spans_meet(folded[SIDE_TO], own[SIDE_FROM]))
            return -EEXIST;
    }
    return 0;
}

int profile_add_once(struct profile *to, const struct profile *from, const char *name, struct error *error)
{
    text_id host = 0;

    if (!share_a_source(to, from, &host))
        return profile_copy(to, from, NULL);

    uint32_t from_count = profile_count(from, TABLE_FAULTS);
    AUTO_FREE uint32_t *merged_ids = calloc(from_count + 1, sizeof(*merged_ids));
    AUTO_FREE uint64_t(*counts)[SIDE_COUNT] =
        calloc((size_t)profile_count(to, TABLE_FAULTS) + from_count + 1, sizeof(*counts));
    struct comparison comparison = {from_count, merged_ids, counts};

    if (!merged_ids || !counts)
        return -ENOMEM;
    PROFILE_FOREACH (to, TABLE_FAULTS, id)
        counts[id][SIDE_TO] = profile_fault(to, id)->count;

    int r = profile_copy_repeats(to, from, &(struct row_roots){visit_faults, &comparison});
    if (r < 0)
        return r;
    PROFILE_FOREACH (from, TABLE_FAULTS, id)
        counts[merged_ids[id]][SIDE_FROM] = profile_fault(from, id)->count;
    r = check_surpluses(to, &comparison, host);
    if (r == -EEXIST)
        error_format(
            error,
            "%s overlaps an earlier file from the same run of faultd, in other detail, so their faults "
            "might count twice; give one of them, or take each with --since and --until",
            name);
    return r;
}
