/* faultctl maps: faults by the mapping that holds the data. */
#include "cli/verb.h"
#include "output/view.h"
#include "views/memory.h"

static int run_maps(struct call *call)
{
    const struct view view = {
        .answer = maps_answer,
        .missing =
            "this recording does not say which mapping held each address; if it has data addresses, give "
            "a copy of /proc/PID/maps with --maps",
        .table_columns = FIELDS(FIELD_READS, FIELD_WRITES, FIELD_TIME_NS, FIELD_MAJOR, FIELD_PID, FIELD_START,
                                FIELD_END, FIELD_PERMS, FIELD_MAPPING, FIELD_MAPPED_BY, FIELD_ACCESSORS),
        .stack_column = FIELD_ORIGIN,
    };

    return show_view(call, &view);
}

static const struct option_spec options[] = {
    {"stacks", 0, NULL, "in a table, show the stack that made each mapping"},
    {0},
};

VERB(.name = "maps", .position = 40, .operands = "[FILE...]",
     .summary = "reads and writes for each mapping, and who mapped it",
     .description = "Shows each mapping that took faults: its range, its reads and writes, split by\n"
                    "the object whose code made them, and the code that created it.",
     .examples = "  faultctl maps -p 4242 --sort time\n"
                 "  faultctl maps --mapping '[anon]' --stacks run.faultd\n"
                 "  faultctl maps pinatrace.out --maps maps.txt",
     .groups = OPTIONS_READING | OPTIONS_SORT, .options = options, .run = run_maps);
