/* Suggests settings in the light of those that the process and its host already have. */
#pragma once

#include "model/settings.h"
#include "rule.h"

#define HUGE_PAGE_FOLDER "/sys/kernel/mm/transparent_hugepage/"

/* The latest recording of the process's host; all zeros if there is none. */
const struct source_row *host_of(const struct diagnosis *diagnosis);
/* As settings_find(), for the finding's process. */
struct setting setting_of(const struct diagnosis *diagnosis, const char *start);

/* Each of these adds to `settings`. */
void suggest_variable(struct diagnosis *diagnosis, const char *name, const char *value);
/* For a variable that is a list: `items` replace those with the same keys, and the others stay. */
void suggest_items(struct diagnosis *diagnosis, const char *name, char separator, const char *items);
/* For a variable that holds a runtime's options. `key` is the start of any flag that contradicts `flag`. */
void suggest_flag(struct diagnosis *diagnosis, const char *name, const char *flag, const char *key);
/* jemalloc's variable has a prefix in some builds. */
void suggest_to_jemalloc(struct diagnosis *diagnosis, const char *items);

/* If the process has every suggested setting already, the advice says that instead. */
void withdraw_settings_in_force(struct diagnosis *diagnosis);
