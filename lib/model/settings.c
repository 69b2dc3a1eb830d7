#include "model/settings.h"

#include <fnmatch.h>
#include <stdio.h>

#define LONGEST_LIST 1024
#define SAFE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,:="

/* bpf/process_settings.h has the first letters of each. */
#define VARIABLES \
    "@(MALLOC_@(TRIM_THRESHOLD_|MMAP_THRESHOLD_|MMAP_MAX_|TOP_PAD_|ARENA_MAX)|?(JE_|_RJEM_)MALLOC_CONF|" \
    "@(TC|MI)MALLOC_+([A-Z_])|GLIBC_TUNABLES|GODEBUG|PYTHONMALLOC|NUMPY_MADVISE_HUGEPAGE|PR_SET_THP_" \
    "DISABLE)"
#define VARIABLES_OF_OPTIONS "@(JAVA_TOOL|JDK_JAVA|_JAVA|NODE)_OPTIONS"
#define FLAGS \
    "@(-XX:[+-]UseTransparentHugePages|-XX:MaxHeapFreeRatio=+([0-9])|--max-semi-space-size=+([0-9]))"
#define LONGEST_NAME 48 /* of a variable or a flag; it bounds the time to match one */

static bool is_safe(const char *value, size_t size)
{
    return size < LONGEST_SETTING && strspn(value, SAFE_CHARACTERS) >= size;
}

static void add_word(struct buffer *list, const char *name, const char *value)
{
    char word[LONGEST_NAME + LONGEST_SETTING + 4], padded[LONGEST_LIST + 3];
    int size = snprintf(word, sizeof(word), " %s%s%s ", name, *name ? "=" : "", value);

    snprintf(padded, sizeof(padded), " %s ", list->data ?: "");
    if (list->size + size <= LONGEST_LIST && !strstr(padded, word))
        buffer_printf(list, "%s%.*s", list->size ? " " : "", size - 2, word + 1);
}

static void add_flag(struct buffer *list, const char *variable, const char *text, size_t size)
{
    char flag[LONGEST_NAME];

    if (size >= sizeof(flag))
        return;
    snprintf(flag, sizeof(flag), "%.*s", (int)size, text);
    for (char *c = flag; (c = strchr(c, '_'));) /* V8 takes either. */
        *c = '-';
    if (fnmatch(FLAGS, flag, FNM_EXTMATCH) == 0)
        add_word(list, variable, flag);
}

void settings_add(struct buffer *list, const char *text)
{
    size_t name_size = strcspn(text, "=");
    const char *value = text + name_size + 1;
    char name[LONGEST_NAME];

    if (text[0] == '-')
        add_flag(list, "", text, strlen(text));
    if (text[0] == '-' || !text[name_size] || name_size >= sizeof(name) || !*value)
        return;
    snprintf(name, sizeof(name), "%.*s", (int)name_size, text);
    if (fnmatch(VARIABLES, name, FNM_EXTMATCH) == 0) {
        add_word(list, name, is_safe(value, strlen(value)) ? value : SETTING_HIDDEN);
    } else if (fnmatch(VARIABLES_OF_OPTIONS, name, FNM_EXTMATCH) == 0) {
        add_word(list, name, SETTING_HIDDEN);
        for (size_t size; *value; value += size + (value[size] != '\0'))
            add_flag(list, name, value, size = strcspn(value, " \t\n"));
    }
}

struct setting settings_find(const char *list, const char *start)
{
    struct setting found = {0};

    for (size_t size; list && *list; list += size + (list[size] != '\0')) {
        size = strcspn(list, " ");
        if (!starts_with(list, start))
            continue;

        const char *value = list + strlen(start);
        size_t value_size = size - strlen(start);
        found.is_set = true;
        if (is_safe(value, value_size))
            snprintf(found.value, sizeof(found.value), "%.*s", (int)value_size, value);
        else
            snprintf(found.value, sizeof(found.value), SETTING_HIDDEN);
    }
    return found;
}
