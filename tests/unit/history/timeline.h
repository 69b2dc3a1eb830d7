/* A made-up host whose saves go into a real store, on a clock of the test's own. */
#pragma once

#include "base/clock.h"
#include "history/reader.h"
#include "model/random_profile.h"
#include "scratch.h"

#define START (20000 * DAY)
#define ROOMY ((struct store_limits){256 << 20, 16 << 20})

/* One fault in each of the first `seconds` of `cover`, at each of `sites` sites that `seed` chooses. */
struct profile *busy_profile(struct span cover, int seconds, int sites, unsigned seed);
/* Saves such a profile under the number `seed`, and returns what store_save() did. */
int save_busy(struct store *store, struct span cover, int seconds, int sites, unsigned seed,
              struct store_limits limits);
/* Saves that nothing happened in this time, which makes all that was saved before older. */
void save_idle(struct store *store, struct span time);
void compact_fully(struct store *store, struct store_limits limits);
struct store *open_for_writing(const char *path);

/* What the store gives for the window, without a limit on memory if `max_bytes` is 0. */
struct profile *read_between(struct store *store, struct span window, size_t max_bytes);
/* The faults whose flags include `flags`, in rows that touch `window`. */
uint64_t count_faults(const struct profile *profile, struct span window, unsigned flags);
uint64_t count_stored(struct store *store);

#define ALWAYS ((struct span){0, 2 * START})
