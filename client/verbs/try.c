/* faultctl try: measures a command with and without each setting that its findings suggest. */
#include "base/text.h"
#include "cli/verb.h"
#include "output/destination.h"
#include "output/render.h"
#include "try/meter.h"
#include "try/results.h"
#include "try/suggestions.h"

#include <fcntl.h>
#include <malloc.h>

#define DEFAULT_RUNS 10
#define MOST_SETTINGS 8

struct experiment {
    struct call *call;
    struct command command;
    char *const *assignments; /* of a leading `env`; they end where the command's words begin */
    struct meter meter;
    struct answer *findings, *answer;
    struct trial *trials; /* the first has no setting */
    size_t trial_count;
    uint64_t runs; /* of each trial, after its warm-up */
    size_t runs_done;
    double spent_ns;
};

static void experiment_release(struct experiment *experiment)
{
    for (size_t i = 0; experiment->trials && i < experiment->trial_count; i++)
        string_list_release(&experiment->trials[i].assignments);
    free(experiment->trials);
    answer_free(experiment->findings);
    answer_free(experiment->answer);
    if (experiment->command.errors)
        fclose(experiment->command.errors);
}

static int check_call(struct call *call, uint64_t *runs)
{
    const char *settings;

    if (!call->operand_count)
        return call_misuse(call, "try needs a command after --; see `" PROGRAM " try --help`");
    for (size_t i = 0; (settings = call_option_at(call, "setting", i)); i++) {
        AUTO_STRING_LIST struct string_list assignments = {0};

        if (i == MOST_SETTINGS)
            return call_misuse(call, "--setting can be given at most %d times", MOST_SETTINGS);
        if (settings_expand(settings, &assignments) < 0)
            return call_misuse(call, "--setting takes variables, such as 'A=1 B=2', not '%s'", settings);
    }
    return call_number(call, "runs", MOST_MEASUREMENTS, runs) ?: destination_check(call, call->output);
}

