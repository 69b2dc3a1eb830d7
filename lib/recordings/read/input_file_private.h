/* What recording.c needs of an input file, beyond its interface. */
#pragma once

#include "recordings/formats/format.h"
#include "recordings/input_file.h"

struct input_file {
    const char *path;
    int copy; /* of a pipe that must be read twice, else -1 */
    int fd;
    struct reading reading;
    const struct format_reader *format; /* NULL for a snapshot */
};

/* Reads an opened recording into one of `tally` and `sink`, and closes it. `quiet` holds warnings back. */
int input_file_read(struct input_file *file, struct tally *tally, struct event_sink *sink, bool quiet);
