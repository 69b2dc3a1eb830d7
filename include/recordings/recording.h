/*
 * A recording is a file that another tracer wrote; docs/reference/recordings.md lists the formats. Reading
 * one takes three steps, each a folder of lib/recordings: input/ turns bytes into lines, formats/ turns those
 * into events, and tally/ counts them into a profile. Functions return 0, or a negative errno with a message
 * in `error`.
 */
#pragma once

#include "model/profile.h"
#include "query/query.h"

/* Any member may be zero. */
struct recording_options {
    const char *binary;         /* places a program that is not position-independent without any maps */
    const char *maps;           /* a copy of /proc/PID/maps */
    const char *sysroot;        /* only decides whether to hint at it: naming code is the caller's step */
    const char *kernel_symbols; /* the recorded kernel's kallsyms */
    const char *strace;         /* an `strace -i` log, for the origins of mappings */
    const char *input_format;   /* NULL detects it from the content */
    bool strict;                /* a line that cannot be read is a failure */
    bool keep_hypercall_log;    /* keep single hypercalls, not only their counts */
    bool keep_pages;            /* keep a row for each faulted page */
    bool keep_timeline;         /* for a snapshot: keep times, in a bounded number of buckets */
    bool keep_sampler_frames;   /* for a Kona report, whose backtraces are those of the input */
    const struct query *query;  /* its window is applied, and its interval if it groups by time */
};

/* True if --input-format may have this value. */
bool recording_format_exists(const char *name);

/*
 * Merges the recordings into `profile`. "-" is standard input; gzip, xz and zstd are undone, and a snapshot
 * that came in one of those ways is read too. Counts of unreadable lines go to standard error, caveats become
 * notes.
 */
int recording_read(const char *const *paths, size_t count, const struct recording_options *options,
                   struct profile *profile, struct error *error);
