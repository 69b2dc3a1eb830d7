/* faultctl prefetch: loads the file pages that a recorded start needed. */
#include "base/clock.h"
#include "base/human.h"
#include "cli/verb.h"
#include "input/load.h"
#include "output/render.h"
#include "prefetch/plan.h"
#include "query/profile_fields.h"

#include <errno.h>

#define HOW_TO_RECORD "record the start with `sudo " PROGRAM " run --save FILE -- CMD`"
#define SKIPS_WITH_A_NOTE 10

static const char *reason_to_skip(const struct planned_file *file)
{
    if (file->outcome == OUTCOME_LOADED)
        return NULL;
    return file->outcome == OUTCOME_CHANGED ? "it has changed since it was recorded" : strerror(-file->error);
}

static int compare_by_bytes(const void *left, const void *right)
{
    const struct planned_file *a = left, *b = right;

    return (a->loaded_bytes < b->loaded_bytes) - (a->loaded_bytes > b->loaded_bytes)
               ?: strcmp(a->path, b->path);
}

static struct row *file_row(const struct planned_file *file)
{
    struct row *row = row_new();

    row_set_text(row, FIELD_FILE, file->path);
    row_set_count(row, FIELD_SIZE, file->size);
    row_set_count(row, FIELD_BYTES, file->loaded_bytes);
    row_set_text(row, FIELD_SKIPPED, reason_to_skip(file));
    return row;
}

static void add_summary(struct answer *answer, const struct plan *plan, int64_t elapsed_ns)
{
    uint64_t bytes = 0, whole_bytes = 0, skipped = 0;

    for (const struct planned_file *file = plan->files; file < plan->files + plan->file_count; file++) {
        bytes += file->loaded_bytes;
        whole_bytes += reason_to_skip(file) ? 0 : file->size;
        if (reason_to_skip(file) && ++skipped <= SKIPS_WITH_A_NOTE)
            answer_add_note(answer, "skipped %s: %s", file->path, reason_to_skip(file));
    }
    if (skipped > SKIPS_WITH_A_NOTE)
        answer_add_note(answer, "skipped %s more files; the rows say why",
                        human_count(skipped - SKIPS_WITH_A_NOTE).text);
    answer_add_note(answer, "loaded %s of the %s in %s files, in %s", human_bytes((double)bytes).text,
                    human_bytes((double)whole_bytes).text, human_count(plan->file_count - skipped).text,
                    human_duration((double)elapsed_ns).text);
    row_set_count(answer->totals, FIELD_BYTES, bytes);
    row_set_count(answer->totals, FIELD_ELAPSED_NS, elapsed_ns);
}

static void add_caveats(struct answer *answer, struct filter *filter, const struct profile *profile,
                        const struct plan *plan)
{
    if (sources_with(profile, SOURCE_CACHED_FILE_USE) < profile_count(profile, TABLE_SOURCES))
        answer_add_note(
            answer,
            "pages that were cached during the recording may be missing; to get them all, " HOW_TO_RECORD);
    if (plan->has_gaps || filter_lost(filter, LOSS_FAULTS))
        answer_add_note(answer, "some pages are missing: record again with a higher %s",
                        plan->has_gaps ? "--max-memory" : "--ring-size");
}

static int show_outcome(struct call *call, struct answer *answer, struct plan *plan)
{
    size_t shown = answer_limit(answer, query_limit(call->query), plan->file_count);

    qsort(plan->files, plan->file_count, sizeof(*plan->files), compare_by_bytes);
    for (size_t i = 0; i < shown; i++)
        answer_add_row(answer, file_row(&plan->files[i]));
    return answer->error ?: render_answer(call, answer);
}

static int run_prefetch(struct call *call)
{
    __attribute__((cleanup(plan_release))) struct plan plan = {0};
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int64_t began = clock_ns(CLOCK_MONOTONIC);

    if (!call->operand_count)
        return call_misuse(call, "prefetch needs a snapshot; " HOW_TO_RECORD);

    int r =
        call_refuse_fault_filters(call, "needed pages") ?: load_profile(call, LOAD_ONLY_FILE_PAGES, &profile);
    if (r < 0)
        return r;
    if (!sources_with(profile, SOURCE_FILE_READS))
        return error_set(
            &call->error, -ENODATA,
            "this profile does not say which pages of files were needed: it is a version 1 snapshot, "
            "another tool's recording, or from --capture sites; " HOW_TO_RECORD);
    r = filter_new(profile, call->query, &filter) ?: plan_make(&plan, profile, filter);
    r = r ?: answer_new(FIELDS(FIELD_FILE, FIELD_SIZE, FIELD_BYTES, FIELD_SKIPPED), &answer);
    if (r != 0)
        return r;
    r = plan_load(&plan, call_option(call, "sysroot"));
    if (r < 0)
        return error_errno(&call->error, r, "cannot open /dev/null: %m");
    add_summary(answer, &plan, clock_ns(CLOCK_MONOTONIC) - began);
    add_caveats(answer, filter, profile, &plan);
    answer_add_profile_notes(answer, profile);
    return show_outcome(call, answer, &plan);
}

static const struct option_spec options[] = {
    {"sysroot", 0, "DIR", "the recorded paths are below DIR, such as a container's root"},
    {0},
};

VERB(.name = "prefetch", .position = 47, .operands = "FILE...",
     .summary = "load the file pages that a recorded start needed",
     .description = "Reads the parts of files that the snapshot's processes used into the page cache,\n"
                    "and returns when they are there. A file whose size or modification time has\n"
                    "changed is skipped, with a note. It needs no root and no daemon.",
     .examples = "  sudo faultctl run --save start.faultd -- node server.js --check\n"
                 "  faultctl prefetch start.faultd && node server.js\n"
                 "  faultctl prefetch --until +5s start.faultd",
     .groups = OPTIONS_FILTERS | OPTIONS_OUTPUT | OPTIONS_LIMIT, .options = options, .run = run_prefetch);
