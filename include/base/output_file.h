/*
 * An output file appears whole or not at all. It may hold any process's memory layout, so it gets mode 0600,
 * even where it replaces a more open file, and under sudo it belongs to the user who called sudo. Devices,
 * pipes and "-" (standard output) are written directly. Functions return 0 or a negative errno.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output_file;

int output_file_open(const char *path, struct output_file **out, struct error *error);
FILE *output_file_stream(struct output_file *file);
/* Reports any failed write, then syncs the file and renames it into place. */
int output_file_commit(struct output_file *file, struct error *error);
/* Discards what was not committed. */
void output_file_free(struct output_file *file);
DEFINE_AUTO(struct output_file *, output_file_free)
