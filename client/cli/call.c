/* Parses a command line into a call. */
#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"
#include "query/options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

#define FIRST_LONG_OPTION 256

struct parser {
    struct verb_option known[MAX_OPTIONS];
    size_t count;
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
};

static int option_code(const struct parser *parser, size_t index)
{
    return parser->known[index].spec.letter ?: FIRST_LONG_OPTION + (int)index;
}

static void parser_init(struct parser *parser, const struct verb *verb)
{
    char *letter = stpcpy(parser->letters, verb->takes_command ? "+:" : ":");

    parser->count = verb_options(verb, parser->known);
    for (size_t i = 0; i < parser->count; i++) {
        const struct option_spec *spec = &parser->known[i].spec;

        parser->longs[i] = (struct option){spec->name, spec->value != NULL, NULL, option_code(parser, i)};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
    }
}

/* `option_count` if the option was never given. */
static size_t position_of(const struct call *call, const char *name)
{
    size_t i = 0;

    while (i < call->option_count && !streq(call->options[i].name, name))
        i++;
    return i;
}

static int take_option(struct call *call, const struct verb_option *option, const char *value)
{
    const char *name = option->spec.name;
    size_t position = position_of(call, name);

    if (position == call->option_count)
        call->options[call->option_count++].name = name;
    if (string_list_add(&call->options[position].values, value) < 0)
        return -ENOMEM;
    if (option->sets_query && query_set(call->query, name, value, &call->error) < 0) {
        call->exit_status = EXIT_MISUSE;
        return -EINVAL;
    }
    return 0;
}

static int refuse_option(struct call *call, int code, const char *word)
{
    const char *verb = call->verb->name;

    if (code == ':')
        return call_misuse(call, "%s needs a value; see `" PROGRAM " %s --help`", word, verb);
    if (optopt > 0 && optopt < FIRST_LONG_OPTION && !starts_with(word, "--"))
        return call_misuse(call, "%s has no option -%c; see `" PROGRAM " %s --help`", verb, optopt, verb);
    return call_misuse(call, "%s has no option %s; see `" PROGRAM " %s --help`", verb, word, verb);
}

static int take_options(struct call *call, int argc, char **argv)
{
    struct parser parser = {0};
    int code, r = 0;

    parser_init(&parser, call->verb);
    while (r >= 0 && (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
        size_t index = 0;

        while (index < parser.count && option_code(&parser, index) != code)
            index++;
        r = index < parser.count ? take_option(call, &parser.known[index], optarg ?: "")
                                 : refuse_option(call, code, argv[optind - 1]);
    }
    return r;
}

/* Without --format, the name of the output file may tell. */
static int choose_format(struct call *call)
{
    const char *name = call_option(call, "format");
    const char *suffix = call->output ? strrchr(call->output, '.') : NULL;
    const char *wanted = name ?: (suffix ? suffix + 1 : "");
    char names[FORMAT_NAMES_SIZE];

    call->format = &format_table;
    for (const struct output_format *format = format_next(NULL); format; format = format_next(format)) {
        if (verb_has_format(call->verb, format) && streq(wanted, format->name)) {
            call->format = format;
            return 0;
        }
    }
    if (!name)
        return 0;
    verb_format_names(call->verb, names, sizeof(names));
    return call_misuse(call, "%s has no format '%s'; use one of %s", call->verb->name, name, names);
}

static void apply_defaults(struct call *call)
{
    const struct verb *verb = call->verb;

    if ((verb->groups & OPTIONS_LIMIT) && call->format == &format_table &&
        !query_has(call->query, QUERY_LIMIT))
        query_set_limit(call->query, TABLE_DEFAULT_LIMIT);
    if (verb->default_by && !query_has(call->query, QUERY_BY))
        for (const enum query_key *key = verb->default_by; *key != KEY_COUNT; key++)
            query_add_key(call->query, *key);
}

int call_parse(struct call *call, const struct verb *verb, int argc, char **argv)
{
    *call = (struct call){.verb = verb};
    int r = query_new(&call->query);

    if (r >= 0)
        r = take_options(call, argc, argv);
    if (r < 0 || call_has(call, "help"))
        return r;
    call->operands = argv + optind;
    call->operand_count = argc - optind;
    call->output = call_option(call, "output");
    if (call->output && !*call->output)
        return call_misuse(call, "-o needs the name of a file");
    if (call->operand_count && !verb->operands)
        return call_misuse(call, "%s takes no argument such as '%s'; see `" PROGRAM " %s --help`", verb->name,
                           call->operands[0], verb->name);
    r = choose_format(call);
    if (r >= 0)
        apply_defaults(call);
    return r;
}

void call_release(struct call *call)
{
    query_free(TAKE(call->query));
    while (call->option_count)
        string_list_release(&call->options[--call->option_count].values);
}

const struct string_list *call_values(const struct call *call, const char *name)
{
    size_t position = position_of(call, name);

    return position < call->option_count && call->options[position].values.count
               ? &call->options[position].values
               : NULL;
}

void call_forget(struct call *call, const char *name)
{
    if (call_has(call, name))
        string_list_release(&call->options[position_of(call, name)].values);
}

bool call_has(const struct call *call, const char *name)
{
    return call_values(call, name);
}

const char *call_option_at(const struct call *call, const char *name, size_t index)
{
    const struct string_list *values = call_values(call, name);

    return values && index < values->count ? values->items[index] : NULL;
}

const char *call_option(const struct call *call, const char *name)
{
    const struct string_list *values = call_values(call, name);

    return values ? values->items[values->count - 1] : NULL;
}

int call_duration(struct call *call, const char *name, int64_t *out_ns)
{
    const char *text = call_option(call, name);

    if (text && (parse_duration(text, out_ns) < 0 || *out_ns <= 0))
        return call_misuse(call, "--%s takes a time above 0, such as 2, 0.5 or 10m, not '%s'", name, text);
    return 0;
}

int call_number(struct call *call, const char *name, uint64_t most, uint64_t *out)
{
    const char *text = call_option(call, name);

    if (text && (parse_unsigned(text, most, out) < 0 || *out == 0))
        return call_misuse(call, "--%s takes a number from 1 to %" PRIu64 ", not '%s'", name, most, text);
    return 0;
}

void print_warning(const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    text_print_message(PROGRAM, text);
}

int call_refuse_fault_filters(struct call *call, const char *rows)
{
    enum query_option of_faults =
        query_first_of(call->query, QUERY_OPTIONS(QUERY_KIND, QUERY_MODE, QUERY_CAUSE, QUERY_MAJOR,
                                                  QUERY_FUNCTION, QUERY_OBJECT, QUERY_UNDER));

    if (of_faults == QUERY_OPTION_COUNT)
        return 0;
    return call_misuse(call,
                       "%s are kept by process, mapping and time, so --%s cannot choose among them; "
                       "use --mapping, --pid or --since",
                       rows, query_option_name(of_faults));
}
