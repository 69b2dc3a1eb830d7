/* Describes each list. */
#include "top/levels.h"

#include "explain/explain.h"
#include "hypercalls/counts.h"
#include "views/memory.h"

#include <xxhash.h>

#define MEASURES FIELD_COUNT, FIELD_PERCENT, FIELD_TIME_NS, FIELD_MAJOR, FIELD_BYTES, FIELD_P99_NS
#define LONGEST_PATTERN 4000

static const struct level level_stacks = {
    .name = "stacks",
    .by = KEYS(KEY_STACK),
    .identity = FIELDS(FIELD_STACK, FIELD_COMPLETE),
    .columns = FIELDS(FIELD_COUNT, FIELD_PERCENT, FIELD_TIME_NS, FIELD_MAJOR, FIELD_CALL_PATH),
    .details = FIELDS(FIELD_INSTRUCTION, FIELD_STACK),
    .has_stacks = true,
};

static const struct level level_callers = {
    .name = "callers",
    .by = KEYS(KEY_CALLER),
    .identity = FIELDS(FIELD_CALLER, FIELD_CALLER_SOURCE),
    .columns = FIELDS(MEASURES, FIELD_CALLER, FIELD_CALLER_SOURCE),
    .label = FIELD_CALLER,
    .details = FIELDS(FIELD_CALLER, FIELD_CALLER_SOURCE),
    .inner = &level_stacks,
};

const struct level level_sites = {
    .name = "sites",
    .by = KEYS(KEY_IP, KEY_KIND),
    .identity = FIELDS(FIELD_IP, FIELD_OBJECT, FIELD_KIND),
    .columns = FIELDS(MEASURES, FIELD_KIND, FIELD_FUNCTION, FIELD_SOURCE, FIELD_OBJECT, FIELD_INSTRUCTION),
    .label = FIELD_FUNCTION,
    .details = FIELDS(FIELD_FUNCTION, FIELD_SOURCE, FIELD_INSTRUCTION, FIELD_OBJECT),
    .inner = &level_callers,
};

const struct level level_processes = {
    .name = "processes",
    .by = KEYS(KEY_PID),
    .identity = FIELDS(FIELD_PID, FIELD_STARTED),
    .columns = FIELDS(MEASURES, FIELD_PID, FIELD_COMM, FIELD_TOP_CAUSE, FIELD_TOP_CALLER),
    .label = FIELD_COMM,
    .inner = &level_sites,
    .is_scope = true,
};

const struct level level_units = {
    .name = "units",
    .by = KEYS(KEY_UNIT),
    .identity = FIELDS(FIELD_UNIT),
    .columns = FIELDS(MEASURES, FIELD_UNIT),
    .label = FIELD_UNIT,
    .inner = &level_processes,
    .is_scope = true,
};

static const struct level level_threads = {
    .name = "threads",
    .by = KEYS(KEY_PID, KEY_TID),
    .identity = FIELDS(FIELD_PID, FIELD_STARTED, FIELD_TID),
    .columns = FIELDS(MEASURES, FIELD_PID, FIELD_TID, FIELD_THREAD, FIELD_COMM),
    .label = FIELD_THREAD,
    .inner = &level_sites,
};

static const struct level level_mappings = {
    .name = "mappings",
    .by = KEYS(KEY_PID, KEY_MAPPING),
    .identity = FIELDS(FIELD_PID, FIELD_STARTED, FIELD_MAPPING),
    .columns = FIELDS(MEASURES, FIELD_PID, FIELD_COMM, FIELD_MAPPING),
    .label = FIELD_MAPPING,
    .details = FIELDS(FIELD_MAPPING),
    .inner = &level_sites,
};

static const struct level level_slow = {
    .name = "slow",
    .identity = FIELDS(FIELD_TIME, FIELD_TID),
    .columns = FIELDS(FIELD_TIME_NS, FIELD_TIME, FIELD_PID, FIELD_COMM, FIELD_CAUSE, FIELD_WAITED_FOR,
                      FIELD_LOCK_HOLDER, FIELD_CALLER),
    .details = FIELDS(FIELD_MAPPING, FIELD_OFFSET, FIELD_STACK),
    .empty = "No slow faults.",
    .view = slow_answer,
    .has_stacks = true,
};

static const struct level level_findings = {
    .name = "findings",
    .identity = FIELDS(FIELD_ID, FIELD_PID, FIELD_STARTED, FIELD_CALLER),
    .columns = FIELDS(FIELD_FAULTS, FIELD_TIME_NS, FIELD_PID, FIELD_COMM, FIELD_ID, FIELD_PHASE,
                      FIELD_GROWTH_RATE, FIELD_CALLER),
    .details = FIELDS(FIELD_SUMMARY, FIELD_ADVICE, FIELD_SETTINGS, FIELD_SAVING_NS, FIELD_TRADEOFF,
                      FIELD_STACK, FIELD_RELEASED_BY),
    .empty = "No findings.",
    .view = explain_answer,
    .has_stacks = true,
};

