/* faultctl events: single events, of any type, as a table. */
#include "cli/verb.h"
#include "events/listing.h"
#include "input/load.h"
#include "query/options.h"
#include "recordings/input_file.h"

#include <errno.h>

static int list_file(struct listing *listing, struct input_file *file,
                     const struct recording_options *options)
{
    AUTO(profile_free) struct profile *profile = NULL;
    struct error *error = &listing->call->error;
    int r = input_file_open(file, options, error);

    if (r < 0)
        return r;
    if (!input_file_is_snapshot(file))
        return input_file_read_events(file, &listing->sink, listing->surveying);
    r = profile_new(&profile);
    if (r >= 0)
        r = input_file_read_snapshot(file, profile);
    return r < 0 ? r : listing_take_profile(listing, profile);
}

static int list_each_file(struct listing *listing, struct input_file *files,
                          const struct recording_options *options)
{
    int r = 0;

    for (struct input_file *file = files; r >= 0 && file; file = input_file_next(file))
        r = list_file(listing, file, options);
    return r;
}

static void end_survey(struct listing *listing)
{
    listing->surveying = false;
    listing->surveyed = true;
    listing->sink.lost = 0;
}

/* Columns are known only once every event has been seen, so all but JSON lines take two passes. */
static int list_files(struct listing *listing)
{
    struct call *call = listing->call;
    AUTO(input_files_free) struct input_file *files = NULL;
    struct recording_options options;
    int r = call_recording_options(call, 0, &options);

    listing->surveying =
        call_has(call, "list") ? window_is_relative(call->query) : call->format != &format_jsonl;
    listing->may_stop = call->format == &format_jsonl;
    if (r >= 0)
        r = input_files_new((const char *const *)call->operands, call->operand_count, listing->surveying,
                            &files, &call->error);
    if (r >= 0 && listing->surveying) {
        r = list_each_file(listing, files, &options);
        end_survey(listing);
    }
    return r < 0 ? r : list_each_file(listing, files, &options);
}

static int list_daemon(struct listing *listing)
{
    AUTO(profile_free) struct profile *profile = NULL;
    int r = load_profile(listing->call, LOAD_HYPERCALL_LOG, &profile);

    listing->filtered = true;
    listing->surveying = listing->call->format != &format_jsonl;
    if (r >= 0 && listing->surveying) {
        r = listing_take_profile(listing, profile);
        end_survey(listing);
    }
    return r < 0 ? r : listing_take_profile(listing, profile);
}

static int follow_daemon(struct listing *listing)
{
    listing->filtered = listing->may_stop = true;
    if (!call_has(listing->call, "limit"))
        listing->limit = 0;
    return listing_follow(listing);
}

static int check_call(struct call *call)
{
    enum query_option of_faults = query_first_of(
        call->query, QUERY_OPTIONS(QUERY_HOST, QUERY_CGROUP, QUERY_UNIT, QUERY_KIND, QUERY_MODE, QUERY_CAUSE,
                                   QUERY_MAJOR, QUERY_FUNCTION, QUERY_OBJECT, QUERY_MAPPING, QUERY_UNDER));
    bool follow = call_has(call, "follow");

    if (follow && call->operand_count)
        return call_misuse(call, "--follow streams the daemon's events; to follow a file, pipe it into "
                                 "`events - --format jsonl`");
    if (follow && !listing_wants(call, "page_fault_user") && !listing_wants(call, "page_fault_kernel") &&
        !listing_wants(call, "kvm_hypercall") && !listing_wants(call, "kvm_hv_hypercall") &&
        !listing_wants(call, "kvm_xen_hypercall"))
        return call_misuse(call,
                           "the daemon's events are page_fault_user, page_fault_kernel and kvm_hypercall");
    if (call->operand_count && of_faults != QUERY_OPTION_COUNT)
        return call_misuse(call,
                           "--%s does not apply to a file's events; their filters are -e, -p, --tid, "
                           "--comm, --since and --until",
                           query_option_name(of_faults));
    return 0;
}

static int run_events(struct call *call)
{
    __attribute__((cleanup(listing_release))) struct listing listing = {0};
    int r = check_call(call);

    if (r >= 0)
        r = listing_init(&listing, call);
    if (r < 0)
        return r;
    if (call_has(call, "follow"))
        r = follow_daemon(&listing);
    else
        r = call->operand_count ? list_files(&listing) : list_daemon(&listing);
    return r < 0 && r != LISTING_FULL ? r : listing_finish(&listing);
}

static const struct option_spec options[] = {
    {"event", 'e', "NAME", "only these events; a glob, and may be repeated"},
    {"list", 0, NULL, "count the events of each name"},
    {"follow", 0, NULL, "stream the daemon's faults and hypercalls until Ctrl-C"},
    {"relative", 0, NULL, "count Time from the first event"},
    {0},
};

VERB(.name = "events", .position = 60, .operands = "[FILE...]", .summary = "list single events, of any type",
     .description = "Gives the events of a trace as a typed table, with a column for each field.\n"
                    "Without a FILE: the daemon's recent hypercalls, or with --follow its events\n"
                    "as they happen.",
     .examples = "  faultctl events --list trace.dat\n"
                 "  faultctl events -e sched_switch --relative --format csv trace.txt\n"
                 "  faultctl events --follow -p 4242 --format jsonl",
     .groups = OPTIONS_READING, .options = options, .verbatim_table = true, .run = run_events);
