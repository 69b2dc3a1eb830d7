#include "record/slowest.h"

#include "record/call_names.h"

static size_t count_of(const struct slowest *slowest)
{
    return slowest->faults.size / sizeof(struct slow_fault);
}

static struct slow_fault *fault_at(const struct slowest *slowest, size_t index)
{
    return (struct slow_fault *)slowest->faults.data + index;
}

void slowest_add(struct slowest *slowest, const struct slow_fault *fault)
{
    if (fault->fault.time_ns <= slowest->least_ns)
        return;
    if (count_of(slowest) < slowest->capacity)
        buffer_append(&slowest->faults, fault, sizeof(*fault));
    else
        *fault_at(slowest, slowest->fastest) = *fault;
    if (count_of(slowest) < slowest->capacity)
        return;
    for (size_t i = 0; i < slowest->capacity; i++)
        if (fault_at(slowest, i)->fault.time_ns < fault_at(slowest, slowest->fastest)->fault.time_ns)
            slowest->fastest = i;
    slowest->least_ns = fault_at(slowest, slowest->fastest)->fault.time_ns;
}

void visit_fault_row(struct fault_row *fault, root_visitor *visitor, void *state)
{
    visitor(state, TABLE_THREADS, &fault->thread);
    visitor(state, TABLE_FRAMES, &fault->frame);
    visitor(state, TABLE_STACKS, &fault->stack);
    visitor(state, TABLE_MAPPINGS, &fault->mapping);
    visitor(state, TABLE_RELEASES, &fault->release);
}

void slowest_visit(struct slowest *slowest, root_visitor *visitor, void *state)
{
    for (size_t i = 0; i < count_of(slowest); i++)
        visit_fault_row(&fault_at(slowest, i)->fault, visitor, state);
}

void slowest_export(const struct slowest *slowest, struct profile *profile)
{
    for (size_t i = 0; i < count_of(slowest); i++) {
        const struct slow_fault *slow = fault_at(slowest, i);
        struct slow_fault_row row = {slow->address, slow->fault, slow->wait_ns,
                                     call_name(profile, slow->lock_holder)};

        row.fault.bucket_ns = row.fault.span.first_ns;
        if (!profile_find(profile, TABLE_SLOW_FAULTS, &row))
            profile_put_slow_fault(profile, &row);
    }
}
