/* Each guest task's open calls: one stack for its kernel and one for its program. */
#include "pairing.h"

#include "symbols/symbol_list.h"

#include <errno.h>

/* Finds the call that an exit ends without a walk down the stack, which stray exits would make quadratic. */
struct open_call {
    uint32_t task;
    uint32_t function;
    uint32_t depth;
    /* end of key */
    uint32_t call;
};

int stacks_init(struct guest_calls *pairing)
{
    pairing->calls = calloc(pairing->record_count + 1, sizeof(*pairing->calls));
    if (!pairing->calls || table_new(sizeof(struct function), offsetof(struct function, space), UINT32_MAX,
                                     &pairing->functions) < 0)
        return -ENOMEM;
    return table_new(sizeof(struct open_call), offsetof(struct open_call, call), UINT32_MAX,
                     &pairing->open_calls);
}

static const char *name_in(const struct symbol_list *list, uint64_t address)
{
    return list ? symbol_list_find(list, address, NULL) : NULL;
}

static int find_function(struct guest_calls *pairing, const struct step *step, uint32_t *id)
{
    struct function key = {.address = step->address, .stated_space = step->space};
    int added = table_intern(pairing->functions, &key, id);

    if (added <= 0)
        return added;
    struct function *function = table_row(pairing->functions, *id);
    const char *in_kernel = name_in(pairing->options->kernel_symbols, step->address);

    function->space = step->space ?: (in_kernel || (int64_t)step->address < 0 ? MODE_KERNEL : MODE_USER);
    function->name = function->space == MODE_KERNEL
                         ? in_kernel
                         : name_in(pairing->options->program_symbols, step->address);
    return 0;
}

static uint32_t *stack_of(const struct guest_calls *pairing, uint32_t task, uint32_t function)
{
    uint8_t space = ((const struct function *)table_row(pairing->functions, function))->space;

    return &((struct task *)table_row(pairing->tasks, task))->innermost[space];
}

static void pop(struct guest_calls *pairing, uint32_t *innermost, enum call_state state, uint32_t position)
{
    struct call *call = &pairing->calls[*innermost];
    uint32_t open =
        table_find(pairing->open_calls, &(struct open_call){call->task, call->function, call->depth, 0});

    if (call->shadowed)
        ((struct open_call *)table_row(pairing->open_calls, open))->call = call->shadowed;
    else
        table_remove(pairing->open_calls, open);
    call->state = state;
    call->end = position;
    *innermost = call->caller;
}

int stacks_enter(struct guest_calls *pairing, uint32_t task_id, const struct step *step, uint32_t position)
{
    struct task *task = table_row(pairing->tasks, task_id);
    uint32_t function = 0;

    if (find_function(pairing, step, &function) < 0)
        return -ENOMEM;
    task->reports_user_depth |= step->depth_is_optional && step->depth;

    bool infers_depth = step->depth_is_optional && !task->reports_user_depth;
    uint32_t *innermost = stack_of(pairing, task_id, function);
    while (!infers_depth && *innermost && pairing->calls[*innermost].depth >= step->depth)
        pop(pairing, innermost, CALL_ABANDONED, position);

    struct open_call *open =
        table_upsert(pairing->open_calls, &(struct open_call){task_id, function, step->depth, 0});
    if (!open)
        return -ENOMEM;
    pairing->calls[++pairing->call_count] = (struct call){
        .entry = position,
        .end = NEVER,
        .function = function,
        .task = task_id,
        .comm = task->comm,
        .depth = step->depth,
        .caller = *innermost,
        .shadowed = open->call,
        .infers_depth = infers_depth,
    };
    open->call = *innermost = pairing->call_count;
    return 0;
}

int stacks_exit(struct guest_calls *pairing, uint32_t task_id, const struct step *step, uint32_t position)
{
    const struct task *task = table_row(pairing->tasks, task_id);
    uint32_t function = 0;

    if (find_function(pairing, step, &function) < 0)
        return -ENOMEM;
    const struct open_call *open =
        table_lookup(pairing->open_calls, &(struct open_call){task_id, function, step->depth, 0});
    if (!open) {
        pairing->totals.exits_without_entry += passes_at(pairing, position);
        return 0;
    }

    uint32_t call = open->call, *innermost = stack_of(pairing, task_id, function);
    while (*innermost != call)
        pop(pairing, innermost, CALL_ABANDONED, position);
    pop(pairing, innermost, call <= task->last_doubted ? CALL_ACROSS_LOSS : CALL_COMPLETE, position);
    return 0;
}
