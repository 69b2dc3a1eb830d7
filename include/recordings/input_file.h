/*
 * An input file is one FILE of the command line: a file, a folder, a pipe or standard input. This interface
 * gives its single events; recording.h counts them. Functions return 0, or a negative errno with a message in
 * the error that the file was opened with.
 */
#pragma once

#include "recordings/event.h"
#include "recordings/recording.h"

struct input_file;

/* `*out` is the first of at least one file. With `reread`, each pipe is first copied to a temporary file. */
int input_files_new(const char *const *paths, size_t count, bool reread, struct input_file **out,
                    struct error *error);
void input_files_free(struct input_file *files);
DEFINE_AUTO(struct input_file *, input_files_free)
/* NULL after the last. */
struct input_file *input_file_next(struct input_file *file);

/* Starts from the beginning, and finds the format. */
int input_file_open(struct input_file *file, const struct recording_options *options, struct error *error);
bool input_file_is_snapshot(const struct input_file *file);
/* Gives `sink` the events of an opened recording, and closes it. `quiet` holds warnings back. */
int input_file_read_events(struct input_file *file, struct event_sink *sink, bool quiet);
/* Merges an opened snapshot or history store into `profile`, and closes it. */
int input_file_read_snapshot(struct input_file *file, struct profile *profile);

/* Whether the query's window counts from the start, as "+2s" does. */
bool window_is_relative(const struct query *query);
