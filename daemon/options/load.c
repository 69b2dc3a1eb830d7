/* Reads the command line, then the file that it names, then the command line again on top. */
#include "options/config_file.h"
#include "options/table.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>

#define MAX_OPTIONS 64
#define FIRST_LONG_CODE 256
#define SERVICE_CONFIG_FOLDER "/etc/faultd"

struct syntax {
    struct option names[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
};

static int code_of(const struct option_entry *entry)
{
    return entry->letter ?: FIRST_LONG_CODE + (int)(entry - option_table);
}

static void describe_options(struct syntax *syntax)
{
    char *letters = stpcpy(syntax->letters, ":");

    for (size_t i = 0; option_table[i].name; i++) {
        const struct option_entry *entry = &option_table[i];

        ASSERT(i < MAX_OPTIONS);
        syntax->names[i] = (struct option){entry->name, entry->value ? required_argument : no_argument, NULL,
                                           code_of(entry)};
        if (entry->letter)
            *letters++ = entry->letter;
        if (entry->letter && entry->value)
            *letters++ = ':';
    }
}

static int apply(int code, const char *word, struct options *options, struct error *error)
{
    const struct option_entry *entry = option_table;

    if (code == ':')
        return error_set(error, -EINVAL, "%s needs a value; see 'faultd --help'", word);
    while (entry->name && code_of(entry) != code)
        entry++;
    if (!entry->name)
        return error_set(error, -EINVAL, "unknown option '%s'; see 'faultd --help'", word);
    if (option_set(entry, entry->value ? optarg : "yes", options) < 0)
        return error_set(error, -EINVAL, "--%s does not take '%s'; give %s", entry->name, optarg,
                         option_expected(entry));
    return 0;
}

static int read_command_line(char **arguments, struct options *options, struct error *error)
{
    struct syntax syntax = {0};
    int count = 0, r = 0;

    while (arguments[count])
        count++;
    describe_options(&syntax);
    optind = 0;
    for (int code;
         r == 0 && (code = getopt_long(count, arguments, syntax.letters, syntax.names, NULL)) != -1;)
        r = apply(code, arguments[optind - 1], options, error);
    if (r == 0 && optind < count)
        return error_set(error, -EINVAL, "unexpected argument '%s'; to profile a command use 'faultctl run'",
                         arguments[optind]);
    return r;
}

/* A daemon started by hand leaves the service's file alone, since both would claim its port and history. */
static void find_config(struct options *options)
{
    const char *folder = getenv("CONFIGURATION_DIRECTORY");
    char *path = NULL;

    if (!folder && options->task != TASK_RUN)
        folder = SERVICE_CONFIG_FOLDER;
    if (!folder || asprintf(&path, "%.*s/faultd.conf", (int)strcspn(folder, ":"), folder) < 0)
        return;
    options->found_config = path;
    if (access(path, F_OK) == 0 || errno != ENOENT)
        options->config = path;
}

int options_load(char **arguments, struct options *out, struct error *error)
{
    AUTO_OPTIONS struct options options = options_defaults();
    int r = read_command_line(arguments, &options, error);

    options.arguments = arguments;
    if (r == 0 && options.task <= TASK_CHECK_CONFIG) {
        if (!options.config)
            find_config(&options);
        if (options.config)
            r = config_file_read(options.config, &options, error)
                    ?: read_command_line(arguments, &options, error);
        r = r ?: options_finish(&options, error);
    }
    if (r < 0)
        return r;
    *out = options;
    options = (struct options){0};
    return 0;
}

void options_release(struct options *options)
{
    free(options->found_config);
    free(options->config_text);
}
