#include "kona_report.h"

#include <errno.h>

int kona_report_write(FILE *out UNUSED, struct profile *profile UNUSED, const struct query *query UNUSED,
                      bool with_code UNUSED, struct error *error)
{
    return error_set(error, -ENOTSUP, "this build cannot write Kona reports");
}
