#include "patterns.h"

#include "base/text.h"

#include <fnmatch.h>

static bool glob_matches(const char *pattern, const char *text, int flags)
{
    /* "[heap]" is a name, not a set of letters. */
    bool literal = pattern[0] == '[' && strchr(pattern, ']') == pattern + strlen(pattern) - 1;

    return streq(pattern, text) || (!literal && fnmatch(pattern, text, flags) == 0);
}

static bool cgroup_matches(const char *pattern, const char *cgroup)
{
    static const char mount[] = "/sys/fs/cgroup/";

    if (starts_with(pattern, mount))
        pattern += strlen(mount);
    if (starts_with(pattern, "unified/"))
        pattern += strlen("unified/");
    pattern += pattern[0] == '/';
    return !*pattern || glob_matches(pattern, cgroup + (cgroup[0] == '/'), FNM_LEADING_DIR);
}

static bool bare_name_matches(const char *pattern, const char *function)
{
    const char *parameters = strrchr(function, '(');
    AUTO_FREE char *name = parameters ? strndup(function, parameters - function) : NULL;

    return name && glob_matches(pattern, name, 0);
}

static bool shape_matches(const char *pattern, const char *text, enum text_shape shape)
{
    return glob_matches(pattern, text, 0) ||
           (shape == SHAPE_PATH && glob_matches(pattern, path_basename(text), 0)) ||
           (shape == SHAPE_CGROUP && cgroup_matches(pattern, text)) ||
           (shape == SHAPE_FUNCTION && bare_name_matches(pattern, text));
}

void match_text(struct match *match, const char *text, enum text_shape shape)
{
    for (size_t i = 0; text && i < json_array_size(match->patterns); i++) {
        const char *pattern = json_string_value(json_array_get(match->patterns, i));

        if (pattern[0] == '!')
            match->refused |= shape_matches(pattern + 1, text, shape);
        else
            match->wanted |= shape_matches(pattern, text, shape);
    }
}

bool match_passes(const struct match *match)
{
    if (match->refused || match->wanted)
        return !match->refused;
    for (size_t i = 0; i < json_array_size(match->patterns); i++)
        if (json_string_value(json_array_get(match->patterns, i))[0] != '!')
            return false;
    return true;
}

bool patterns_pass(json_t *patterns, const char *text, enum text_shape shape)
{
    struct match match = {.patterns = patterns};

    match_text(&match, text, shape);
    return match_passes(&match);
}
