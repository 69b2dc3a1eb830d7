/* A ring of single hypercalls. */
#include "kvm/window.h"

#include <errno.h>

struct entry {
    int64_t time_ns;
    uint64_t nr;
    uint64_t arguments[4];
    uint32_t thread;
    uint32_t vcpu_plus_one : 29;
    uint32_t abi : 2;
    uint32_t after_loss : 1;
};

struct window {
    uint64_t added;
    size_t capacity;
    struct entry entries[];
};

int window_new(size_t bytes, struct window **out)
{
    size_t capacity = MAX(bytes / sizeof(struct entry), 1);
    struct window *window = malloc(sizeof(*window) + capacity * sizeof(struct entry));

    if (!window)
        return -ENOMEM;
    *window = (struct window){.capacity = capacity};
    *out = window;
    return 0;
}

void window_free(struct window *window)
{
    free(window);
}

bool window_add(struct window *window, const struct hypercall_log_row *call, int64_t *dropped_ns)
{
    struct entry *entry = &window->entries[window->added % window->capacity];
    bool drops = window->added++ >= window->capacity;

    if (drops)
        *dropped_ns = entry->time_ns;
    *entry = (struct entry){call->time_ns, call->nr,        {0}, call->thread, call->vcpu_plus_one,
                            call->abi,     call->after_loss};
    memcpy(entry->arguments, call->arguments, sizeof(entry->arguments));
    return drops;
}

void window_visit_roots(struct window *window, root_visitor *visitor, void *state)
{
    for (size_t i = 0; i < MIN(window->added, window->capacity); i++)
        visitor(state, TABLE_THREADS, &window->entries[i].thread);
}

void window_export(const struct window *window, struct profile *profile)
{
    for (uint64_t index = window->added - MIN(window->added, window->capacity); index < window->added;
         index++) {
        const struct entry *entry = &window->entries[index % window->capacity];
        struct hypercall_log_row call = {
            .time_ns = entry->time_ns,
            .sequence = index + 1,
            .thread = entry->thread,
            .vcpu_plus_one = entry->vcpu_plus_one,
            .nr = entry->nr,
            .abi = entry->abi,
            .after_loss = entry->after_loss,
        };

        memcpy(call.arguments, entry->arguments, sizeof(call.arguments));
        profile_put_hypercall_log(profile, &call);
    }
}
