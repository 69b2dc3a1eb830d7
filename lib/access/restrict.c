#include "access/restrict.h"

#include "base/clock.h"
#include "base/table.h"
#include "query/filter.h"

#include <errno.h>
#include <xxhash.h>

#define KERNEL_NAME "[kernel]"
#define WHO_SEES_ALL "root and the faultd group see"
#define START_SLACK_NS SECOND /* the wall clock is slewed between two runs of faultd */

struct restriction {
    struct profile *profile;
    uint32_t uid;
    uint32_t *frames, *stacks; /* by id: the same without kernel addresses */
};

bool user_sees_thread(const struct profile *profile, uint32_t thread, uint32_t uid)
{
    return user_sees_process(profile_process(profile, profile_thread(profile, thread)->process), uid);
}

/* The offset is made from the name, so that places still differ when two such profiles are merged. */
static uint32_t hidden_place(struct profile *profile, struct place_row place)
{
    text_id kernel = profile_string(profile, KERNEL_NAME);
    text_id function = profile_symbol(profile, place.symbol)->function ?: kernel;
    const char *name = profile_text(profile, function) ?: "";
    struct place_row hidden = {
        .offset = XXH3_64bits(name, strlen(name)) >> 17,
        .object = profile_put_object(profile, &(struct object_row){.path = kernel, .kind = OBJECT_KERNEL}),
        .is_return = place.is_return,
        .symbol = profile_put_symbol(profile, &(struct symbol_row){.function = function}),
    };

    return profile_put_place(profile, &hidden);
}

static uint32_t hidden_frame(struct profile *profile, uint32_t frame)
{
    struct frame_row row = *profile_frame(profile, frame);
    struct place_row place = *profile_place(profile, row.place);

    if (!is_kernel_address(row.ip) && profile_object(profile, place.object)->kind != OBJECT_KERNEL)
        return frame;
    return profile_put_frame(profile, &(struct frame_row){.place = hidden_place(profile, place)});
}

/* Whether a stray write met a present page would tell where the kernel has its own. */
static void hide_presence(struct fault_row *fault)
{
    bool succeeded = fault->severity == SEVERITY_MINOR || fault->severity == SEVERITY_MAJOR;

    if (fault->kind == KIND_WRPROTECT && !fault->mapping && !succeeded)
        fault->kind = KIND_WRITE;
}

void fault_hide_kernel(struct profile *profile, struct fault_row *fault)
{
    uint32_t frames[PROFILE_MAX_STACK_DEPTH];
    size_t count = 0;
    bool changed = false;

    for (uint32_t stack = fault->stack; stack && count < ARRAY_SIZE(frames); count++) {
        struct stack_row row = *profile_stack(profile, stack);

        frames[count] = hidden_frame(profile, row.frame);
        changed |= frames[count] != row.frame;
        stack = row.caller;
    }
    if (changed)
        fault->stack =
            profile_stack_of(profile, frames, count, profile_stack(profile, fault->stack)->complete);
    fault->frame = hidden_frame(profile, fault->frame);
    hide_presence(fault);
}

/* Rows cannot be added during a copy, so every stand-in is made first. */
static int make_stand_ins(struct restriction *restriction)
{
    struct profile *profile = restriction->profile;
    uint32_t frames = profile_count(profile, TABLE_FRAMES), stacks = profile_count(profile, TABLE_STACKS);

    restriction->frames = calloc(frames + 1, sizeof(uint32_t));
    restriction->stacks = calloc(stacks + 1, sizeof(uint32_t));
    if (!restriction->frames || !restriction->stacks)
        return -ENOMEM;
    for (uint32_t id = 1; id <= frames; id++)
        restriction->frames[id] = hidden_frame(profile, id);
    for (uint32_t id = 1; id <= stacks; id++) {
        struct stack_row row = *profile_stack(profile, id);
        struct stack_row hidden = {restriction->frames[row.frame], restriction->stacks[row.caller],
                                   row.complete};

        restriction->stacks[id] =
            memcmp(&row, &hidden, sizeof(row)) == 0 ? id : profile_put_stack(profile, &hidden);
    }
    return 0;
}

static bool sees_process(const struct restriction *restriction, uint32_t process)
{
    return user_sees_process(profile_process(restriction->profile, process), restriction->uid);
}

static bool sees_thread(const struct restriction *restriction, uint32_t thread)
{
    return user_sees_thread(restriction->profile, thread, restriction->uid);
}

static bool sees_mapping(const struct restriction *restriction, uint32_t mapping)
{
    return sees_process(restriction, profile_mapping(restriction->profile, mapping)->process);
}

static bool keep_fault(const struct restriction *restriction, struct fault_row *fault)
{
    fault->frame = restriction->frames[fault->frame];
    fault->stack = restriction->stacks[fault->stack];
    hide_presence(fault);
    if (!sees_mapping(restriction, fault->mapping))
        fault->mapping = 0;
    if (!sees_process(restriction, profile_release(restriction->profile, fault->release)->process))
        fault->release = 0;
    return sees_thread(restriction, fault->thread);
}

static bool keep_holding(const struct restriction *restriction, struct holding_row *holding)
{
    holding->frame = restriction->frames[holding->frame];
    holding->stack = restriction->stacks[holding->stack];
    if (!sees_mapping(restriction, holding->mapping))
        holding->mapping = 0;
    return sees_thread(restriction, holding->thread) &&
           sees_thread(restriction, profile_census(restriction->profile, holding->census)->thread);
}

