#include "recording.h"

#include <errno.h>

bool recording_format_exists(const char *name UNUSED)
{
    return false;
}

int recording_read(const char *const *paths, size_t count UNUSED,
                   const struct recording_options *options UNUSED, struct profile *profile UNUSED,
                   struct error *error)
{
    return error_set(error, -ENOTSUP, "%s is not a snapshot", paths[0]);
}
