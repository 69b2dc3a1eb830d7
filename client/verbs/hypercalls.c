/* faultctl hypercalls: what virtual machines ask of the host. */
#include "cli/verb.h"
#include "hypercalls/calls_answer.h"
#include "hypercalls/counts.h"
#include "input/load.h"
#include "output/render.h"
#include "text/words.h"

#define MOST_VMS_NOTED 5

static const char *first_given(const struct call *call, const char *const *names)
{
    while (*names && !call_has(call, *names))
        names++;
    return *names;
}

#define FIRST_GIVEN(call, ...) first_given(call, (const char *const[]){__VA_ARGS__, NULL})

static int check_options(struct call *call, bool pairs)
{
    const char *of_faults = FIRST_GIVEN(call, "kind", "cause", "major", "object", "mapping");
    const char *of_calls =
        FIRST_GIVEN(call, "function", "under", "mode", "within", "protocol", "per-function");

    if (of_faults)
        return call_misuse(call, "--%s selects page faults, and does not apply to hypercalls", of_faults);
    if (of_calls && !pairs)
        return call_misuse(call, "--%s needs --calls", of_calls);
    if (pairs + call_has(call, "guest-faults") + call_has(call, "vms") > 1)
        return call_misuse(call, "give only one of --calls (or --format chrome), --guest-faults and --vms");
    if (call->format == &format_chrome && call_has(call, "per-function"))
        return call_misuse(call, "a timeline shows single calls; leave out --per-function");
    if (query_sort(call->query) == SORT_MAJOR || (query_sort(call->query) == SORT_TIME && !pairs))
        return call_misuse(call, "hypercalls sorts by count, and with --calls also by time");
    return 0;
}

/* A table has no place for "vms", and a VM that only faults would look idle. */
static void note_guest_faults(struct answer *answer, enum guest_view view)
{
    const struct row_list *vms = row_items(answer->about, FIELD_VMS);

    for (size_t i = 0; i < MIN(vms->count, MOST_VMS_NOTED); i++) {
        const struct row *vm = vms->items[i];

        if (!row_integer(vm, FIELD_GUEST_FAULTS))
            continue;
        answer_add_note(
            answer, "%s (%llu) took %s guest memory faults, beside %s faults of its own on the host; see %s",
            row_text(vm, FIELD_COMM) ?: "a VM", (unsigned long long)row_integer(vm, FIELD_PID),
            human_count(row_integer(vm, FIELD_GUEST_FAULTS)).text,
            human_count(row_integer(vm, FIELD_HOST_FAULTS)).text,
            view == GUEST_VIEW_FAULTS ? "--vms" : "--guest-faults");
    }
}

static int answer_with_counts(struct call *call, enum guest_view view)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = load_profile(call, 0, &profile);

    if (r >= 0)
        r = guest_counts_answer(profile, call->query, view, &answer);
    if (r < 0)
        return r;
    if (call->format == &format_table && view != GUEST_VIEW_VMS)
        note_guest_faults(answer, view);
    return render_answer(call, answer);
}

static int run_hypercalls(struct call *call)
{
    bool pairs = call_has(call, "calls") || call->format == &format_chrome;
    int r = check_options(call, pairs);

    if (r < 0)
        return r;
    if (pairs)
        return answer_with_calls(call);
    if (call_has(call, "vms"))
        return answer_with_counts(call, GUEST_VIEW_VMS);
    return answer_with_counts(call,
                              call_has(call, "guest-faults") ? GUEST_VIEW_FAULTS : GUEST_VIEW_HYPERCALLS);
}

static const struct option_spec options[] = {
    {"guest-faults", 0, NULL, "count guest memory faults per vCPU and 2 MiB of guest-physical memory"},
    {"vms", 0, NULL, "one row for each VM, with its faults on the host"},
    {"calls", 0, NULL, "pair a tracing guest's function entries and exits"},
    {"per-function", 0, NULL, "sum the calls per function, as a table always does"},
    {"within", 0, "GLOB", "keep what ran between this guest function's entry and exit"},
    {"protocol", 0, "NAME", "the guest's numbering: classic or hypergraph (default: detected)"},
    {0},
};

VERB(.name = "hypercalls", .position = 65, .operands = "[FILE...]",
     .summary = "count what VMs ask of the host, or time a guest's calls",
     .description = "Counts hypercalls per VM, vCPU and number. With --calls, a table has a row for\n"
                    "each guest function, and the other formats one for each call; --kernel-symbols\n"
                    "and --program-symbols are then the guest's.",
     .examples = "  faultctl hypercalls --since 1m\n"
                 "  faultctl hypercalls --guest-faults -p 4242\n"
                 "  faultctl hypercalls --calls --program-symbols app.nm --within main guest.dat\n"
                 "  faultctl hypercalls --calls --format chrome -o timeline.json",
     .groups = OPTIONS_READING | OPTIONS_SORT, .options = options, .own_format = &format_chrome,
     .run = run_hypercalls);
