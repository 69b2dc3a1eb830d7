/* faultctl merge: combines snapshots. */
#include "cli/verb.h"
#include "output/save.h"

static int run_merge(struct call *call)
{
    return call->operand_count ? save_input(call) : call_misuse(call, "merge needs the files to combine");
}

static const struct option_spec options[] = {{"output", 'o', "FILE", "the snapshot to write"}, {0}};

VERB(.name = "merge", .position = 80, .operands = "FILE... -o FILE",
     .summary = "combine snapshots from many hosts",
     .description = "Combines snapshots or recordings into one snapshot. Processes keep their host,\n"
                    "so --by host and --host tell them apart.",
     .examples = "  faultctl merge web-*.faultd -o fleet.faultd\n"
                 "  faultctl report fleet.faultd --by host,caller",
     .groups = OPTIONS_FILTERS | OPTIONS_RECORDINGS, .options = options, .run = run_merge);
