#include "log_losses.h"

#include "base/clock.h"
#include "base/table.h"

#include <errno.h>

struct logged_calls {
    int64_t minute;
    uint64_t thread;
    uint64_t count;
};

int recount_log_losses(struct profile *profile)
{
    AUTO(table_free) struct table *logged = NULL;
    int r = table_new(sizeof(struct logged_calls), offsetof(struct logged_calls, count), UINT32_MAX, &logged);

    PROFILE_FOREACH (profile, TABLE_LOSSES, id)
        if (profile_loss(profile, id)->kind == LOSS_HYPERCALL_LOG)
            profile_loss(profile, id)->count = 0;
    for (uint32_t id = 1; r == 0 && id <= profile_count(profile, TABLE_HYPERCALL_LOG); id++) {
        const struct hypercall_log_row *call = profile_hypercall_log(profile, id);
        struct logged_calls *calls =
            table_upsert(logged, &(struct logged_calls){call->time_ns / MINUTE, call->thread, 0});

        if (!calls)
            return -ENOMEM;
        calls->count++;
    }
    for (uint32_t id = profile_count(profile, TABLE_HYPERCALLS); r == 0 && id > 0; id--) {
        const struct hypercall_row *row = profile_hypercall(profile, id);
        struct logged_calls *calls =
            table_lookup(logged, &(struct logged_calls){row->span.first_ns / MINUTE, row->thread, 0});
        uint64_t found = calls ? MIN(calls->count, row->count) : 0;

        if (calls)
            calls->count -= found;
        if (found < row->count)
            profile_put_loss(profile, &(struct loss_row){row->bucket_ns, LOSS_HYPERCALL_LOG, row->span,
                                                         row->count - found});
    }
    return r;
}
