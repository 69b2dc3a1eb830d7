/* libmicrohttpd, loaded only when asked for: with the TLS libraries behind it, it weighs 3 MB in a process.
 */
#pragma once

#include "base/error.h"

#include <microhttpd.h>

/* clang-format off */
#define MICROHTTPD_FUNCTIONS(X) \
    X(start_daemon) X(stop_daemon) X(run) X(get_timeout) X(get_daemon_info) X(get_connection_info) \
    X(lookup_connection_value) X(get_connection_values) X(suspend_connection) X(resume_connection) \
    X(create_response_from_buffer) X(create_response_from_fd64) X(add_response_header) X(queue_response) \
    X(destroy_response)
/* clang-format on */

struct microhttpd {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MICROHTTPD_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Returns 0 or -ELIBACC. */
int microhttpd_load(struct microhttpd *out, struct error *error);
