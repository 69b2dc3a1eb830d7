/* The option groups that verbs share. */
#include "cli/options.h"

#include "query/options.h"

static const struct option_spec output[] = {
    {"format", 0, "FORMAT", NULL},
    {"output", 'o', "FILE", "write to FILE, whole or not at all"},
    {0},
};

static const struct option_spec weight[] = {
    {"weight", 0, "WEIGHT", "what sizes a flame graph: count, time or major (default: as --sort)"},
    {0},
};

static const struct option_spec recordings[] = {
    {"binary", 0, "FILE", "the program that was recorded"},
    {"maps", 0, "FILE", "a copy of its /proc/PID/maps"},
    {"strace", 0, "FILE", "an strace -i log, for who made each mapping"},
    {"sysroot", 0, "DIR", "look for binaries and debug files under DIR"},
    {"debuginfod", 0, NULL, "fetch missing names from $DEBUGINFOD_URLS"},
    {"kernel-symbols", 0, "FILE", "a copy of kallsyms, or System.map"},
    {"program-symbols", 0, "FILE", "the output of nm"},
    {"input-format", 0, "NAME", "skip the detection of the format"},
    {"strict", 0, NULL, "fail on a line that cannot be read"},
    {0},
};

static const struct option_spec socket_path[] = {
    {"socket", 0, "PATH", "default: $FAULTD_SOCKET, else /run/faultd/faultd.sock"},
    {0},
};

static const struct option_spec help[] = {{"help", 'h', NULL, "show this help"}, {0}};

static const struct option_group_row {
    const char *heading;
    unsigned group;
    const struct option_spec *specs;
    enum query_option first, last; /* without `specs`: these options of the query */
} groups[] = {
    {"Filters (a leading ! negates text)", OPTIONS_FILTERS, .first = QUERY_PID, .last = QUERY_BY - 1},
    {"Output", OPTIONS_GROUPING, .first = QUERY_BY, .last = QUERY_INTERVAL},
    {"Output", OPTIONS_SORT, .first = QUERY_SORT, .last = QUERY_SORT},
    {"Output", OPTIONS_LIMIT, .first = QUERY_LIMIT, .last = QUERY_LIMIT},
    {"Output", OPTIONS_OUTPUT, .specs = output},
    {"Output", OPTIONS_WEIGHT, .specs = weight},
    {"Files", OPTIONS_RECORDINGS, .specs = recordings},
    {"General", OPTIONS_SOCKET, .specs = socket_path},
    {"General", 0, .specs = help},
};

/* An earlier option of the same name hides it. Returns the new count. */
static size_t add_option(struct verb_option *list, size_t count, struct verb_option option)
{
    for (size_t i = 0; i < count; i++)
        if (streq(list[i].spec.name, option.spec.name))
            return count;
    ASSERT(count < MAX_OPTIONS);
    list[count] = option;
    return count + 1;
}

static size_t add_specs(struct verb_option *list, size_t count, const char *heading,
                        const struct option_spec *specs)
{
    for (; specs && specs->name; specs++)
        count = add_option(list, count, (struct verb_option){*specs, .heading = heading});
    return count;
}

static size_t add_group(struct verb_option *list, size_t count, const struct option_group_row *group)
{
    for (enum query_option id = group->first; !group->specs && id <= group->last; id++) {
        const struct query_option_descriptor *option = query_option_describe(id);
        bool lists_words = !*option->help || ends_with(option->help, " ");

        count =
            add_option(list, count,
                       (struct verb_option){{option->name, option->letter, option->placeholder, option->help},
                                            lists_words ? option->words : NULL,
                                            group->heading,
                                            true});
    }
    return add_specs(list, count, group->heading, group->specs);
}

size_t verb_options(const struct verb *verb, struct verb_option out[MAX_OPTIONS])
{
    size_t count = add_specs(out, 0, "Options", verb->options);

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        if (!groups[i].group || (verb->groups & groups[i].group))
            count = add_group(out, count, &groups[i]);
    return count;
}

bool verb_has_format(const struct verb *verb, const struct output_format *format)
{
    return format->write_row || format == verb->own_format || (format->write_flame && verb->writes_flames) ||
           (format->write_profile && verb->writes_profiles);
}

void verb_format_names(const struct verb *verb, char *text, size_t size)
{
    size_t used = 0;

    for (const struct output_format *format = format_next(NULL); format && used < size;
         format = format_next(format))
        if (verb_has_format(verb, format))
            used += snprintf(text + used, size - used, "%s%s", used ? ", " : "", format->name);
}
