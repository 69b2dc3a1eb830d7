#include "record/process_roots.h"

static void visit_held(const struct process_rows *rows, struct recorded_fault *fault, root_visitor *visitor,
                       void *state)
{
    if (!fault->row.count)
        return;
    fault->row.thread = process_rows_id(rows, fault->row.thread);
    fault->row.mapping = process_rows_id(rows, fault->row.mapping);
    fault->row.release = process_rows_id(rows, fault->row.release);
    visit_fault_row(&fault->row, visitor, state);
    visitor(state, TABLE_PLACES, &fault->place);
}

static void visit_held_run(const struct process_rows *rows, struct recorded_run *run, root_visitor *visitor,
                           void *state)
{
    if (!run->count)
        return;
    run->thread = process_rows_id(rows, run->thread);
    run->mapping = process_rows_id(rows, run->mapping);
    visitor(state, TABLE_THREADS, &run->thread);
    visitor(state, TABLE_MAPPINGS, &run->mapping);
    visitor(state, TABLE_PLACES, &run->place);
}

void process_visit_roots(struct process *process, root_visitor *visitor, void *state)
{
    struct thread *thread = NULL;

    RANGES_FOREACH (&process->space.pieces, struct piece, piece) {
        piece->row = 0;
        if (piece->origin)
            visitor(state, TABLE_STACKS, &piece->origin);
    }
    RANGES_FOREACH (&process->space.released, struct released, released) {
        released->row = process_rows_id(process->rows, released->row);
        visitor(state, TABLE_RELEASES, &released->row);
    }
    process_memory_visit_roots(&process->memory, process->rows, visitor, state);
    LIST_FOREACH (thread, &process->threads, siblings) {
        visitor(state, TABLE_STACKS, &thread->memory.populating_stack);
        thread->row = thread->last_code_version = 0;
        visitor(state, TABLE_STACKS, &thread->call_stack);
        visit_held(process->rows, &thread->open.fault, visitor, state);
        visit_held_run(process->rows, &thread->last_run, visitor, state);
    }
    process_rows_visit_roots(process->rows, visitor, state);
}
