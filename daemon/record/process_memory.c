#include "record/process_memory.h"

void process_memory_start(struct process_memory *memory, struct process_memory *parent,
                          const struct thread_record *record, bool is_in_flood)
{
    *memory = (struct process_memory){.is_borrowed = record->head.flags & THREAD_BORROWS_MEMORY,
                                      .skips_ledger = is_in_flood};
    if (!parent || !parent->ledger || memory->is_borrowed)
        return;
    process_memory_enter_counts(parent);
    memory->first_ns = memory->changed_ns = (int64_t)record->head.time;
    memory->ledger =
        is_in_flood ? ledger_new_beside(parent->ledger) : ledger_fork(parent->ledger, memory->first_ns);
    memory->order = parent->order;
    memory->effect_of_writes = GAIN_REPLACES;
    parent->effect_of_writes = GAIN_REPLACES;
}

void process_memory_set_skipped(struct process_memory *memory, uint64_t pages, int64_t time_ns)
{
    memory->skipped = (struct skipped_size){pages, time_ns};
    if (pages > memory->skipped_peak.pages)
        memory->skipped_peak = memory->skipped;
}

static void enter_skipped(struct process_memory *memory, struct skipped_size size)
{
    if (size.pages && memory->ledger)
        ledger_take_reading(memory->ledger,
                            &(struct kernel_reading){.anonymous = size.pages, .source = READING_WORKED_OUT},
                            size.time_ns);
}

void process_memory_stop_skipping(struct process_memory *memory)
{
    if (!memory->skips_ledger)
        return;
    memory->skips_ledger = false;
    enter_skipped(memory, memory->skipped_peak);
    enter_skipped(memory, memory->skipped);
}

void process_memory_enter_counts(struct process_memory *memory)
{
    struct kernel_reading reading = {memory->counts.anonymous, memory->counts.swapped, 0, READING_AT_CALL};

    if (reading.anonymous && memory->skips_ledger) {
        process_memory_set_skipped(memory, reading.anonymous, memory->counted_ns);
    } else if (reading.anonymous && memory->ledger) {
        ledger_take_reading(memory->ledger, &reading, memory->counted_ns);
        memory->is_swapping = reading.swapped;
    }
    memory->counts.anonymous = 0;
}

struct root_walk {
    const struct process_rows *rows;
    root_visitor *visitor;
    void *state;
};

static void visit_toucher(void *context, struct toucher *toucher, uint32_t *place)
{
    const struct root_walk *walk = context;

    toucher->thread = process_rows_id(walk->rows, toucher->thread);
    walk->visitor(walk->state, TABLE_THREADS, &toucher->thread);
    walk->visitor(walk->state, TABLE_STACKS, &toucher->stack);
    walk->visitor(walk->state, TABLE_STACKS, &toucher->origin);
    walk->visitor(walk->state, TABLE_OBJECTS, &toucher->object);
    walk->visitor(walk->state, TABLE_PLACES, place);
}

void process_memory_visit_roots(struct process_memory *memory, const struct process_rows *rows,
                                root_visitor *visitor, void *state)
{
    visitor(state, TABLE_THREADS, &memory->thread);
    if (memory->ledger)
        ledger_visit(memory->ledger, visit_toucher, &(struct root_walk){rows, visitor, state});
}
