/* Without the fault tracepoints there is no error code: the instruction and the page table stand in for it.
 */
#pragma once

#include "page_tables.h"

/* ACCESS_* bits. A page that allows the access now was mapped by another thread since the fault. */
__noinline int access_of_event(__u64 ip, __u64 address, bool in_kernel)
{
    struct page_table_entry entry = {};

    if (ip == address)
        return ACCESS_FETCH;
    __u8 access = instruction_access(ip, in_kernel);
    if (!page_table_entry_at(&entry, address))
        return access ? ACCESS_UNSURE | ACCESS_NO_CAUSE : ACCESS_NO_CAUSE;
    if (!entry_is_present(&entry))
        return access;
    if (access && !entry_is_writable(&entry))
        return ACCESS_PRESENT | (access & ACCESS_WRITE ? ACCESS_WRITE : ACCESS_UNSURE);
    return entry_is_aged(&entry) ? access | ACCESS_NO_CAUSE : access;
}
