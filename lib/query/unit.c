#include "query/unit.h"

static bool is_unit(const char *name, size_t size)
{
    static const char *const suffixes[] = {".service", ".scope", ".socket", ".mount", ".swap"};

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        size_t length = strlen(suffixes[i]);

        if (size > length && memcmp(name + size - length, suffixes[i], length) == 0)
            return true;
    }
    return false;
}

text_id unit_of_cgroup(struct profile *profile, text_id cgroup)
{
    const char *unit = NULL;
    size_t unit_size = 0;

    for (const char *name = profile_text(profile, cgroup); name && *name; name += *name == '/') {
        size_t size = strcspn(name, "/");

        if (is_unit(name, size)) {
            unit = name;
            unit_size = size;
        }
        name += size;
    }
    return profile_string_sized(profile, unit, unit_size);
}
