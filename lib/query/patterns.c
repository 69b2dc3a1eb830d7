#include "query/patterns.h"

#include "base/text.h"

#include <fnmatch.h>

static bool glob_matches(const char *pattern, const char *text, int flags)
{
    /* "[heap]" is a name, not a set of letters. */
    bool literal = pattern[0] == '[' && strchr(pattern, ']') == pattern + strlen(pattern) - 1;

    /* A backslash is itself: unit names, and bytes that are not UTF-8, are written with "\xNN". */
    return streq(pattern, text) || (!literal && fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0);
}

static const char *skip_folder(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return starts_with(path, folder) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

static bool cgroup_matches(const char *pattern, const char *cgroup)
{
    pattern = skip_folder(pattern, "/sys/fs/cgroup/unified") ?: skip_folder(pattern, "/sys/fs/cgroup") ?: pattern;
    pattern += pattern[0] == '/';
    AUTO_FREE char *trimmed = strndup(pattern, strlen(pattern) - ends_with(pattern, "/"));

    return trimmed && (!*trimmed || glob_matches(trimmed, cgroup + (cgroup[0] == '/'), FNM_LEADING_DIR));
}

/* Where the function's own parameter list opens, or NULL. Only qualifiers may follow that list. */
static const char *find_parameters(const char *function)
{
    const char *close = strrchr(function, ')');
    int depth = 0;

    if (!close || (close[1] && close[1] != ' '))
        return NULL;
    for (const char *c = close; c > function; c--) {
        depth += (*c == ')') - (*c == '(');
        if (depth == 0)
            return c;
    }
    return NULL;
}

static bool bare_name_matches(const char *pattern, const char *function)
{
    const char *parameters = find_parameters(function);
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
    for (size_t i = 0; text && match->patterns && i < match->patterns->count; i++) {
        const char *pattern = match->patterns->items[i];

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
    for (size_t i = 0; match->patterns && i < match->patterns->count; i++)
        if (match->patterns->items[i][0] != '!')
            return false;
    return true;
}

bool patterns_pass(const struct string_list *patterns, const char *text, enum text_shape shape)
{
    struct match match = {.patterns = patterns};

    match_text(&match, text, shape);
    return match_passes(&match);
}
