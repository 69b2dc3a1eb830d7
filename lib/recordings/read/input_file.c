#include "recordings/read/input_file_private.h"

#include "history/reader.h"
#include "model/overlap.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define SNAPSHOT_MAGIC_SIZE 16

static const char *name_of(const struct input_file *file)
{
    return streq(file->path, "-") ? "standard input" : file->path;
}

static int open_path(const struct input_file *file, struct stat *status)
{
    AUTO_CLOSE int fd = streq(file->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(file->path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || fstat(fd, status) < 0 ? -errno : take_fd(&fd);
}

static int copy_if_piped(struct input_file *file)
{
    AUTO(stream_free) struct stream *stream = NULL;
    struct stat status = {0};
    AUTO_CLOSE int fd = open_path(file, &status);

    if (fd < 0)
        return fd;
    if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size && !streq(file->path, "-")))
        return 0;
    int r = stream_from_fd(fd, name_of(file), &stream);
    if (r >= 0)
        r = stream_spool(stream);
    file->copy = MAX(r, -1);
    return r;
}

int input_files_new(const char *const *paths, size_t count, bool reread, struct input_file **out,
                    struct error *error)
{
    AUTO(input_files_free) struct input_file *files = calloc(count + 1, sizeof(*files));
    size_t standard_inputs = 0;

    if (!files)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        files[i] = (struct input_file){.path = paths[i], .copy = -1, .fd = -1};
        if (streq(paths[i], "-") && standard_inputs++)
            return error_set(error, -EINVAL, "standard input can be given only once");
        int r = reread ? copy_if_piped(&files[i]) : 0;
        if (r < 0)
            return stream_explain(r, name_of(&files[i]), error);
    }
    *out = TAKE(files);
    return 0;
}

static void input_file_close(struct input_file *file)
{
    lines_release(&file->reading.lines);
    stream_free(TAKE(file->reading.stream));
    if (file->fd >= 0)
        close(take_fd(&file->fd));
}

void input_files_free(struct input_file *files)
{
    for (struct input_file *file = files; file && file->path; file++) {
        input_file_close(file);
        if (file->copy >= 0)
            close(file->copy);
    }
    free(files);
}

static int open_stream(struct input_file *file)
{
    struct reading *reading = &file->reading;
    struct stat status = {.st_mode = S_IFREG};

    if (file->copy < 0 && (file->fd = open_path(file, &status)) < 0)
        return file->fd;
    if (file->copy >= 0 && lseek(file->copy, 0, SEEK_SET) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode)) {
        reading->folder = file->path;
        return 0;
    }
    int fd = file->copy >= 0 ? file->copy : file->fd;
    bool whole_file = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
    int r = stream_from_fd(fd, reading->name, &reading->stream);
    if (r >= 0)
        r = stream_decode(&reading->stream);
    if (r >= 0)
        r = stream_peek(reading->stream, SNAPSHOT_MAGIC_SIZE);
    if (r >= 0 && whole_file && !reading->stream->below)
        reading->fd = fd;
    reading->lines.stream = reading->stream;
    return r;
}

int input_file_open(struct input_file *file, const struct recording_options *options, struct error *error)
{
    struct reading *reading = &file->reading;
    const char *name = name_of(file);

    input_file_close(file);
    *reading = (struct reading){
        .name = name,
        .fd = -1,
        .lines = {.name = name, .strict = options->strict, .error = error},
        .options = options,
        .error = error,
    };
    int r = open_stream(file);
    if (r < 0)
        return stream_explain(r, name, error);

    file->format = options->input_format ? format_by_name(options->input_format) : NULL;
    if (reading->folder && !file->format)
        file->format = &ctf_reader;
    if ((file->format == &ctf_reader) != (reading->folder != NULL))
        return error_set(error, -EINVAL, "%s: a CTF trace is a folder, and no other format is", name);
    if (reading->stream && snapshot_sniff(reading->stream->ahead.data, reading->stream->ahead.size)) {
        file->format = NULL;
        return 0;
    }
    return file->format ? 0 : format_detect(reading, &file->format);
}

int input_file_read(struct input_file *file, struct tally *tally, struct event_sink *sink, bool quiet)
{
    file->reading.tally = tally;
    file->reading.sink = sink;
    file->reading.lines.quiet = quiet;
    int r = file->format->read(&file->reading);

    if (r >= 0)
        lines_warn(&file->reading.lines);
    input_file_close(file);
    return r;
}

struct input_file *input_file_next(struct input_file *file)
{
    return file[1].path ? file + 1 : NULL;
}

bool input_file_is_snapshot(const struct input_file *file)
{
    return !file->format;
}

int input_file_read_events(struct input_file *file, struct event_sink *sink, bool quiet)
{
    if (!file->format->has_events)
        return error_set(file->reading.error, -EINVAL,
                         "%s holds no trace events; `report` and `maps` read it", file->reading.name);
    return input_file_read(file, NULL, sink, quiet);
}

static int read_snapshot(struct input_file *file, struct profile *profile)
{
    struct reading *reading = &file->reading;
    int r = reading->fd >= 0 && file->copy < 0 && !streq(file->path, "-")
                ? 1
                : stream_peek(reading->stream, SIZE_MAX);

    if (r < 0)
        return stream_explain(r, reading->name, reading->error);
    if (store_sniff(reading->stream->ahead.data, reading->stream->ahead.size))
        r = r > 0
                ? history_read_file(file->path, reading->options->query, profile, reading->error)
                : error_set(reading->error, -ESPIPE,
                            "%s is a history store, which can only be read from a plain file", reading->name);
    else if (r > 0)
        r = snapshot_read(file->path, profile, reading->error);
    else
        r = snapshot_read_memory(reading->stream->ahead.data, reading->stream->ahead.size, reading->name,
                                 profile, reading->error);
    input_file_close(file);
    return r;
}

int input_file_read_snapshot(struct input_file *file, struct profile *profile)
{
    AUTO(profile_free) struct profile *own = NULL;

    if (!profile_count(profile, TABLE_SOURCES))
        return read_snapshot(file, profile);
    return profile_new(&own) ?: read_snapshot(file, own) ?: profile_add_once(profile, own, file->reading.name, file->reading.error);
}

bool window_is_relative(const struct query *query)
{
    struct span from_zero = {0}, from_one = {0};

    if (query) {
        query_window(query, 0, &from_zero.first_ns, &from_zero.last_ns);
        query_window(query, 1, &from_one.first_ns, &from_one.last_ns);
    }
    return from_zero.first_ns != from_one.first_ns || from_zero.last_ns != from_one.last_ns;
}
