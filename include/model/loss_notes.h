/* The notes by which a profile tells of losses that have no row. Each follows a count. Gates look for them.
 */
#pragma once

#define LOST_THREADS_NOTE "threads may be missing: the kernel had no memory to mark them as watched"
#define LOST_DETAILS_NOTE \
    "faults that were major, waited or failed are counted as ordinary minor ones: faultd learned of that " \
    "too late"
