/* faultctl slow: the slowest single faults. */
#include "cli/verb.h"
#include "output/view.h"
#include "views/memory.h"

static int run_slow(struct call *call)
{
    const struct view view = {
        .answer = slow_answer,
        .missing = "these faults were not timed; slow needs faultd's --capture timing or stacks",
        .table_columns =
            FIELDS(FIELD_TIME_NS, FIELD_TIME, FIELD_PID, FIELD_COMM, FIELD_CAUSE, FIELD_WAITED_FOR,
                   FIELD_LOCK_HOLDER, FIELD_MAPPING, FIELD_OFFSET, FIELD_CALLER),
        .stack_column = FIELD_STACK,
    };

    return show_view(call, &view);
}

static const struct option_spec options[] = {
    {"stacks", 0, NULL, "in a table, show each fault's stack"},
    {0},
};

VERB(.name = "slow", .position = 50, .operands = "[FILE...]",
     .summary = "the slowest single faults, and what they waited for",
     .description = "Lists the slowest single faults, slowest first, with their cause, what they\n"
                    "waited for, the file and offset, and the stack.",
     .examples = "  faultctl slow --since 10m\n"
                 "  faultctl slow -p 4242 --major -n 3 --stacks",
     .groups = OPTIONS_READING | OPTIONS_SORT, .options = options, .run = run_slow);