static int hypercalls_view(struct profile *profile, const struct query *query, struct answer **out)
{
    return guest_counts_answer(profile, query, GUEST_VIEW_HYPERCALLS, out);
}

static int vms_view(struct profile *profile, const struct query *query, struct answer **out)
{
    return guest_counts_answer(profile, query, GUEST_VIEW_VMS, out);
}

static const struct level level_hypercalls = {
    .name = "hypercalls",
    .identity = FIELDS(FIELD_PID, FIELD_TID, FIELD_ABI, FIELD_NR),
    .columns = FIELDS(FIELD_COUNT, FIELD_TID, FIELD_VCPU, FIELD_ABI, FIELD_NR, FIELD_NAME),
    .empty = "No hypercalls.",
    .view = hypercalls_view,
};

static const struct level level_vms = {
    .name = "vms",
    .by = KEYS(KEY_PID),
    .identity = FIELDS(FIELD_PID, FIELD_STARTED),
    .columns = FIELDS(FIELD_PID, FIELD_COMM, FIELD_VCPUS, FIELD_HYPERCALLS, FIELD_GUEST_FAULTS,
                      FIELD_HOST_FAULTS, FIELD_UNTRACED),
    .label = FIELD_COMM,
    .empty = "No hypercalls or guest faults.",
    .view = vms_view,
    .inner = &level_hypercalls,
};

const struct tab tabs[TAB_COUNT] = {
    {"Processes", &level_processes}, {"Threads", &level_threads},   {"Mappings", &level_mappings},
    {"Slow", &level_slow},           {"Findings", &level_findings}, {"VMs", &level_vms},
};

const struct level *level_find(const char *name, size_t *tab)
{
    for (*tab = 0; *tab < TAB_COUNT; ++*tab)
        if (streq(tabs[*tab].level->name, name))
            return tabs[*tab].level;
    *tab = 0;
    for (const struct level *level = &level_units; level; level = level->inner)
        if (streq(level->name, name))
            return level;
    return NULL;
}

static uint64_t hash_field(uint64_t seed, const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    if (type_is_text(value.type))
        return XXH3_64bits_withSeed(value.text, strlen(value.text), seed);
    if (value.type == VALUE_FLAG)
        return XXH3_64bits_withSeed(&value.flag, sizeof(value.flag), seed);
    if (value.type != VALUE_STACK)
        return XXH3_64bits_withSeed(&value.integer, value.type ? sizeof(value.integer) : 0, seed);
    /* A frame may have lost its address, or may have no name. */
    for (size_t i = 0; i < value.list->count; i++)
        seed = hash_field(hash_field(seed, value.list->items[i], FIELD_IP), value.list->items[i],
                          row_knows(value.list->items[i], FIELD_IP) ? FIELD_NONE : FIELD_FUNCTION);
    return seed;
}

uint64_t level_subject(const struct level *level, const struct row *row)
{
    uint64_t hash = 0;

    FIELDS_FOREACH (level->identity, field)
        hash = hash_field(hash, row, *field);
    return hash;
}

uint64_t level_identity(const struct level *level, const struct row *row)
{
    return level_subject(level, row) + row_flag(row, FIELD_OTHER);
}

/* The row passed the user's own filter of this kind, so nothing is lost by replacing it. */
static void narrow_to(struct query *query, enum query_option filter, struct value value)
{
    if (type_is_integer(value.type)) {
        query_unset(query, filter);
        query_add_id(query, filter, value.integer);
    }
    /* Any text matches itself, whatever it means as a glob, unless it reads as a negation. */
    if (type_is_text(value.type) && value.text[0] && value.text[0] != '!' &&
        strlen(value.text) <= LONGEST_PATTERN) {
        query_unset(query, filter);
        query_add_glob(query, filter, value.text);
    }
}

void level_narrow(const struct level *level, const struct row *row, struct query *query)
{
    narrow_to(query, QUERY_UNIT, row_get(row, FIELD_UNIT));
    narrow_to(query, QUERY_PID, row_get(row, FIELD_PID));
    narrow_to(query, QUERY_TID, row_get(row, FIELD_TID));
    narrow_to(query, QUERY_MAPPING, row_get(row, FIELD_MAPPING));
    narrow_to(query, QUERY_FUNCTION, row_get(row, FIELD_FUNCTION));
    narrow_to(query, QUERY_KIND, row_get(row, FIELD_KIND));
    if (level == &level_callers && !query_has(query, QUERY_UNDER))
        narrow_to(query, QUERY_UNDER, row_get(row, FIELD_CALLER));
}
