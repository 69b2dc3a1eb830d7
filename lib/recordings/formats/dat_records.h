/*
 * The records in a trace.dat's ring-buffer pages, merged by time, with one chunk of each CPU in memory.
 * libtracecmd's own iterator is not used: version 1.3 keeps every page that it has mapped or decompressed.
 */
#pragma once

#include "recordings/formats/dat_options.h"
#include "recordings/input/progress.h"

#include <event-parse.h>

/* Calls `take` for each record until it fails. `long_size` is the kernel's. -EBADMSG is damaged data. */
int dat_records_read(int fd, const struct dat_options *options, int long_size,
                     int (*take)(void *context, struct tep_record *record), void *context,
                     struct progress *progress);
