#include "environment.h"

#include <stdio.h>

#define LONGEST_START 96

const struct source_row *host_of(const struct diagnosis *d)
{
    text_id host = profile_process(d->profile, d->finding->process)->host;
    const struct source_row *latest = profile_source(d->profile, 0);

    PROFILE_FOREACH (d->profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(d->profile, id);

        if (source->host == host && source->huge_pages && source->ended_ns >= latest->ended_ns)
            latest = source;
    }
    return latest;
}

struct setting setting_of(const struct diagnosis *d, const char *start)
{
    return settings_find(profile_text(d->profile, profile_process(d->profile, d->finding->process)->settings),
                         start);
}

static struct setting variable_of(const struct diagnosis *d, const char *name, const char *value_start)
{
    char start[LONGEST_START];

    snprintf(start, sizeof(start), "%s=%s", name, value_start);
    return setting_of(d, start);
}

/* Starts one more word of the settings. */
static struct buffer *next_setting(struct diagnosis *d, bool is_in_force)
{
    d->has_known_setting |= is_in_force;
    d->has_new_setting |= !is_in_force;
    buffer_append(&d->settings, " ", d->settings.size > 0);
    return &d->settings;
}

static void mention_old_value(struct diagnosis *d, const char *name, const struct setting *old)
{
    if (old->is_set && !streq(old->value, SETTING_HIDDEN))
        buffer_printf(&d->summary, " It runs with %s=%s.", name, old->value);
}

void suggest_variable(struct diagnosis *d, const char *name, const char *value)
{
    struct setting old = variable_of(d, name, "");

    mention_old_value(d, name, &old);
    buffer_printf(next_setting(d, streq(old.value, value)), "%s=%s", name, value);
}

/* Whether an item of `list` starts with the first `size` bytes of `start`. */
static bool has_item(const char *list, const char *separator, const char *start, size_t size, bool is_whole)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, separator);
        if (strncmp(list, start, size) == 0 && (!is_whole || length == size))
            return true;
    }
    return false;
}

void suggest_items(struct diagnosis *d, const char *name, char separator, const char *items)
{
    const char between[] = {separator, '\0'};
    struct setting old = variable_of(d, name, "");
    bool is_in_force = true;
    size_t size;

    mention_old_value(d, name, &old);
    for (const char *item = items; *item; item += size + (item[size] != '\0')) {
        size = strcspn(item, between);
        is_in_force &= has_item(old.value, between, item, size, true);
    }

    struct buffer *out = next_setting(d, is_in_force);
    if (streq(old.value, SETTING_HIDDEN)) {
        buffer_printf(out, "%s=\"$%s%c%s\"", name, name, separator, items);
        return;
    }
    buffer_printf(out, "%s=", name);
    for (const char *item = old.value; *item; item += size + (item[size] != '\0')) {
        size = strcspn(item, between);
        if (size && !has_item(items, between, item, MIN(strcspn(item, "=:") + 1, size), false))
            buffer_printf(out, "%.*s%c", (int)size, item, separator);
    }
    buffer_printf(out, "%s", items);
}

void suggest_flag(struct diagnosis *d, const char *name, const char *flag, const char *key)
{
    static const char *const variables[] = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
                                            "NODE_OPTIONS"};
    struct setting on_command_line = setting_of(d, key);
    bool is_in_force = setting_of(d, flag).is_set;

    if (!is_in_force && on_command_line.is_set) {
        buffer_printf(&d->advice, " Its command line has %s%s, which outweighs %s: change that to %s.", key,
                      on_command_line.value, name, flag);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        is_in_force |= variable_of(d, variables[i], flag).is_set;
    if (is_in_force)
        buffer_printf(next_setting(d, true), "%s", flag);
    else if (variable_of(d, name, "").is_set)
        buffer_printf(next_setting(d, false), "%s=\"$%s %s\"", name, name, flag);
    else
        buffer_printf(next_setting(d, false), "%s=%s", name, flag);
}

void suggest_to_jemalloc(struct diagnosis *d, const char *items)
{
    static const char *const names[MANAGER_COUNT] = {
        [MANAGER_JEMALLOC_JE] = "JE_MALLOC_CONF", [MANAGER_JEMALLOC_RUST] = "_RJEM_MALLOC_CONF"};

    suggest_items(d, names[d->manager] ?: "MALLOC_CONF", ',', items);
}

void withdraw_settings_in_force(struct diagnosis *d)
{
    if (!d->has_known_setting || d->has_new_setting)
        return;
    buffer_clear(&d->advice);
    buffer_printf(&d->advice,
                  "No further setting is known to help: it already has %s. What remains is for the "
                  "program to use less memory, or to reuse its own buffers.",
                  d->settings.data ?: "");
    buffer_clear(&d->settings);
    buffer_clear(&d->tradeoff);
    buffer_printf(&d->tradeoff, "A change to the code.");
    d->saving_ns = 0;
}
