#include "recordings/recording.h"

#include "recordings/read/input_file_private.h"
#include "recordings/symbol_file.h"

#include <errno.h>

bool recording_format_exists(const char *name)
{
    return format_by_name(name) != NULL;
}

struct maps_reader {
    struct address_space *space;
    struct profile *profile;
};

static int read_maps_line(void *context, struct lines *lines)
{
    struct maps_reader *reader = context;

    return maps_read_line(reader->space, reader->profile, lines);
}

static int read_maps(struct tally_setup *setup, struct profile *profile, struct error *error)
{
    const struct recording_options *options = setup->options;
    struct maps_reader reader = {&setup->maps, profile};
    int r = lines_read_file(options->maps, options->strict, read_maps_line, &reader, error);

    if (r >= 0 && !setup->maps.count)
        return error_set(error, -EINVAL, "%s has no mappings; --maps takes a copy of /proc/PID/maps",
                         options->maps);
    address_space_seal(&setup->maps);
    setup->maps.complete = true;
    return r;
}

static int read_strace_line(void *context, struct lines *lines)
{
    return strace_read_line(context, lines);
}

static int read_strace(struct tally_setup *setup, struct error *error)
{
    const struct recording_options *options = setup->options;
    struct strace_reader reader = {.space = &setup->maps};

    if (!options->maps)
        return error_set(error, -EINVAL, "--strace tells who made the mappings of --maps, so give that too");
    int r = lines_read_file(options->strace, options->strict, read_strace_line, &reader, error);
    if (r >= 0 && !reader.calls)
        return error_set(error, -EINVAL,
                         "%s has no mmap call with its caller's address; record it with strace -i",
                         options->strace);
    return r;
}

static int read_setup(struct tally_setup *setup, struct profile *profile, struct error *error)
{
    const struct recording_options *options = setup->options;
    int r = options->maps ? read_maps(setup, profile, error) : 0;

    if (r >= 0 && options->strace)
        r = read_strace(setup, error);
    if (r >= 0 && options->binary)
        r = address_space_add_program(&setup->program, profile, options->binary, error);
    if (r >= 0 && options->kernel_symbols)
        r = symbol_file_read(options->kernel_symbols, options->strict, &setup->kernel_symbols, error);
    return r;
}

static void release_setup(struct tally_setup *setup)
{
    address_space_release(&setup->maps);
    address_space_release(&setup->program);
    symbol_list_free(setup->kernel_symbols);
}

/* Rows need not be in time order, so the start takes a pass of its own, through a window that nothing passes.
 */
static int find_origin(struct input_file *files, struct tally_setup *setup, struct error *error)
{
    struct tally_setup nothing = {.options = setup->options, .since_ns = INT64_MAX, .until_ns = INT64_MIN};
    AUTO(profile_free) struct profile *scratch = NULL;
    AUTO(tally_free) struct tally *tally = NULL;
    int r = profile_new(&scratch);

    if (r >= 0)
        r = tally_new(scratch, &nothing, (struct tally_traits){0}, &tally);
    for (struct input_file *file = files; r >= 0 && file->path; file++) {
        r = input_file_open(file, setup->options, error);
        if (r >= 0 && file->format)
            r = input_file_read(file, tally, NULL, true);
    }
    if (r >= 0)
        setup->origin_ns = tally_span(tally).first_ns;
    return r;
}

static int check_needs(const struct input_file *file, const struct query *query, struct error *error)
{
    if (file->format->traits.accesses && query_needs_times(query))
        return error_set(error, -EINVAL,
                         "%s records no times, so --since, --until and --by time cannot apply",
                         file->reading.name);
    return 0;
}

/* Files of one text format that follow each other are parts of one run, and share a tally. */
static int read_files(struct input_file *files, const struct tally_setup *setup, struct profile *profile,
                      struct error *error)
{
    AUTO(tally_free) struct tally *tally = NULL;
    const struct format_reader *current = NULL;
    int r = 0;

    for (struct input_file *file = files; r >= 0 && file->path; file++) {
        r = input_file_open(file, setup->options, error);
        if (r >= 0 && !file->format) {
            r = input_file_read_snapshot(file, profile);
            continue;
        }
        if (r >= 0)
            r = check_needs(file, setup->options->query, error);
        if (r >= 0 && tally && (file->format != current || current->self_contained)) {
            r = tally_store(tally);
            tally_free(TAKE(tally));
        }
        current = file->format;
        if (r >= 0 && !tally)
            r = tally_new(profile, setup, current->traits, &tally);
        if (r >= 0)
            r = input_file_read(file, tally, NULL, false);
    }
    return r >= 0 && tally ? tally_store(tally) : r;
}

int recording_read(const char *const *paths, size_t count, const struct recording_options *options,
                   struct profile *profile, struct error *error)
{
    __attribute__((cleanup(release_setup))) struct tally_setup setup = {
        .options = options, .since_ns = INT64_MIN, .until_ns = INT64_MAX, .origin_ns = INT64_MAX};
    AUTO(input_files_free) struct input_file *files = NULL;
    bool relative = window_is_relative(options->query);
    int r = read_setup(&setup, profile, error);

    if (r >= 0)
        r = input_files_new(paths, count, relative, &files, error);
    if (r >= 0 && relative)
        r = find_origin(files, &setup, error);
    if (r < 0)
        return r;
    if (options->query)
        query_window(options->query, relative ? setup.origin_ns : 0, &setup.since_ns, &setup.until_ns);
    return read_files(files, &setup, profile, error);
}
