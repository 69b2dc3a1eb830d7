/* Reads the options again, and takes over those that can change while faultd runs. */
#include "options/table.h"

int options_reload(struct options *options, struct buffer *changed, struct buffer *waiting,
                   struct error *error)
{
    AUTO_OPTIONS struct options fresh = {0};
    int r = options_load(options->arguments, &fresh, error);

    for (const struct option_entry *entry = option_table; r == 0 && entry->name; entry++) {
        struct buffer *names = entry->place == RELOADS ? changed : waiting;

        if (entry->place == COMMAND_LINE_ONLY || option_is_equal(entry, options, &fresh))
            continue;
        buffer_printf(names, "%s%s", names->size ? ", " : "", entry->name);
        if (entry->place == RELOADS)
            option_copy(entry, &fresh, options);
    }
    return r;
}
