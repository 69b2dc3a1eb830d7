/* A manager is whoever maps a piece of memory and gives it back: an allocator, a runtime, or the program
 * itself. */
#pragma once

#include "model/profile.h"

/* Those that need different advice are told apart. */
enum manager {
    MANAGER_UNKNOWN,
    MANAGER_PROGRAM,
    MANAGER_GLIBC,
    MANAGER_MALLOC_TRIM,
    MANAGER_JEMALLOC,
    MANAGER_JEMALLOC_JE,
    MANAGER_JEMALLOC_RUST,
    MANAGER_GPERFTOOLS,
    MANAGER_TCMALLOC,
    MANAGER_MIMALLOC,
    MANAGER_GO,
    MANAGER_GO_FORCED,
    MANAGER_JVM,
    MANAGER_V8,
    MANAGER_CPYTHON,
    MANAGER_COUNT,
};

/* Patterns for stack_has(). */
#define JVM_OBJECT "libjvm.so"
#define CPYTHON_OBJECT "?(lib)python3*"
#define NUMPY_OBJECT "_multiarray_umath*"

/* As the field `allocator` has it, or NULL. */
const char *manager_name(enum manager manager);
/* For the middle of a sentence: "the JVM". */
const char *manager_title(enum manager manager);

enum manager manager_of_release(struct profile *profile, const struct release_row *release);
/* By the stack that made the mapping; MANAGER_UNKNOWN if that was not recorded. */
enum manager manager_of_mapping(struct profile *profile, const struct mapping_row *mapping);
/* For anonymous memory of unknown origin: the likely manager, by the code that touched it. */
enum manager infer_manager(struct profile *profile, const struct fault_row *fault);

/* Whether one frame matches both patterns, as fnmatch() with FNM_EXTMATCH. NULL matches everything. */
bool stack_has(struct profile *profile, uint32_t stack, const char *function, const char *object);
