#include "try/trial.h"

#include "base/clock.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <wordexp.h>

#define EXIT_SIGNALED 128
#define LAST_WORDS_SIZE 200

struct preparation {
    const struct trial *trial;
    const struct command *command;
};

size_t assigned_name_size(const char *word)
{
    size_t size = 0;

    while (isalnum((unsigned char)word[size]) || word[size] == '_')
        size++;
    return word[size] == '=' && !isdigit((unsigned char)word[0]) ? size : 0;
}

int settings_expand(const char *settings, struct string_list *assignments)
{
    wordexp_t words;

    if (wordexp(settings, &words, WRDE_NOCMD) != 0)
        return -EINVAL;

    int r = words.we_wordc ? 0 : -EINVAL;
    for (size_t i = 0; r >= 0 && i < words.we_wordc; i++)
        r = assigned_name_size(words.we_wordv[i]) ? string_list_add(assignments, words.we_wordv[i]) : -EINVAL;
    wordfree(&words);
    return r;
}

/* Input would reach only the first run, so none gets any. */
static void prepare(const void *context)
{
    const struct preparation *preparation = context;
    const struct string_list *assignments = &preparation->trial->assignments;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    dup2(nothing, STDIN_FILENO);
    if (!preparation->command->shows_output) {
        dup2(nothing, STDOUT_FILENO);
        dup2(fileno(preparation->command->errors), STDERR_FILENO);
    }
    for (size_t i = 0; i < assignments->count; i++)
        putenv(assignments->items[i]);
}

int trial_hold(const struct trial *trial, const struct command *command, struct target *target,
               struct error *error)
{
    struct preparation preparation = {trial, command};
    int errors = fileno(command->errors);

    if (ftruncate(errors, 0) < 0 || lseek(errors, 0, SEEK_SET) < 0)
        return error_errno(error, -errno, "cannot empty a temporary file: %m");
    target->prepare = prepare;
    target->context = &preparation;

    int r = target_hold_command(target, command->words, error);
    target->context = NULL;
    return r;
}

static void describe_failure(struct trial *trial, const struct command *command)
{
    char tail[LAST_WORDS_SIZE + 1] = "";
    struct stat status = {0};
    int errors = fileno(command->errors), signal = trial->exit_status - EXIT_SIGNALED;
    const char *name = signal > 0 ? sigabbrev_np(signal) : NULL;

    fstat(errors, &status);
    ssize_t size = pread(errors, tail, LAST_WORDS_SIZE, MAX(status.st_size - LAST_WORDS_SIZE, 0));
    while (size > 0 && isspace((unsigned char)tail[size - 1]))
        tail[--size] = '\0';

    const char *newline = strrchr(tail, '\n');
    error_format(&trial->failure, "ended with status %d%s%s%s%s%s%s", trial->exit_status, name ? " (SIG" : "",
                 name ?: "", name ? ")" : "", *tail ? " after printing \"" : "", newline ? newline + 1 : tail,
                 *tail ? "\"" : "");
}

static double timeval_ns(struct timeval time)
{
    return (double)time.tv_sec * SECOND + (double)time.tv_usec * 1000;
}

int trial_finish(struct trial *trial, const struct command *command, struct target *target, size_t index,
                 struct error *error)
{
    const struct rusage *usage = &target->usage;
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    int r = target_wait(target, 0, &trial->exit_status, error);

    trial->measured[MEASURE_WALL][index] = (double)(clock_ns(CLOCK_MONOTONIC) - began);
    trial->measured[MEASURE_CPU][index] = timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
    trial->measured[MEASURE_FAULTS][index] = (double)(usage->ru_minflt + usage->ru_majflt);
    trial->measured[MEASURE_PEAK_RSS][index] = (double)usage->ru_maxrss * 1024;
    if (target->last_signal) {
        trial->exit_status = EXIT_SIGNALED + target->last_signal;
        return error_set(error, -EINTR, "stopped by SIG%s", sigabbrev_np(target->last_signal));
    }
    if (r >= 0 && trial->exit_status)
        describe_failure(trial, command);
    return r;
}
