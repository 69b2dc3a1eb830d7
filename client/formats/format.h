/*
 * An output format is one file in this folder that describes itself with OUTPUT_FORMAT(). The linker collects
 * them, and --format, its help and its completion follow. A format writes one of three things:
 *
 *   rows        any verb's answer, row by row      write_row, and the hooks around it
 *   a profile   all that passes the filters        write_profile
 *   a flame     the call tree of one or two runs   write_flame
 */
#pragma once

#include "answer/answer.h"
#include "base/buffer.h"
#include "model/profile.h"
#include "query/query.h"
#include "views/flame.h"

#include <stdio.h>

/* What a format of rows works with. It appends to `text`, which also remembers any failure. */
struct row_writer {
    struct buffer text;
    const struct answer *answer; /* for its columns, totals and notes; the rows come one at a time */
    uint64_t rows_written;
    size_t width;                 /* of the terminal; SIZE_MAX for a file or a pipe */
    bool verbatim;                /* the columns are an input's: keep their names, order and values */
    const struct query *grouping; /* the query, if the user chose its keys; otherwise NULL */
    void *state;                  /* the format's own `state_size` bytes, zeroed */
};

/* What the other formats work from. */
struct export_job {
    struct profile *profile; /* NULL where two runs are compared */
    const struct query *query;
    enum query_sort weight;
    const struct answer *summary; /* totals, window and notes */
    bool has_binaries;            /* the user said where they are, so source lines can be expected */
    bool counts_bytes;            /* each fault stands for a resident byte */
    FILE *out;
};

struct output_format {
    const char *name; /* after --format, and as a file's suffix */
    int position;     /* in the help */

    /* The hooks around write_row may be NULL. */
    void (*begin)(struct row_writer *writer);
    void (*write_row)(struct row_writer *writer, struct row *row);
    void (*flush)(struct row_writer *writer); /* appends the rows that it held back */
    void (*end)(struct row_writer *writer);
    void (*release)(struct row_writer *writer);
    size_t state_size;

    /* These return 0 or a negative errno. The caller notices a failed write. */
    int (*write_profile)(const struct export_job *job);
    /* With two series, the first is the run before and the second the run after. */
    int (*write_flame)(const struct export_job *job, const struct flame *flame, size_t series_count);

    bool shows_notes; /* otherwise losses and notes go to standard error */
    bool is_binary;   /* never written to a terminal */
    bool needs_clock; /* it fails on a recording without times */
    /* What the reader of a recording must keep for it. */
    bool uses_pages, uses_timeline, uses_sampler_frames;
};

#define OUTPUT_FORMAT(id, ...) \
    const struct output_format format_##id = {.name = #id, __VA_ARGS__}; \
    static const struct output_format *const this_format __attribute__((used, section("formats"))) = \
        &format_##id

/* The formats that some verb treats in its own way. A new format need not be here. */
extern const struct output_format format_table, format_json, format_jsonl, format_csv, format_chrome,
    format_pprof;

/* The format after `previous` by position; the first for NULL, and NULL after the last. */
const struct output_format *format_next(const struct output_format *previous);
