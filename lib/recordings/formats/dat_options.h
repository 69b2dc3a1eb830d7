/* The options of a trace.dat that libtracecmd's public interface does not give. */
#pragma once

#include "recordings/tally/tally.h"

/* Where one CPU's pages of one trace instance are. */
struct dat_cpu {
    uint64_t offset;
    uint64_t size;
    uint32_t number;
    uint32_t page_size;
    bool compressed;
};

struct dat_options {
    uint32_t page_size;
    bool big_endian;
    bool uses_zlib;
    bool is_latency_text; /* it holds a latency tracer's text in place of records */
    char host[256];
    bool foreign;      /* recorded on a machine that is not x86 */
    uint64_t overruns; /* events that the kernel overwrote or dropped */
    uint64_t time_offset_ns;
    uint32_t cycles_multiplier; /* 0 if times are not in cycles */
    uint32_t cycles_shift;
    struct buffer cpus; /* of struct dat_cpu; the caller releases it, also after a failure */
};

/* Reads versions 6 and 7. Gives the `--proc-map` mappings to `tally`, which may be NULL. */
int dat_options_read(int fd, struct tally *tally, struct dat_options *out);
