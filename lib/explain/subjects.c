/* Decides whom each finding is about: a process, or all the short runs of its program together. */
#include "base/clock.h"
#include "finding.h"
#include "model/programs.h"

#include <errno.h>

#define SHORT_RUN_NS (10 * SECOND)
#define MANY_RUNS 4

/* A program's short runs that have faults in the study. */
struct short_runs {
    uint32_t count;
    uint32_t stand_in;
    uint64_t faults;
};

static bool is_short(const struct process_row *process)
{
    return process->stand_in ||
           (process->exited_ns &&
            span_ns((struct span){process->started_ns, process->exited_ns}) < SHORT_RUN_NS);
}

/* Each stand-in is already many runs. */
static void count_runs(const struct study *study, const uint32_t *programs, uint64_t *faults,
                       struct short_runs *runs)
{
    PROFILE_FOREACH (study->profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(study->profile, id);

        if (filter_event(study->filter, fault->thread, fault->span))
            faults[profile_thread(study->profile, fault->thread)->process] += fault->count;
    }
    PROFILE_FOREACH (study->profile, TABLE_PROCESSES, id) {
        const struct process_row *process = profile_process(study->profile, id);

        if (faults[id] && is_short(process)) {
            runs[programs[id]].count += process->stand_in ? MANY_RUNS : 1;
            runs[programs[id]].faults += faults[id];
        }
    }
}

/* A run with most of the faults is worth naming, as is a parent among its small children. */
static bool joins_its_program(const struct process_row *process, uint64_t faults,
                              const struct short_runs *runs)
{
    return faults && is_short(process) && runs->count >= MANY_RUNS &&
           (process->stand_in || faults <= runs->faults / 2);
}

/* Sets `subject_of` for the first `count` processes, and adds the stand-ins that name programs. */
static int choose_subjects(struct study *study, uint32_t count)
{
    struct profile *profile = study->profile;
    AUTO_FREE uint32_t *programs = programs_of_processes(profile);
    AUTO_FREE uint64_t *faults = calloc(count + 1, sizeof(*faults));
    AUTO_FREE struct short_runs *all_runs = calloc(count + 1, sizeof(*all_runs));

    if (!programs || !faults || !all_runs)
        return -ENOMEM;
    count_runs(study, programs, faults, all_runs);
    for (uint32_t id = 1; id <= count; id++) {
        struct process_row process = *profile_process(profile, id);
        struct short_runs *runs = &all_runs[programs[id]];
        struct usage_row usage = *profile_usage(profile, profile_find(profile, TABLE_USAGE, &id));

        /* A stand-in without faults is from an earlier study, and one without a name is many programs. */
        if (process.stand_in && (!faults[id] || !process.comm))
            continue;
        study->subject_of[id] = id;
        if (!joins_its_program(&process, faults[id], runs))
            continue;
        study->subject_of[id] = runs->stand_in = runs->stand_in
                                                     ?: process.stand_in ? id
                                                                         : stand_in_put(profile, &process);
        usage.process = runs->stand_in;
        usage.cpu_ns = 0;
        if (!runs->stand_in ||
            ((usage.memory_limit || usage.memory_needed) && !profile_put_usage(profile, &usage)))
            return -ENOMEM;
    }
    return 0;
}

static void add_run(struct subject *program, const struct subject *run, bool is_stand_in)
{
    if (!program->runs && !program->has_more_runs)
        program->watched = run->watched;
    program->watched = (struct span){MIN(program->watched.first_ns, run->watched.first_ns),
                                     MAX(program->watched.last_ns, run->watched.last_ns)};
    program->runs += !is_stand_in;
    program->has_more_runs |= is_stand_in;
    /* A stand-in's time watched is mostly the time between its runs. */
    program->cpu_ns += run->cpu_ns ?: is_stand_in ? 0 : span_ns(run->watched);
    program->forks += run->forks;
    program->fork_ns += run->fork_ns;
    program->cpu_is_estimate |= run->cpu_is_estimate;
}

int study_find_subjects(struct study *study)
{
    uint32_t count = profile_count(study->profile, TABLE_PROCESSES);

    study->subject_of = calloc(count + 1, sizeof(*study->subject_of));
    if (!study->subject_of || choose_subjects(study, count) < 0)
        return -ENOMEM;
    study->subjects = calloc(profile_count(study->profile, TABLE_PROCESSES) + 1, sizeof(*study->subjects));
    if (!study->subjects)
        return -ENOMEM;
    for (uint32_t id = 1; id <= count; id++) {
        struct subject run = {0};

        subject_start(&run, study, id);
        if (study->subject_of[id] == id && !profile_process(study->profile, id)->stand_in)
            study->subjects[id] = run;
        else if (study->subject_of[id])
            add_run(&study->subjects[study->subject_of[id]], &run,
                    profile_process(study->profile, id)->stand_in);
    }
    return 0;
}
