/* Prints the table as --help and as a configuration file. */
#include "options/table.h"

#include <stdio.h>

#define WIDTH 80
#define HELP_INDENT 28

/* Continues a line that has reached `column`, and starts new ones with `margin`. */
static void print_wrapped(const char *text, size_t column, const char *margin)
{
    for (bool first = true; *text; first = false) {
        size_t length = strcspn(text, " ");

        if (!first && column + 1 + length > WIDTH)
            column = printf("\n%s", margin) - 1;
        else if (!first)
            column += printf(" ");
        column += printf("%.*s", (int)length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_options(const char *heading, bool settings)
{
    char margin[HELP_INDENT + 1];

    snprintf(margin, sizeof(margin), "%*s", HELP_INDENT, "");
    printf("\n%s:\n", heading);
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        if ((entry->place != COMMAND_LINE_ONLY) != settings)
            continue;
        int column = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");
        column += printf("--%s %s", entry->name, entry->value ?: "");
        column += printf("%*s", MAX(HELP_INDENT - column, 1), "");
        print_wrapped(entry->help, column, margin);
    }
}

void options_print_help(void)
{
    puts("Usage: faultd [OPTION...]\n\n"
         "Records page faults and answers faultctl. It needs root and stays in the\n"
         "foreground.");
    print_options("Settings (also in the configuration file)", true);
    print_options("Options", false);
    puts("\nExamples:\n"
         "  sudo faultd                               the whole host; then: faultctl top\n"
         "  sudo faultd --pid 4242 --capture sites    one process tree, at the lowest cost\n"
         "  sudo faultd --cgroup /system.slice/redis-server.service");
}

void options_print_config(void)
{
    puts("# Settings for faultd; see faultd.conf(5). The command line overrides them.\n"
         "# After a change, run `systemctl reload faultd` or `systemctl restart faultd`,\n"
         "# as the setting says.");
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        if (entry->place == COMMAND_LINE_ONLY)
            continue;
        printf("\n# ");
        print_wrapped(entry->help, strlen("# "), "# ");
        printf("# Takes effect at: %s\n#%s =%s%s\n", entry->place == RELOADS ? "reload" : "restart",
               entry->name, entry->example ? " " : "", entry->example ?: "");
    }
}

void options_print_values(const struct options *options)
{
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        AUTO_BUFFER struct buffer value = {0};

        if (entry->place == COMMAND_LINE_ONLY)
            continue;
        option_format(entry, options, &value);
        /* Some texts cannot be set to nothing, only left out. */
        printf("%s%s =%s%s\n", !value.size && entry->least ? "#" : "", entry->name, value.size ? " " : "",
               value.data ?: "");
    }
}
