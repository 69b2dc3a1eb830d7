/* Fetches files by build ID from the debuginfod servers in $DEBUGINFOD_URLS. */
#pragma once

#include "base/error.h"

struct fetcher;

int fetcher_new(struct fetcher **out, struct error *error);
void fetcher_free(struct fetcher *fetcher);

/* Each gives an fd or a negative errno. `fetcher` may be NULL, and then has nothing. */
int fetcher_debug_file(struct fetcher *fetcher, const char *build_id);
int fetcher_executable(struct fetcher *fetcher, const char *build_id);
/* Why the servers could not be asked, as a negative errno, or 0. */
int fetcher_failure(const struct fetcher *fetcher);