static int experiment_start(struct experiment *experiment)
{
    struct call *call = experiment->call;

    experiment->command = (struct command){call->operands, call_has(call, "show-output"), tmpfile()};
    if (!experiment->command.errors || fcntl(fileno(experiment->command.errors), F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(&call->error, -errno, "cannot make a temporary file: %m");
    experiment->meter = meter_start(call);
    experiment->trials = calloc(MOST_SETTINGS + 1, sizeof(*experiment->trials));
    experiment->trial_count = 1;
    return experiment->trials ? answer_new(NULL, &experiment->answer) : -ENOMEM;
}

/* Under sudo, `env NAME=VALUE CMD` is how CMD gets its variables. Left so, they would outweigh a setting. */
static void adopt_leading_env(struct experiment *experiment)
{
    char **words = experiment->call->operands, **program = words + 1;

    experiment->assignments = words;
    while (*program && assigned_name_size(*program))
        program++;
    if (!streq(path_basename(*words), "env") || !*program || **program == '-' || strchr(*program, '='))
        return;
    experiment->assignments = words + 1;
    experiment->command.words = program;
    while (++words < program)
        putenv(*words);
}

/* Returns -EINVAL if `settings` are not variables. */
static int add_trial(struct experiment *experiment, const char *settings, const struct row *finding)
{
    AUTO_STRING_LIST struct string_list assignments = {0};
    int r = settings_expand(settings, &assignments);

    for (size_t i = 1; r >= 0 && i < experiment->trial_count; i++)
        if (string_list_equal(&experiment->trials[i].assignments, &assignments))
            return 0;
    if (r < 0 || experiment->trial_count > MOST_SETTINGS)
        return r < 0 ? r : -E2BIG;

    struct trial *trial = &experiment->trials[experiment->trial_count++];
    trial->settings = settings;
    trial->finding = finding;
    return string_list_extend(&trial->assignments, &assignments);
}

static int add_suggestion(struct experiment *experiment, const struct row *finding)
{
    const char *settings = row_text(finding, FIELD_SETTINGS), *id = row_text(finding, FIELD_ID);
    const char *comm = row_text(finding, FIELD_COMM) ?: "a process";
    int r = settings ? add_trial(experiment, settings, finding) : 0;

    if (!settings)
        answer_add_note(experiment->answer, "%s in %s has no setting to try. %s", id, comm,
                        row_text(finding, FIELD_ADVICE));
    else if (r == -EINVAL)
        answer_add_note(experiment->answer,
                        "the fix for %s in %s is not tried, since it changes more than the environment: %s",
                        id, comm, settings);
    else if (r == -E2BIG)
        answer_add_note(experiment->answer, "only %d settings are tried at once; left out: %s", MOST_SETTINGS,
                        settings);
    return r == -EINVAL || r == -E2BIG ? 0 : r;
}

/* Only a failure without any setting ends the experiment. */
static int check_run(struct experiment *experiment, const struct trial *trial, int r)
{
    struct call *call = experiment->call;

    if (r >= 0 && (trial->settings || !trial->exit_status))
        return 0;
    call->exit_status = trial->exit_status;
    if (r < 0)
        return r;
    return error_set(&call->error, -ECANCELED,
                     "%s %s, with no setting changed; try needs a command that succeeds%s",
                     experiment->command.words[0], trial->failure.text,
                     experiment->command.shows_output ? "" : ", and --show-output shows what it prints");
}

static int choose_settings(struct experiment *experiment)
{
    struct call *call = experiment->call;
    const char *settings;
    int r = 0;

    if (!call_has(call, "setting")) {
        meter_say(&experiment->meter, "Profiling it once...");
        r = find_suggestions(experiment->trials, &experiment->command, &experiment->findings, &call->error);
        r = check_run(experiment, experiment->trials, r);
        /* A child's peak memory starts at what it inherits from us. */
        malloc_trim(0);
    }
    adopt_leading_env(experiment);
    for (size_t i = 0; r >= 0 && (settings = call_option_at(call, "setting", i)); i++)
        r = add_trial(experiment, settings, NULL);
    for (size_t i = 0; r >= 0 && experiment->findings && i < experiment->findings->rows.count; i++)
        r = add_suggestion(experiment, experiment->findings->rows.items[i]);
    if (experiment->findings && !experiment->findings->rows.count)
        string_list_extend(&experiment->answer->notes, &experiment->findings->notes);
    return r;
}

static int run_once(struct experiment *experiment, struct trial *trial, size_t index)
{
    __attribute__((cleanup(target_release))) struct target target = TARGET_NONE;
    struct error *error = &experiment->call->error;
    int r = trial_hold(trial, &experiment->command, &target, error)
                ?: trial_finish(trial, &experiment->command, &target, index, error);

    experiment->spent_ns += trial->measured[MEASURE_WALL][index];
    experiment->runs_done++;
    trial->runs_done++;
    r = check_run(experiment, trial, r);
    /* This run says nothing of the setting. */
    if (r == -EINTR)
        trial->exit_status = 0;
    return r;
}

/* Runs that are still to come, if no more settings fail. */
static size_t runs_left(const struct experiment *experiment)
{
    size_t count = 0;

    for (size_t i = 0; i < experiment->trial_count; i++)
        count +=
            experiment->trials[i].exit_status ? 0 : experiment->runs + 1 - experiment->trials[i].runs_done;
    return count;
}

static bool has_working_setting(const struct experiment *experiment)
{
    for (size_t i = 1; i < experiment->trial_count; i++)
        if (!experiment->trials[i].exit_status)
            return true;
    return false;
}

/* Round 0 warms up, and round 1 overwrites it. The trials take turns to lead. */
static int run_round(struct experiment *experiment, size_t round)
{
    for (size_t i = 0; i < experiment->trial_count; i++) {
        struct trial *trial = &experiment->trials[(round + i) % experiment->trial_count];

        if (trial->exit_status)
            continue;

        int r = run_once(experiment, trial, round ? round - 1 : 0);
        if (r < 0)
            return r;
        meter_show(&experiment->meter, experiment->runs_done, experiment->runs_done + runs_left(experiment),
                   experiment->spent_ns);
    }
    return 0;
}

/* Sets `runs` to those that every trial completed. An interruption keeps them, if there are any. */
static int measure(struct experiment *experiment)
{
    size_t round = 0, count = experiment->trial_count - 1;
    int r = 0;

    if (count)
        meter_say(&experiment->meter, "Measuring it as it is and with %zu %s, in turn and untraced...", count,
                  count == 1 ? "setting" : "settings");
    /* Even if every setting fails at once, the command itself is measured once. */
    while (count && round <= experiment->runs && (round < 2 || has_working_setting(experiment))) {
        r = run_round(experiment, round);
        if (r < 0)
            break;
        round++;
    }
    meter_clear(&experiment->meter);
    experiment->runs = round ? round - 1 : 0;
    if (r != -EINTR || !experiment->runs)
        return r;
    answer_add_note(experiment->answer, "it was %s, so the figures are of the runs until then",
                    experiment->call->error.text);
    return 0;
}

static int report(struct experiment *experiment)
{
    AUTO_DESTINATION struct destination destination = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct call *call = experiment->call;
    int r =
        results_add_rows(experiment->answer, experiment->trials, experiment->trial_count, experiment->runs);

    if (r < 0 || call->format != &format_table)
        return r ?: render_answer(call, experiment->answer);
    r = destination_open(call, &destination);
    if (r < 0)
        return r;
    results_append_text(&text, experiment->answer, experiment->assignments, experiment->command.words,
                        destination_width(&destination));
    return destination_write(call, &destination, &text) ?: destination_commit(call, &destination);
}

static int run_try(struct call *call)
{
    __attribute__((cleanup(experiment_release))) struct experiment experiment = {.call = call,
                                                                                 .runs = DEFAULT_RUNS};
    int r = check_call(call, &experiment.runs) ?: experiment_start(&experiment);

    if (r < 0)
        return r;
    meter_say(
        &experiment.meter,
        "The command will run many times: %s%zu times as it is and as often with each setting. Ctrl-C stops.",
        call_has(call, "setting") ? "" : "once traced, then ", (size_t)experiment.runs + 1);
    return choose_settings(&experiment) ?: measure(&experiment) ?: report(&experiment);
}

static const struct option_spec options[] = {
    {"runs", 0, "N", "measured runs for each setting, after one to warm up (default 10)"},
    {"setting", 0, "'A=1 B=2'", "try these variables instead of profiling; may be repeated"},
    {"show-output", 0, NULL, "let the command print"},
    {0},
};

VERB(.name = "try", .position = 37, .operands = "-- CMD [ARG...]",
     .summary = "measure each suggested setting on a command",
     .description = "Profiles CMD, then runs it many times, untraced, with and without each setting\n"
                    "that explain suggests, and says which made it faster. Only CMD's environment\n"
                    "changes. CMD gets no input, and must be safe to repeat. The report goes to\n"
                    "standard error or to -o. It needs root, except with --setting.",
     .examples = "  sudo faultctl try -- python3 job.py\n"
                 "  faultctl try --runs 30 --setting MALLOC_ARENA_MAX=1 -- ./job",
     .groups = OPTIONS_OUTPUT, .options = options, .takes_command = true, .run = run_try);
