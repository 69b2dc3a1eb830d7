/* What a reader must know to trust an answer about resident memory. */
#include "resident_private.h"

#include "base/human.h"
#include "query/profile_fields.h"
#include "query/reuse.h"

#include <errno.h>
#include <inttypes.h>

#define LEAST_NOTED_BYTES (1 << 20)
#define LEAST_NOTED_SHARE 20

static bool is_worth_a_note(uint64_t bytes, uint64_t whole)
{
    return bytes >= LEAST_NOTED_BYTES && bytes >= whole / LEAST_NOTED_SHARE;
}

static void note_reuse(const struct resident *resident, struct answer *answer)
{
    AUTO(reuse_free) struct reuse *reuse = NULL;
    uint64_t pooled = 0, all = 0;

    if (reuse_new(resident->profile, &reuse) < 0) {
        answer->error = -ENOMEM;
        return;
    }
    HELD_FOREACH (resident, held) {
        all += held->sums.resident;
        pooled += reuse_is_possible(reuse, &held->fault) ? held->sums.resident : 0;
    }
    if (is_worth_a_note(pooled, all))
        answer_add_note(answer, "%.0f%% of this is in heaps and arenas: " REUSE_CAUTION,
                        100 * (double)pooled / (double)all);
}

static bool has_runs_without_census(const struct resident *resident)
{
    int64_t since_ns = 0, until_ns = 0;

    query_window(resident->query, 0, &since_ns, &until_ns);
    PROFILE_FOREACH (resident->profile, TABLE_THREADS, id) {
        const struct process_row *process =
            profile_process(resident->profile, profile_thread(resident->profile, id)->process);

        if (process->stand_in && process->exited_ns >= since_ns &&
            filter_thread(resident->selection.filter, id))
            return true;
    }
    return false;
}

static void note_processes(const struct resident *resident, struct answer *answer)
{
    const struct resident_totals *totals = &resident->totals;
    const struct process_row *killed = profile_process(resident->profile, totals->first_killed);
    bool has_parents = false;

    if (!totals->processes)
        answer_add_note(answer,
                        "no process's memory is known for these filters and times. faultd follows a process "
                        "from its next fault on, and with a budget may have no census of its first second");
    if (resident->moment != RESIDENT_AT_UNTIL && has_runs_without_census(resident))
        answer_add_note(
            answer, "exited runs that were added up under their program have no census, and are left out");
    if (totals->killed)
        answer_add_note(answer, "%s (PID %" PRIu32 ")%s was killed for lack of memory",
                        profile_text(resident->profile, killed->comm) ?: "a process", killed->pid,
                        totals->killed > 1 ? ", among others," : "");
    if (totals->processes < 2)
        return;
    if (resident->moment == RESIDENT_AT_PEAK)
        answer_add_note(
            answer, "each process is shown at its own peak, so they may never have held all this at once");
    else if (totals->exited && resident->moment == RESIDENT_AT_END)
        answer_add_note(answer,
                        "%s of %s processes have exited, and are shown as they were just before; "
                        "--at now leaves them out",
                        human_count(totals->exited).text, human_count(totals->processes).text);
    HELD_FOREACH (resident, held)
        has_parents |= held->sums.resident >= held->sums.touched + LEAST_NOTED_BYTES;
    if (has_parents)
        answer_add_note(answer,
                        "pages that a fork shares count in each process, as they do in the kernel's figures");
}

static void note_kernel(const struct resident_totals *totals, struct answer *answer)
{
    if (is_worth_a_note(totals->unattributed, totals->kernel))
        answer_add_note(
            answer, "%s is unattributed: it came in %s", human_bytes((double)totals->unattributed).text,
            totals->older
                ? "before faultd started, or without a fault that faultd can place"
                : "without a fault that faultd can place, as with direct I/O, a guest or khugepaged");
    if (is_worth_a_note(totals->reclaimed, totals->kernel))
        answer_add_note(
            answer,
            "the kernel has %s %s; nothing says whose, so each of a process's rows gives up the same part",
            totals->swapped ? "swapped out or reclaimed" : "reclaimed",
            human_bytes((double)totals->reclaimed).text);
    if (is_worth_a_note(totals->shared, totals->kernel))
        answer_add_note(answer, "%s of shared memory is mapped as well, and is in no figure here",
                        human_bytes((double)totals->shared).text);
    if (totals->unchecked)
        answer_add_note(answer, "the kernel's own count is not known for %s of these processes",
                        human_count(totals->unchecked).text);
}

void resident_add_notes(const struct resident *resident, struct answer *answer)
{
    answer_add_profile_notes(answer, resident->profile);
    if (sources_with(resident->profile, SOURCE_CENSUSES) < profile_count(resident->profile, TABLE_SOURCES))
        answer_add_note(answer, "a part of this was recorded without resident memory, and is left out");
    note_processes(resident, answer);
    note_kernel(&resident->totals, answer);
    if (resident->totals.is_sampled)
        answer_add_note(answer, "who holds what is estimated from samples (--budget, --max-memory)");
    note_reuse(resident, answer);
}
