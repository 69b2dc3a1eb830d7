#include "model/words.h"

#include "base/macros.h"
#include "model/rows.h"

#include <errno.h>

#define WORD(words, value) ((value) < ARRAY_SIZE(words) ? (words)[value] : NULL)

const char *kind_word(unsigned kind)
{
    static const char *const words[] = {
        [KIND_READ] = "read", [KIND_WRITE] = "write", [KIND_WRPROTECT] = "wrprotect", [KIND_EXEC] = "exec"};

    return WORD(words, kind);
}

const char *mode_word(unsigned mode)
{
    static const char *const words[] = {[MODE_USER] = "user", [MODE_KERNEL] = "kernel"};

    return WORD(words, mode);
}

const char *cause_word(unsigned cause)
{
    static const char *const words[] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_ZERO_FILL] = "zero-fill",
        [CAUSE_FILE_CACHED] = "file-cached",
        [CAUSE_FILE_READ] = "file-read",
        [CAUSE_COW] = "cow",
        [CAUSE_SHARED_WRITE] = "shared-write",
        [CAUSE_SWAP_IN] = "swap-in",
        [CAUSE_USERFAULTFD] = "userfaultfd",
        [CAUSE_NUMA] = "numa",
        [CAUSE_SIGNAL] = "signal",
        [CAUSE_FAILED] = "failed",
    };

    return WORD(words, cause);
}

const char *wait_word(unsigned wait)
{
    static const char *const words[] = {
        [WAIT_IO] = "io",
        [WAIT_RECLAIM] = "reclaim",
        [WAIT_COMPACTION] = "compaction",
        [WAIT_MAPPING_LOCK] = "mapping-lock",
        [WAIT_USERFAULTFD] = "userfaultfd",
        [WAIT_CPU] = "cpu",
        [WAIT_WRITEBACK] = "writeback",
        [WAIT_OTHER] = "other",
    };

    return WORD(words, wait);
}

const char *capture_word(unsigned level)
{
    static const char *const words[] = {
        [CAPTURE_SITES] = "sites", [CAPTURE_TIMING] = "timing", [CAPTURE_STACKS] = "stacks"};

    return WORD(words, level);
}

const char *release_word(unsigned call)
{
    static const char *const words[] = {
        [RELEASE_MUNMAP] = "munmap", [RELEASE_MADVISE] = "madvise", [RELEASE_BRK] = "brk",
        [RELEASE_MREMAP] = "mremap", [RELEASE_MMAP] = "mmap",
    };

    return WORD(words, call);
}

int word_value(const char *(*word_of)(unsigned), const char *word)
{
    for (int value = 1; word_of(value); value++)
        if (streq(word_of(value), word))
            return value;
    return -EINVAL;
}
