/* The options of a trace.dat that libtracecmd's public interface does not give. */
#pragma once

#include "recordings/tally/tally.h"

struct dat_options {
    uint32_t page_size;
    char host[256];
    bool foreign;      /* recorded on a machine that is not x86 */
    uint64_t overruns; /* events that the kernel overwrote or dropped */
};

/* Reads versions 6 and 7. Gives the `--proc-map` mappings to `tally`, which may be NULL. */
int dat_options_read(int fd, struct tally *tally, struct dat_options *out);
