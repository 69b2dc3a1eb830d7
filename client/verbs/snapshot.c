/* faultctl snapshot: saves the daemon's profile, or converts a recording. */
#include "cli/verb.h"
#include "output/save.h"

static const struct option_spec options[] = {{"output", 'o', "FILE", "the snapshot to write"}, {0}};

VERB(.name = "snapshot", .position = 75, .operands = "-o FILE [FILE...]",
     .summary = "save what the daemon holds, or convert a recording",
     .description = "Writes what passes the filters to one SQLite file, whole or not at all. It holds\n"
                    "the names too, so every verb reads it on a machine without the binaries.",
     .examples = "  faultctl snapshot -o incident.faultd --since 15m\n"
                 "  faultctl snapshot trace.dat -o trace.faultd",
     .groups = OPTIONS_SOCKET | OPTIONS_FILTERS | OPTIONS_RECORDINGS, .options = options, .run = save_input);
