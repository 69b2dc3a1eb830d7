/* Writes one census of one process into the profile. */
#pragma once

#include "record/tasks.h"

struct census_request {
    enum census_kind kind;
    enum ledger_moment moment;
    struct ledger_totals totals;
    bool is_complete; /* otherwise small holdings are added up in one row */
    bool was_killed;
};

/* Returns the number of rows that it put. */
size_t census_write(struct live_profile *live, struct tasks *tasks, struct process *process,
                    const struct census_request *request);
