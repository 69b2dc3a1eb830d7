/* faultctl pages: faulted pages in first-touch order. */
#include "cli/verb.h"
#include "input/load.h"
#include "output/view.h"
#include "views/memory.h"

static int run_pages(struct call *call)
{
    static const char *const of_faults[] = {"kind", "mode", "cause", "major", "function", "object", "under"};
    static const struct view view = {
        .to_json = pages_to_json,
        .detail = LOAD_PAGES,
        .missing = "there are no pages here: the recording has no data addresses, or this is a snapshot of a "
                   "recording, which keeps none",
        .table_columns = "count,time,pid,address,mapping,offset,section,window_offset,window_bytes",
    };

    for (size_t i = 0; i < ARRAY_SIZE(of_faults); i++)
        if (call_has(call, of_faults[i]))
            return call_misuse(
                call,
                "pages are kept by process, mapping and time, so --%s cannot choose among them; "
                "use --mapping, --pid or --since",
                of_faults[i]);
    if (query_sort(call->query) == SORT_MAJOR)
        return call_misuse(call, "pages are in the order of time, or with --sort count of their faults");
    return show_view(call, &view);
}

VERB(.name = "pages", .position = 45, .operands = "[FILE...]",
     .summary = "the faulted pages of a mapping, in first-touch order",
     .description = "Lists faulted pages in the order of their first faults, with file offset and ELF\n"
                    "section. The kernel maps up to 64 KiB of cached pages around a read fault on a\n"
                    "file, so each row also gives that window. Pages are chosen by process, mapping\n"
                    "and time; filters on the faulting code do not apply.",
     .examples = "  faultctl pages -p 4242 --mapping '*/libLLVM*' --format csv\n"
                 "  faultctl pages --until +2s start.faultd",
     .groups = OPTIONS_READING | OPTIONS_SORT, .run = run_pages);
