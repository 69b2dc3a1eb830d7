/* faultctl files: what was read into the page cache, and how much of it was used. */
#include "cli/verb.h"
#include "output/view.h"
#include "views/memory.h"

static int run_files(struct call *call)
{
    const struct view view = {
        .answer = files_answer,
        .missing =
            "this profile has no reads of files: it is a version 1 snapshot, another tool's recording, or "
            "from --capture sites; record one with `" PROGRAM " run --save FILE -- CMD`, or ask a faultd "
            "that runs with --capture timing or stacks",
        .table_columns = FIELDS(FIELD_READ_BYTES, FIELD_USED_BYTES, FIELD_LEAST_USED_BYTES,
                                FIELD_REREAD_BYTES, FIELD_MAJOR, FIELD_TIME_NS, FIELD_SIZE, FIELD_FILE),
    };

    return call_refuse_fault_filters(call, "reads") ?: show_view(call, &view);
}

VERB(.name = "files", .position = 42, .operands = "[FILE...]",
     .summary = "what was read into the page cache, and how much was used",
     .description = "Shows, for each file, the bytes that faults and system calls read into the page\n"
                    "cache, how many of them were then used, and how many had been read before. The\n"
                    "file with most bytes read comes first. --mapping chooses files by path or name.",
     .examples = "  faultctl files --since 10m\n"
                 "  faultctl files --mapping '*.db' --sort time job.faultd",
     .groups = OPTIONS_READING | OPTIONS_SORT, .run = run_files);
