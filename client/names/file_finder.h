/* Finds the file of a profile's object in the places that the user named. */
#pragma once

#include "names/late_names.h"
#include "symbols/object_file.h"

struct file_finder;

struct wanted_object {
    const char *path;
    const char *identity;   /* NULL if it was not recorded */
    bool is_only_candidate; /* no other object could be the --binary */
    bool lacks_lines;       /* worth a download */
    bool has_addresses;     /* its debug file alone can name it */
};

struct found_object {
    struct object_file *file; /* the caller frees it, before the finder; NULL if there is none */
    bool is_debug_file;       /* its offsets are not the object's */
    bool saw_other_build;     /* the sysroot has a different file at that path */
};

int file_finder_new(const struct late_name_options *options, struct file_finder **out, struct error *error);
void file_finder_free(struct file_finder *finder);
DEFINE_AUTO(struct file_finder *, file_finder_free)

struct found_object file_finder_find(struct file_finder *finder, const struct wanted_object *wanted);
bool file_finder_used_binary(const struct file_finder *finder);
/* Why debuginfod could not be asked, as a negative errno, or 0. */
int file_finder_fetch_failure(const struct file_finder *finder);
