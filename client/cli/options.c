/* The option groups that verbs share. */
#include "cli/options.h"

static const struct option_spec filters[] = {
    {"pid", 'p', "PID", "this process"},
    {"tid", 0, "TID", "this thread"},
    {"comm", 0, "GLOB", "process or thread name"},
    {"cgroup", 0, "GLOB", "cgroup path"},
    {"unit", 0, "GLOB", "systemd unit"},
    {"host", 0, "GLOB", "host name, in merged snapshots"},
    {"kind", 0, "KIND", "read, write, wrprotect or exec"},
    {"mode", 0, "MODE", "user or kernel"},
    {"cause", 0, "CAUSE",
     "zero-fill, file-cached, file-read, cow, shared-write, swap-in, userfaultfd, numa, signal, failed or "
     "unknown"},
    {"major", 0, NULL, "major faults only"},
    {"function", 0, "GLOB", "the faulting function"},
    {"object", 0, "GLOB", "the binary or library of the faulting code"},
    {"mapping", 0, "GLOB", "what holds the data: a path, [heap], [stack], [anon]"},
    {"under", 0, "GLOB", "a function anywhere in the stack"},
    {"since", 0, "TIME",
     "Unix seconds, ISO 8601, 03:12, an age such as 10m, or +2s from the process's start"},
    {"until", 0, "TIME", "the same; both ends are included"},
    {0},
};

static const struct option_spec grouping[] = {
    {"by", 0, "KEY,...",
     "group by pid, tid, comm, cgroup, unit, host, ip, function, source, object, caller, stack, kind, mode, "
     "cause, mapping, time, huge, waited_for or released_by"},
    {"per", 0, "KEY", "one ranking, with its own limit, for each value of KEY"},
    {"interval", 0, "TIME", "the length of each row of --by time"},
    {0},
};

static const struct option_spec sort[] = {{"sort", 0, "ORDER", "count (default), time or major"}, {0}};

static const struct option_spec limit[] = {
    {"limit", 'n', "N", "at most N rows (default: 25 in a table, otherwise all; 0: all)"},
    {0},
};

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

static const struct {
    const char *heading;
    const struct option_spec *specs;
    unsigned group;
    bool sets_query;
} groups[] = {
    {"Filters (a leading ! negates text)", filters, OPTIONS_FILTERS, true},
    {"Output", grouping, OPTIONS_GROUPING, true},
    {"Output", sort, OPTIONS_SORT, true},
    {"Output", limit, OPTIONS_LIMIT, true},
    {"Output", output, OPTIONS_OUTPUT, false},
    {"Output", weight, OPTIONS_WEIGHT, false},
    {"Files", recordings, OPTIONS_RECORDINGS, false},
    {"General", socket_path, OPTIONS_SOCKET, false},
    {"General", help, 0, false},
};

static size_t add_options(struct verb_option *list, size_t count, struct verb_option option)
{
    for (; option.spec && option.spec->name && count < MAX_OPTIONS; option.spec++) {
        bool hidden = false;

        for (size_t i = 0; i < count; i++)
            hidden |= streq(list[i].spec->name, option.spec->name);
        if (!hidden)
            list[count++] = option;
    }
    return count;
}

size_t verb_options(const struct verb *verb, struct verb_option out[MAX_OPTIONS])
{
    size_t count = add_options(out, 0, (struct verb_option){verb->options, "Options", false});

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        if (!groups[i].group || (verb->groups & groups[i].group))
            count = add_options(
                out, count, (struct verb_option){groups[i].specs, groups[i].heading, groups[i].sets_query});
    return count;
}

const char *format_name(enum format format)
{
    static const char *const names[FORMAT_COUNT] = {"table", "json", "jsonl", "csv",    "folded",
                                                    "pprof", "svg",  "html",  "chrome", "kona"};

    return names[format];
}

bool verb_has_format(const struct verb *verb, enum format format)
{
    return (ROW_FORMATS | verb->formats) & FORMAT_BIT(format);
}

void verb_format_names(const struct verb *verb, char *text, size_t size)
{
    size_t used = 0;

    for (enum format format = 0; format < FORMAT_COUNT && used < size; format++)
        if (verb_has_format(verb, format))
            used += snprintf(text + used, size - used, "%s%s", used ? ", " : "", format_name(format));
}