/* There is no default, so that the compiler asks about any new table. */
static bool keep_row(void *context, enum table_id table, void *row)
{
    const struct restriction *restriction = context;
    struct mapping_row *mapping = row;
    struct release_row *release = row;
    struct slow_fault_row *slow = row;
    struct page_row *page = row;

    switch (table) {
    case TABLE_SOURCES:
    case TABLE_NOTES:
    case TABLE_LOSSES:
        return true;
    case TABLE_MAPPINGS:
        mapping->origin = restriction->stacks[mapping->origin];
        return sees_process(restriction, mapping->process);
    case TABLE_RELEASES:
        release->stack = restriction->stacks[release->stack];
        return sees_process(restriction, release->process);
    case TABLE_FAULTS:
        return keep_fault(restriction, row);
    case TABLE_PAGES:
        page->thread = sees_thread(restriction, page->thread) ? page->thread : 0;
        return sees_mapping(restriction, page->mapping);
    case TABLE_SLOW_FAULTS:
        return !is_kernel_address(slow->address) && keep_fault(restriction, &slow->fault);
    case TABLE_HYPERCALLS:
        return sees_thread(restriction, ((struct hypercall_row *)row)->thread);
    case TABLE_HYPERCALL_LOG:
        return sees_thread(restriction, ((struct hypercall_log_row *)row)->thread);
    case TABLE_GUEST_FAULTS:
        return sees_thread(restriction, ((struct guest_fault_row *)row)->thread);
    case TABLE_GUEST_PAGES:
        return sees_thread(restriction, ((struct guest_page_row *)row)->thread);
    case TABLE_FILE_READS:
        return sees_thread(restriction, ((struct file_read_row *)row)->thread);
    case TABLE_FILE_PAGES:
        return sees_thread(restriction, ((struct file_page_row *)row)->thread);
    case TABLE_CENSUSES:
        return sees_thread(restriction, ((struct census_row *)row)->thread);
    case TABLE_HOLDINGS:
        return keep_holding(restriction, row);
    case TABLE_PROCESSES: /* These are copied only where a kept row refers to them. */
    case TABLE_THREADS:
    case TABLE_OBJECTS:
    case TABLE_SYMBOLS:
    case TABLE_PLACES:
    case TABLE_FRAMES:
    case TABLE_STACKS:
    case TABLE_SECTIONS:
    case TABLE_USAGE:
    case TABLE_COUNT:
        break;
    }
    return false;
}

static void forget_hidden_parents(const struct restriction *restriction)
{
    PROFILE_FOREACH (restriction->profile, TABLE_PROCESSES, id) {
        struct process_row *process = profile_process(restriction->profile, id);

        if (!sees_process(restriction, process->parent))
            process->parent = 0;
    }
}

/* Another run of faultd dates a process's start differently, so a PID that is still in use must do. */
void profile_update_protection(struct profile *past, const struct profile *present)
{
    AUTO(table_free) struct table *protected = NULL;
    struct protected_pid {
        uint64_t host_pid;
        struct span life;
    };
    int r = table_new(sizeof(struct protected_pid), sizeof(uint64_t), UINT32_MAX, &protected);

    PROFILE_FOREACH (present, TABLE_PROCESSES, id) {
        const struct process_row *process = profile_process(present, id);

        if (r < 0 || !process->protected || process->stand_in)
            continue;
        struct protected_pid *pid = table_upsert(protected, &(uint64_t){process->host_pid});
        struct span life = {process->started_ns, process->exited_ns ?: INT64_MAX};
        if (pid)
            pid->life = pid->life.last_ns ? span_union(pid->life, life) : life;
        r = pid ? 0 : -ENOMEM;
    }
    PROFILE_FOREACH (past, TABLE_PROCESSES, id) {
        struct process_row *process = profile_process(past, id);
        const struct protected_pid *pid =
            r < 0 ? NULL : table_row(protected, table_find(protected, &(uint64_t){process->host_pid}));

        /* Without memory to tell, everything is hidden. */
        process->protected |= !pid || (!process->exited_ns && process->started_ns < pid->life.last_ns &&
                                       process->started_ns >= pid->life.first_ns - START_SLACK_NS);
    }
}

static bool has_pid(const struct profile *profile, uint32_t pid)
{
    PROFILE_FOREACH (profile, TABLE_PROCESSES, id)
        if (profile_process(profile, id)->pid == pid)
            return true;
    return false;
}

static bool has_ownerless_faults(struct profile *profile, const struct query *query)
{
    AUTO(filter_free) struct filter *filter = NULL;

    if (filter_new(profile, query, &filter) < 0)
        return true;
    PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (!fault->thread && filter_loss(filter, &(struct loss_row){.span = fault->span}))
            return true;
    }
    return false;
}

void profile_note_restriction(struct profile *restricted, const struct query *query)
{
    uint32_t pid = query_pid(query, 0);

    if (!pid)
        profile_add_note(restricted, "only your own processes are shown; " WHO_SEES_ALL " all");
    for (size_t i = 0; (pid = query_pid(query, i)); i++)
        if (!has_pid(restricted, pid))
            profile_add_note(restricted,
                             "PID %u has no faults that you may see; only " WHO_SEES_ALL
                             " other users' processes and setuid or undumpable ones",
                             pid);
}

int profile_restrict(struct profile *profile, uint32_t uid, const struct query *query, struct profile **out)
{
    AUTO(profile_free) struct profile *restricted = NULL;
    struct restriction restriction = {.profile = profile, .uid = uid};
    int r = profile_new(&restricted) ?: make_stand_ins(&restriction);

    forget_hidden_parents(&restriction);
    r = r ?: profile_copy(restricted, profile, &(struct row_selector){keep_row, &restriction});
    free(restriction.frames);
    free(restriction.stacks);
    if (r < 0)
        return r;
    if (has_ownerless_faults(profile, query))
        profile_add_note(restricted,
                         "some of your faults may be missing: at its cap, faultd forgot whose they were");
    *out = TAKE(restricted);
    return 0;
}
