/*
 * A process's settings are the variables and arguments that tune its memory, as words with spaces between:
 *
 *   GODEBUG=madvdontneed=0        a variable
 *   GODEBUG=?                     one whose value is not kept
 *   NODE_OPTIONS=--flag=1         one known flag in a variable that holds options, and maybe secrets
 *   --flag=1                      the same on the command line
 *   PR_SET_THP_DISABLE=1          it has turned huge pages off
 */
#pragma once

#include "base/buffer.h"

#define SETTING_HIDDEN "?"
#define SETTING_THP_DISABLED "PR_SET_THP_DISABLE="
#define LONGEST_SETTING 256

/* Adds what is worth keeping of one variable or argument, unless the list has it or is full. */
void settings_add(struct buffer *list, const char *text);

struct setting {
    bool is_set;
    char value[LONGEST_SETTING]; /* safe in a shell without quotes, or SETTING_HIDDEN */
};

/* What follows `start`, such as "GOGC=", in the last word that has it. `list` may be NULL, and is untrusted.
 */
struct setting settings_find(const char *list, const char *start);
