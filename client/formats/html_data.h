/* The data of the HTML report, as the scripts in page/ read it. */
#pragma once

#include "formats/format.h"

/* Appends one JSON value. Returns 0 or a negative errno. */
int html_append_data(const struct export_job *job, struct buffer *out);
