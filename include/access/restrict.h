/*
 * A restricted user is one who is neither root nor in the faultd group. They may see their own ordinary
 * processes, and no address in the kernel. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "model/profile.h"
#include "query/query.h"

static inline bool user_sees_process(const struct process_row *process, uint32_t uid)
{
    return process->uid_plus_one && process->uid_plus_one - 1 == uid && !process->protected;
}

bool user_sees_thread(const struct profile *profile, uint32_t thread, uint32_t uid);

/* On every supported architecture, the kernel has the upper half. */
static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

/* Gives the fault a frame and a stack that name the kernel's functions without their addresses. */
void fault_hide_kernel(struct profile *profile, struct fault_row *fault);

/*
 * A new profile with all that the user may see; `query` only gives the times that matter for its notes.
 * Filter only the result: a filter on the original would tell what is hidden. It changes `profile`.
 */
int profile_restrict(struct profile *profile, uint32_t uid, const struct query *query, struct profile **out);
/* Protects the processes in `past` that `present` knows to have become protected since. */
void profile_update_protection(struct profile *past, const struct profile *present);
/* Says why the answer to `query` may lack what was expected. */
void profile_note_restriction(struct profile *restricted, const struct query *query);
