/* Describes each list. */
#include "top/levels.h"

#include "explain/explain.h"
#include "hypercalls/counts.h"
#include "output/cells.h"
#include "views/memory.h"

#define MEASURES "count,percent,time_ns,major,bytes,p99_ns,"
#define LONGEST_PATTERN 4000

static const struct level level_stacks = {
    .name = "stacks",
    .by = "stack",
    .identity = "stack,complete",
    .columns = "count,percent,time_ns,major,path",
    .details = "instruction,stack",
    .has_stacks = true,
};

static const struct level level_callers = {
    .name = "callers",
    .by = "caller",
    .identity = "caller,caller_source",
    .columns = MEASURES "caller,caller_source",
    .label = "caller",
    .details = "caller,caller_source",
    .inner = &level_stacks,
};

const struct level level_sites = {
    .name = "sites",
    .by = "ip,kind",
    .identity = "ip,object,kind",
    .columns = MEASURES "kind,function,source,object,instruction",
    .label = "function",
    .details = "function,source,instruction,object",
    .inner = &level_callers,
};

const struct level level_processes = {
    .name = "processes",
    .by = "pid",
    .identity = "pid,started",
    .columns = MEASURES "pid,comm,top_cause,top_caller",
    .label = "comm",
    .inner = &level_sites,
    .is_scope = true,
};

const struct level level_units = {
    .name = "units",
    .by = "unit",
    .identity = "unit",
    .columns = MEASURES "unit",
    .label = "unit",
    .inner = &level_processes,
    .is_scope = true,
};

static const struct level level_threads = {
    .name = "threads",
    .by = "pid,tid",
    .identity = "pid,started,tid",
    .columns = MEASURES "pid,tid,thread,comm",
    .label = "thread",
    .inner = &level_sites,
};

static const struct level level_mappings = {
    .name = "mappings",
    .by = "pid,mapping",
    .identity = "pid,started,mapping",
    .columns = MEASURES "pid,comm,mapping",
    .label = "mapping",
    .details = "mapping",
    .inner = &level_sites,
};

static const struct level level_slow = {
    .name = "slow",
    .identity = "time,tid",
    .columns = "time_ns,time,pid,comm,cause,waited_for,lock_holder,caller",
    .details = "mapping,offset,stack",
    .empty = "No slow faults.",
    .view = slow_to_json,
    .has_stacks = true,
};

static const struct level level_findings = {
    .name = "findings",
    .identity = "id,pid,started,caller",
    .columns = "faults,time_ns,pid,comm,id,phase,caller",
    .details = "summary,advice,settings,tradeoff,stack,released_by",
    .empty = "No findings.",
    .view = explain_to_json,
    .has_stacks = true,
};

static int hypercalls_view(struct profile *profile, const struct query *query, json_t **out)
{
    return guest_counts_to_json(profile, query, GUEST_VIEW_HYPERCALLS, out);
}

static int vms_view(struct profile *profile, const struct query *query, json_t **out)
{
    return guest_counts_to_json(profile, query, GUEST_VIEW_VMS, out);
}

static const struct level level_hypercalls = {
    .name = "hypercalls",
    .identity = "pid,tid,abi,nr",
    .columns = "count,tid,vcpu,abi,nr,name",
    .empty = "No hypercalls.",
    .view = hypercalls_view,
};

static const struct level level_vms = {
    .name = "vms",
    .by = "pid",
    .identity = "pid,started",
    .columns = "pid,comm,vcpus,hypercalls,guest_faults,host_faults,untraced",
    .label = "comm",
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

bool next_name(const char **list, char name[32])
{
    size_t length = *list ? strcspn(*list, ",") : 0;

    if (!length)
        return false;
    snprintf(name, 32, "%.*s", (int)length, *list);
    *list += length + ((*list)[length] == ',');
    return true;
}

void level_identity(const struct level *level, json_t *row, struct buffer *out)
{
    char name[32];

    buffer_clear(out);
    for (const char *list = level->identity; next_name(&list, name);) {
        json_t *value = json_object_get(row, name);

        for (size_t i = 0; i < json_array_size(value); i++)
            buffer_printf(out, "%s ", text_field(json_array_get(value, i), "ip") ?: "");
        if (!json_is_array(value))
            value_append(out, value);
        buffer_append(out, "\n", 1);
    }
    buffer_printf(out, "%d", json_is_true(json_object_get(row, "other")));
}

static void narrow_to(struct query *query, const char *filter, json_t *value)
{
    AUTO_BUFFER struct buffer pattern = {0};

    if (json_is_integer(value))
        value_append(&pattern, value);
    else if (json_is_string(value))
        buffer_printf(&pattern, "%s", json_string_value(value));
    /* Any text matches itself, whatever it means as a glob, unless it reads as a negation. */
    if (!pattern.size || pattern.size > LONGEST_PATTERN || pattern.data[0] == '!')
        return;
    /* The row passed the user's own filter of this name, so nothing is lost by replacing it. */
    query_unset(query, filter);
    query_set(query, filter, pattern.data, NULL);
}

void level_narrow(const struct level *level, json_t *row, struct query *query)
{
    static const char *const filters[] = {"unit", "pid", "tid", "mapping", "function", "kind"};

    for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
        narrow_to(query, filters[i], json_object_get(row, filters[i]));
    if (level == &level_callers && !query_has(query, "under"))
        narrow_to(query, "under", json_object_get(row, "caller"));
}
