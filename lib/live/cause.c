#include "live/cause.h"

#include "live/page.h"

#define LEAST_WAIT_SHARE 26 /* a tenth of the duration */

enum fault_kind fault_kind_of(uint8_t error_code)
{
    if (error_code & ACCESS_FETCH)
        return KIND_EXEC;
    if (!(error_code & ACCESS_WRITE))
        return error_code & ACCESS_UNSURE ? 0 : KIND_READ;
    return error_code & ACCESS_PRESENT ? KIND_WRPROTECT : KIND_WRITE;
}

static enum fault_cause cause_on_present_page(struct fault_setting setting,
                                              const struct fault_end_record *end)
{
    /* Anonymous huge pages are split rather than copied, so a new one replaces the huge zero page. */
    bool new_huge_page =
        end->head.flags & EVIDENCE_HUGE && end->pages && !(setting.mapping_flags & MAPPING_FILE);

    /* Only a write would have needed a new page. */
    if (!(setting.error_code & ACCESS_WRITE) && !(setting.error_code & ACCESS_UNSURE && end->pages))
        return CAUSE_UNKNOWN;
    if (setting.mapping_flags & MAPPING_SHARED)
        return CAUSE_SHARED_WRITE;
    return end->head.flags & EVIDENCE_ZEROED || new_huge_page ? CAUSE_ZERO_FILL : CAUSE_COW;
}

static enum fault_cause cause_on_missing_file_page(struct fault_setting setting,
                                                   const struct fault_end_record *end)
{
    bool major = end->head.detail == OUTCOME_MAJOR, in_memory = setting.mapping_flags & MAPPING_MEMORY_FILE;
    bool writes = setting.error_code & ACCESS_WRITE, shared = setting.mapping_flags & MAPPING_SHARED;

    if (setting.mapping_flags & MAPPING_HUGETLB) /* We do not look into its page cache. */
        return !shared && setting.mapping_flags & MAPPING_PATHLESS ? CAUSE_ZERO_FILL : CAUSE_UNKNOWN;
    if (major && in_memory)
        return CAUSE_SWAP_IN;
    if (writes && !shared)
        return CAUSE_COW;
    if (major)
        return CAUSE_FILE_READ;
    if (in_memory && end->pages)
        return CAUSE_ZERO_FILL;
    return writes && !in_memory ? CAUSE_SHARED_WRITE : CAUSE_FILE_CACHED;
}

/* Where the access may have been a read or a write, the cause is known if both or only one can explain it. */
static enum fault_cause cause_of_unsure_access(struct fault_setting setting,
                                               const struct fault_end_record *end)
{
    struct fault_setting read = setting, write = setting;

    read.error_code = 0;
    write.error_code = ACCESS_WRITE;
    enum fault_cause if_read = cause_on_missing_file_page(read, end),
                     if_write = cause_on_missing_file_page(write, end);

    if (if_write == CAUSE_COW)
        return end->head.flags & EVIDENCE_COPIED ? if_write : if_read;
    return if_read == if_write || !(setting.mapping_flags & MAPPING_WRITE) ? if_read : CAUSE_UNKNOWN;
}

static enum fault_cause cause_of_success(struct fault_setting setting, const struct fault_end_record *end)
{
    uint16_t evidence = end->head.flags, mapping = setting.mapping_flags;

    if (evidence & EVIDENCE_USERFAULTFD)
        return CAUSE_USERFAULTFD;
    if (evidence & EVIDENCE_SWAP_ENTRY)
        return CAUSE_SWAP_IN;
    /* Shared memory has nowhere else to read from, so that needs no look before the fault. */
    if (end->head.detail == OUTCOME_MAJOR && mapping & MAPPING_MEMORY_FILE &&
        !(setting.error_code & ACCESS_PRESENT) && evidence & EVIDENCE_TOO_LATE)
        return CAUSE_SWAP_IN;
    if (evidence & EVIDENCE_NUMA_HINT)
        return CAUSE_NUMA;
    if (!setting.is_mapped || evidence & (EVIDENCE_UNCERTAIN | EVIDENCE_TOO_LATE) ||
        setting.error_code & ACCESS_NO_CAUSE || (mapping & MAPPING_DEVICE && mapping & MAPPING_FILE))
        return CAUSE_UNKNOWN;
    if (setting.error_code & ACCESS_PRESENT)
        return cause_on_present_page(setting, end);
    if (mapping & (MAPPING_VDSO | MAPPING_DEVICE)) /* The kernel's own pages, which are always in memory. */
        return CAUSE_FILE_CACHED;
    if (mapping & MAPPING_FILE)
        return setting.error_code & ACCESS_UNSURE ? cause_of_unsure_access(setting, end)
                                                  : cause_on_missing_file_page(setting, end);
    return end->head.detail == OUTCOME_MAJOR ? CAUSE_UNKNOWN : CAUSE_ZERO_FILL;
}

static uint64_t bytes_of(enum fault_cause cause, struct fault_setting setting,
                         const struct fault_end_record *end)
{
    if (cause == CAUSE_USERFAULTFD)
        return setting.error_code & ACCESS_PRESENT ? 0 : page_size();
    if (cause == CAUSE_SWAP_IN && end->head.detail == OUTCOME_MAJOR && !end->pages)
        return page_size();
    return cause == CAUSE_UNKNOWN ? 0 : (uint64_t)end->pages * page_size();
}

void fault_apply_end(struct fault_row *fault, struct fault_setting setting,
                     const struct fault_end_record *end)
{
    enum fault_outcome outcome = end->head.detail;
    uint16_t evidence = end->head.flags;

    if (outcome == OUTCOME_UNFINISHED) {
        fault->severity = SEVERITY_NEITHER;
        fault->cause = fault->mode == MODE_KERNEL ? CAUSE_FAILED : CAUSE_UNKNOWN;
        return;
    }
    fault->time_ns = end->duration;
    fault->latency = end->duration || !(evidence & EVIDENCE_UNTIMED) ? latency_class(end->duration) : 0;
    fault->wait = end->wait_share >= LEAST_WAIT_SHARE ? end->wait : 0;
    if (outcome == OUTCOME_SIGNAL) {
        fault->severity = SEVERITY_NEITHER;
        fault->cause = CAUSE_SIGNAL;
        return;
    }
    fault->severity = outcome == OUTCOME_MAJOR ? SEVERITY_MAJOR : SEVERITY_MINOR;
    fault->flags |= evidence & EVIDENCE_UNTIMED ? FAULT_SKIPPED : 0;
    /* Other samples can tell the cause of an ordinary fault whose end was seen too late. */
    if (evidence & EVIDENCE_TOO_LATE && evidence & EVIDENCE_UNTIMED && !end->duration)
        return;
    fault->cause = cause_of_success(setting, end);
    fault->bytes = bytes_of(fault->cause, setting, end);
    fault->flags |= evidence & EVIDENCE_HUGE ? FAULT_HUGE : 0;
}
