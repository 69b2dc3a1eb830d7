/* faultctl pages: faulted pages in first-touch order. */
#include "cli/verb.h"
#include "input/load.h"
#include "output/view.h"
#include "views/memory.h"

static int show_guest_pages(struct call *call)
{
    const struct view view = {
        .answer = guest_pages_answer,
        .missing =
            "this profile has no pages of guests: it is a version 1 snapshot, another tool's recording, or "
            "from --no-kvm; record one with `sudo " PROGRAM " run --save FILE -- VM-MONITOR`",
        .table_columns = FIELDS(FIELD_TIME, FIELD_PID, FIELD_COMM, FIELD_ADDRESS, FIELD_SIZE),
    };

    if (query_has(call->query, QUERY_SORT) || query_has(call->query, QUERY_MAPPING))
        return call_misuse(call, "a guest's pages have no mapping and are in the order of time; "
                                 "leave out --mapping and --sort");
    return show_view(call, &view);
}

static int run_pages(struct call *call)
{
    const struct view view = {
        .answer = pages_answer,
        .detail = LOAD_PAGES,
        .missing = "there are no pages here: the recording has no data addresses, or this is a snapshot of a "
                   "recording, which keeps none",
        .table_columns = FIELDS(FIELD_COUNT, FIELD_TIME, FIELD_PID, FIELD_ADDRESS, FIELD_MAPPING,
                                FIELD_OFFSET, FIELD_SECTION, FIELD_WINDOW_OFFSET, FIELD_WINDOW_BYTES),
    };

    if (call_refuse_fault_filters(call, "pages") < 0)
        return -1;
    if (call_has(call, "guest"))
        return show_guest_pages(call);
    if (query_sort(call->query) == SORT_MAJOR)
        return call_misuse(call, "pages are in the order of time, or with --sort count of their faults");
    return show_view(call, &view);
}

static const struct option_spec options[] = {
    {"guest", 0, NULL, "list KVM guests' physical memory instead, for a monitor to load"},
    {0},
};

VERB(.name = "pages", .position = 45, .operands = "[FILE...]",
     .summary = "the faulted pages of a mapping, in first-touch order",
     .description = "Lists faulted pages in the order of their first faults, with file offset and ELF\n"
                    "section. The kernel maps up to 64 KiB of cached pages around a read fault on a\n"
                    "file, so each row also gives that window. Pages are chosen by process, mapping\n"
                    "and time; filters on the faulting code do not apply.",
     .examples = "  faultctl pages -p 4242 --mapping '*/libLLVM*' --format csv\n"
                 "  faultctl pages --until +2s start.faultd\n"
                 "  faultctl pages --guest --format csv restore.faultd",
     .groups = OPTIONS_READING | OPTIONS_SORT, .options = options, .run = run_pages);
