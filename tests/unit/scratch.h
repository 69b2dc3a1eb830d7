/* A folder that lasts for one test. */
#pragma once

#include "base/macros.h"
#include "unit.h"

#include <dirent.h>
#include <stdio.h>

struct scratch {
    char folder[32];
    char file[64]; /* a path in it, not yet created */
};

static inline struct scratch scratch_make(void)
{
    struct scratch scratch = {.folder = "/tmp/faultd-unit-XXXXXX"};

    ck_assert_ptr_nonnull(mkdtemp(scratch.folder));
    snprintf(scratch.file, sizeof(scratch.file), "%s/file", scratch.folder);
    return scratch;
}

/* Returns how many files there were. */
static inline int scratch_clear(const struct scratch *scratch)
{
    DIR *folder = opendir(scratch->folder);
    int count = 0;

    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += unlinkat(dirfd(folder), entry->d_name, 0) == 0;
    if (folder)
        closedir(folder);
    return count;
}

static inline void scratch_remove(const struct scratch *scratch)
{
    scratch_clear(scratch);
    rmdir(scratch->folder);
}

#define AUTO_SCRATCH __attribute__((cleanup(scratch_remove)))
