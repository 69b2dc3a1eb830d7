/* Prints the help to standard output. */
#include "cli/help.h"

#include "cli/options.h"
#include "text/words.h"

#define HELP_WIDTH 80
#define HELP_INDENT 28

void help_print_overview(void)
{
    puts("Usage: " PROGRAM " VERB [OPTION...] [FILE...]\n\n"
         "Shows which code takes page faults, why, and what they cost. A verb asks the\n"
         "faultd daemon, or reads the FILEs named: snapshots or other tools' recordings.\n\nVerbs:");
    for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
        printf("  %-12s%s\n", verb->name, verb->summary);
    puts("\nExamples:\n"
         "  sudo faultctl run -- python3 job.py     profile one command; needs no daemon\n"
         "  faultctl top -p 4242                    watch a process\n"
         "  faultctl report --by caller --since 10m --sort time\n"
         "  faultctl report --format html -o faults.html\n\n"
         "`" PROGRAM " VERB --help` lists a verb's options; --version gives the version.\n"
         "Exit status: 0, 1 for a failure, 2 for a wrong call.");
}

static void print_option(const struct verb *verb, const struct verb_option *option)
{
    const struct option_spec *spec = &option->spec;
    AUTO_BUFFER struct buffer line = {0}, help = {0};
    char formats[FORMAT_NAMES_SIZE];

    verb_format_names(verb, formats, sizeof(formats));
    buffer_printf(&help, "%s", spec->help ?: formats);
    for (unsigned i = 1; option->words && option->words(i); i++)
        buffer_printf(&help, "%s%s", i == 1 ? "" : (option->words(i + 1) ? ", " : " or "), option->words(i));
    if (spec->letter)
        buffer_printf(&line, "  -%c, ", spec->letter);
    else
        buffer_printf(&line, "      ");
    buffer_printf(&line, "--%s %s", spec->name, spec->value ?: "");
    buffer_printf(&line, "%*s", MAX(HELP_INDENT - (int)line.size, 1), "");
    append_wrapped(&line, help.data ?: "", line.size, HELP_INDENT, HELP_WIDTH);
    puts(line.data ?: "");
}

void help_print_verb(const struct verb *verb)
{
    struct verb_option options[MAX_OPTIONS];
    size_t count = verb_options(verb, options);

    printf("Usage: " PROGRAM " %s [OPTION...]%s%s\n\n%s\n", verb->name, verb->operands ? " " : "",
           verb->operands ?: "", verb->description ?: verb->summary);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !streq(options[i].heading, options[i - 1].heading))
            printf("\n%s:\n", options[i].heading);
        print_option(verb, &options[i]);
    }
    if (verb->examples)
        printf("\nExamples:\n%s\n", verb->examples);
}
