/* faultctl pages: faulted pages in first-touch order. */
#include "cli/verb.h"
#include "input/load.h"
#include "output/view.h"
#include "query/options.h"
#include "views/memory.h"

static int run_pages(struct call *call)
{
    enum query_option of_faults =
        query_first_of(call->query, QUERY_OPTIONS(QUERY_KIND, QUERY_MODE, QUERY_CAUSE, QUERY_MAJOR,
                                                  QUERY_FUNCTION, QUERY_OBJECT, QUERY_UNDER));
    const struct view view = {
        .answer = pages_answer,
        .detail = LOAD_PAGES,
        .missing = "there are no pages here: the recording has no data addresses, or this is a snapshot of a "
                   "recording, which keeps none",
        .table_columns = FIELDS(FIELD_COUNT, FIELD_TIME, FIELD_PID, FIELD_ADDRESS, FIELD_MAPPING,
                                FIELD_OFFSET, FIELD_SECTION, FIELD_WINDOW_OFFSET, FIELD_WINDOW_BYTES),
    };

    if (of_faults != QUERY_OPTION_COUNT)
        return call_misuse(call,
                           "pages are kept by process, mapping and time, so --%s cannot choose among them; "
                           "use --mapping, --pid or --since",
                           query_option_name(of_faults));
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
