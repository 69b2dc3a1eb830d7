/*
 * A JIT map is a perf-PID.map: a text file in which a JIT compiler lists the address, size and name of its
 * code. The process may still be appending to it. Functions return 0 or a negative errno; -EFBIG is a map
 * past its limits.
 */
#pragma once

#include "base/macros.h"

struct jit_map;

/* Takes `fd`, also on failure. */
int jit_map_open(int fd, struct jit_map **out);
void jit_map_free(struct jit_map *map);
DEFINE_AUTO(struct jit_map *, jit_map_free)

/* Reads the whole lines appended since the last call. */
int jit_map_refresh(struct jit_map *map);
/* How many entries have been read. */
size_t jit_map_count(const struct jit_map *map);

/*
 * The name of the code that was at `address` from `since_ns` (Unix time) to the last refresh. The file has no
 * times and addresses are reused, so this is NULL unless every entry that may have held then has one name.
 */
const char *jit_map_find(const struct jit_map *map, uint64_t address, int64_t since_ns);
