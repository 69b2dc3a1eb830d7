/* faultctl: finds the verb, runs it, and turns its result into one line and an exit status. */
#include "cli/help.h"

#include <errno.h>
#include <locale.h>

static int run_without_verb(struct call *call, const char *word, const char *topic)
{
    if (!word)
        return call_misuse(call, "name a verb, such as top, run or report; see `" PROGRAM " --help`");
    if (streq(word, "--version") || streq(word, "-V"))
        return puts(PROGRAM " " FAULTD_VERSION);
    if (!streq(word, "--help") && !streq(word, "-h") && !streq(word, "help"))
        return call_misuse(call, "there is no verb '%s'; see `" PROGRAM " --help`", word);
    if (topic && verb_find(topic))
        help_print_verb(verb_find(topic));
    else
        help_print_overview();
    return 0;
}

/* How many words before the verb are --socket and its value. */
static int leading_option_words(int argc, char **argv)
{
    if (argc > 3 && streq(argv[1], "--socket"))
        return 2;
    return argc > 2 && starts_with(argv[1], "--socket=");
}

static int dispatch(struct call *call, int argc, char **argv)
{
    int leading = leading_option_words(argc, argv);
    char *word = argc > 1 ? argv[1 + leading] : NULL;
    const struct verb *verb = word ? verb_find(word) : NULL;

    if (!verb)
        return run_without_verb(call, word, argc > 2 ? argv[2] : NULL);
    memmove(argv + 2, argv + 1, leading * sizeof(*argv));
    argv[1] = word;

    int r = call_parse(call, verb, argc - 1, argv + 1);
    if (r < 0)
        return r;
    if (!call_has(call, "help"))
        return verb->run(call);
    help_print_verb(verb);
    return 0;
}

int main(int argc, char **argv)
{
    __attribute__((cleanup(call_release))) struct call call = {0};

    /* Only the character set: numbers are written the same everywhere. */
    setlocale(LC_CTYPE, "");
    int r = dispatch(&call, argc, argv);
    if (r >= 0 && fflush(stdout) != 0)
        r = error_set(&call.error, -errno, "cannot write to standard output: %s", strerror(errno));
    if (r < 0)
        print_warning("%s", call.error.text[0] ? call.error.text : strerror(-r));
    return call.exit_status ?: r < 0;
}
