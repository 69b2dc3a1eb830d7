/* One FILE of the command line: a file, a folder, a pipe or standard input. */
#pragma once

#include "recordings/formats/format.h"

struct input_file {
    const char *path;
    int copy; /* of a pipe that must be read twice, else -1 */
    int fd;
    struct reading reading;
    const struct format_reader *format; /* NULL for a snapshot */
};

/* `*out` ends with a NULL path. With `reread`, each pipe is first copied to a temporary file. */
int input_files_new(const char *const *paths, size_t count, bool reread, struct input_file **out,
                    struct error *error);
void input_files_free(struct input_file *files);
DEFINE_AUTO(struct input_file *, input_files_free)

/* Starts from the beginning, and finds the format. */
int input_file_open(struct input_file *file, const struct recording_options *options, struct error *error);
/* Reads an opened recording into one of `tally` and `sink`, and closes it. `quiet` holds warnings back. */
int input_file_read(struct input_file *file, struct tally *tally, struct event_sink *sink, bool quiet);
/* The same for a snapshot. */
int input_file_read_snapshot(struct input_file *file, struct profile *profile);

/* Whether the query's window counts from the start, as "+2s" does. */
bool window_is_relative(const struct query *query);
