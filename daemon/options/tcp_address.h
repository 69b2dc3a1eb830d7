/* The address that --metrics-listen takes: HOST:PORT, [IPV6]:PORT, or :PORT for every address. */
#pragma once

#include "base/error.h"

#include <netdb.h>

struct tcp_address {
    char host[NI_MAXHOST]; /* empty for every address */
    const char *port;      /* points into the text */
};

/* Looks no name up. Returns 0 or -EINVAL. */
int tcp_address_parse(const char *address, struct tcp_address *out, struct error *error);
