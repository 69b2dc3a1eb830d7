/* fork-cow: writes to pages that fork() had shared. */
#include "base/clock.h"
#include "rule.h"

#include <fnmatch.h>
#include <inttypes.h>

#define SMALLEST_PAGE 4096
#define REDIS_NAMES "@(redis|valkey|keydb)-server"
#define REDIS_LEAST_INTERVAL_S 600
#define TIMES_RARER 10
#define SAVED_BY_FORKING_RARELY (1 - 1.0 / TIMES_RARER)
#define SAVED_BY_FREEZING 1.5 /* It also spares the collector its walk of those pages. */

/* Why Redis forked. */
enum trigger {
    TRIGGER_OTHER,
    TRIGGER_SAVE_POINT,
    TRIGGER_LOG_SIZE,
    TRIGGER_COUNT,
};

static void describe(struct diagnosis *d)
{
    const struct subject *subject = d->subject;
    const char *sign = subject->cpu_is_estimate ? "~" : "";

    buffer_printf(&d->summary,
                  "It writes to pages that fork() left write-protected, above all in %s: %s copied.",
                  mapping_name(d), marked(d, human_bytes(d->finding->bytes)).text);
    if (subject->forks)
        buffer_printf(&d->summary, " Besides, fork() itself stalled it for %s on average: %s%s in %s%s %s.",
                      human_duration(subject->fork_ns / subject->forks).text, sign,
                      human_duration(subject->fork_ns).text, sign,
                      human_count(MAX(whole(subject->forks), 1)).text,
                      whole(subject->forks) > 1 ? "calls" : "call");
}

/* A child that lived only briefly may be known just by its program. */
static bool is_in_family(const struct profile *profile, uint32_t process, uint32_t server)
{
    const struct process_row *row = profile_process(profile, process);

    return process == server || row->parent == server ||
           (row->binary == profile_process(profile, server)->binary &&
            (row->stand_in || profile_process(profile, server)->stand_in));
}

/* The stacks of the server and its children, just after each fork, show who asked for it. */
static enum trigger redis_trigger(const struct diagnosis *d)
{
    struct profile *profile = d->profile;
    AUTO_FREE bool *is_seen = calloc(profile_count(profile, TABLE_STACKS) + 1, sizeof(*is_seen));
    size_t stacks[TRIGGER_COUNT] = {0};

    for (uint32_t id = 1; is_seen && id <= profile_count(profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (is_seen[fault->stack] ||
            !is_in_family(profile, profile_thread(profile, fault->thread)->process, d->finding->process))
            continue;
        is_seen[fault->stack] = true;

        bool is_timed = stack_has(profile, fault->stack, "serverCron", NULL);
        if (stack_has(profile, fault->stack, "rdbSaveBackground", NULL))
            stacks[is_timed ? TRIGGER_SAVE_POINT : TRIGGER_OTHER]++;
        else if (stack_has(profile, fault->stack, "rewriteAppendOnlyFileBackground", NULL))
            stacks[is_timed ? TRIGGER_LOG_SIZE : TRIGGER_OTHER]++;
    }
    enum trigger most = TRIGGER_OTHER;
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
        most = stacks[trigger] > stacks[most] ? trigger : most;
    return most;
}

static void advise_redis(struct diagnosis *d)
{
    enum trigger trigger = redis_trigger(d);
    double interval_ns = d->subject->forks > 1 ? span_ns(d->subject->watched) / d->subject->forks : 0;
    uint64_t seconds = MAX(whole(TIMES_RARER * interval_ns / SECOND / 60) * 60, REDIS_LEAST_INTERVAL_S);

    if (trigger == TRIGGER_SAVE_POINT) {
        buffer_printf(&d->advice, "Save less often: its save points start these forks. Put the same into its "
                                  "configuration file, or leave saving to a replica.");
        buffer_printf(&d->settings, "redis-cli config set save \"%" PRIu64 " 1\"", seconds);
        buffer_printf(&d->tradeoff,
                      "Without an append-only file, a crash loses up to %" PRIu64 " minutes of writes.",
                      seconds / 60);
    } else if (trigger == TRIGGER_LOG_SIZE) {
        buffer_printf(&d->advice,
                      "Rewrite the append-only file less often: its growth starts these forks. Put the "
                      "same into the configuration file.");
        buffer_printf(&d->settings, "redis-cli config set auto-aof-rewrite-percentage 1000");
        buffer_printf(&d->tradeoff,
                      "The file grows to eleven times its least size, and a restart takes longer.");
    } else {
        buffer_printf(&d->advice,
                      "Have it fork less often, or when writes are few. It forks for each BGSAVE and "
                      "BGREWRITEAOF, at its save points, and for a replica's full copy; its log says which.");
        buffer_printf(&d->tradeoff, "Rarer snapshots are staler.");
    }
    d->saving_ns *= SAVED_BY_FORKING_RARELY;
}

static void diagnose(struct diagnosis *d)
{
    const struct finding *finding = d->finding;
    const char *comm = profile_text(d->profile, profile_process(d->profile, finding->process)->comm) ?: "";

    describe(d);
    d->saving_ns = finding->lost_ns + d->subject->fork_ns;
    if (fnmatch(REDIS_NAMES, comm, FNM_EXTMATCH) == 0) {
        advise_redis(d);
    } else if (finding->bytes < finding->faults * SMALLEST_PAGE / 2) {
        buffer_printf(&d->advice,
                      "Start other programs with posix_spawn() or vfork(), which protect no pages. Most "
                      "of these faults copied nothing, so the child had already exited or called exec.");
        buffer_printf(&d->tradeoff, "posix_spawn() runs none of your code before exec.");
    } else if (finding->in_child > finding->faults / 2 &&
               (fnmatch(CPYTHON_OBJECT, comm, FNM_EXTMATCH) == 0 || site_runs_through(d, CPYTHON_OBJECT))) {
        d->manager = MANAGER_CPYTHON;
        buffer_printf(&d->advice, "Call gc.freeze() in the parent just before it forks, so that the workers' "
                                  "collector does not write to the objects that they share.");
        buffer_printf(&d->tradeoff,
                      "Frozen objects are never collected, and reference counts still copy the pages "
                      "of those that a worker uses.");
        d->saving_ns = finding->lost_ns * SAVED_BY_FREEZING;
    } else {
        buffer_printf(&d->advice,
                      "Fork less often, or when writes are few; the saving is for a tenth as many forks. "
                      "In the code, mark memory that the child does not need with madvise(MADV_DONTFORK).");
        buffer_printf(&d->tradeoff,
                      "Rarer snapshots are staler. A child that touches MADV_DONTFORK memory crashes.");
        d->saving_ns *= SAVED_BY_FORKING_RARELY;
    }
}

const struct rule fork_cow_rule = {.id = "fork-cow", .least_faults = 500, .diagnose = diagnose};
