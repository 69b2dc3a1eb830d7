#include "keys.h"

#include "base/table.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/profile_fields.h"
#include "query/unit.h"
#include "runtimes/runtime.h"

#include <errno.h>

#define KNOWN (UINT64_C(1) << 63)
#define WITHOUT_STACK (UINT64_C(1) << 32)

enum {
    FLAG_FALSE = 1,
    FLAG_TRUE
};

struct ranked_caller {
    uint64_t names; /* as caller_of() gives them */
    unsigned rank;
    bool is_known;
};

struct keys {
    struct profile *profile;
    const enum query_key *list;
    size_t count;
    bool is_wide[KEY_COUNT]; /* for each of `list` */
    int64_t interval_ns;
    bool has_clock;
    bool has_runtimes;
    bool by_comm;
    bool by_id;                         /* of a process or thread */
    uint32_t *named_threads;            /* by thread: the first of its rows that has its name */
    uint64_t *functions;                /* by frame; with KNOWN once worked out */
    uint64_t *callers;                  /* by stack */
    struct ranked_caller *site_callers; /* by frame: among native frames, and among a runtime's */
    uint64_t *units;                    /* by thread */
};

struct named_thread {
    uint32_t process;
    uint32_t host_tid;
    uint32_t tid;
    text_id name;
    uint32_t thread;
};

static int find_named_threads(struct keys *keys)
{
    AUTO(table_free) struct table *seen = NULL;
    int r = table_new(sizeof(struct named_thread), offsetof(struct named_thread, thread), UINT32_MAX, &seen);

    if (r < 0)
        return r;
    PROFILE_FOREACH (keys->profile, TABLE_THREADS, id) {
        const struct thread_row *thread = profile_thread(keys->profile, id);
        struct named_thread key = {thread->process, thread->host_tid, thread->tid, thread->name, 0};
        struct named_thread *first = table_upsert(seen, &key);

        if (!first)
            return -ENOMEM;
        first->thread = first->thread ?: id;
        keys->named_threads[id] = first->thread;
    }
    return 0;
}

static void *per_row(const struct profile *profile, enum table_id table, size_t size)
{
    return calloc(profile_count(profile, table) + 1, size);
}

int keys_new(struct profile *profile, const struct query *query, struct keys **out)
{
    AUTO(keys_free) struct keys *keys = malloc(sizeof(*keys));

    if (!keys)
        return -ENOMEM;
    *keys = (struct keys){
        .profile = profile,
        .interval_ns = query_interval_ns(query),
        .has_clock = profile_count(profile, TABLE_SOURCES) == 0,
        .by_comm = query_groups_by(query, KEY_COMM),
        .by_id = query_groups_by(query, KEY_PID) || query_groups_by(query, KEY_TID),
        .named_threads = per_row(profile, TABLE_THREADS, sizeof(uint32_t)),
        .functions = per_row(profile, TABLE_FRAMES, sizeof(uint64_t)),
        .callers = per_row(profile, TABLE_STACKS, sizeof(uint64_t)),
        .site_callers = per_row(profile, TABLE_FRAMES, 2 * sizeof(struct ranked_caller)),
        .units = per_row(profile, TABLE_THREADS, sizeof(uint64_t)),
    };
    keys->count = query_keys(query, &keys->list);
    for (size_t i = 0; i < keys->count; i++)
        keys->is_wide[i] = key_describe(keys->list[i])->is_wide;
    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        keys->has_clock |= profile_source(profile, id)->clock != SOURCE_CLOCK_NONE;
    PROFILE_FOREACH (profile, TABLE_OBJECTS, id)
        keys->has_runtimes |= runtime_of_kind(profile_object(profile, id)->kind) != NULL;
    if (!keys->named_threads || !keys->functions || !keys->callers || !keys->site_callers || !keys->units ||
        (query_groups_by(query, KEY_TID) && find_named_threads(keys) < 0))
        return -ENOMEM;
    *out = TAKE(keys);
    return 0;
}

void keys_free(struct keys *keys)
{
    if (!keys)
        return;
    free(keys->named_threads);
    free(keys->functions);
    free(keys->callers);
    free(keys->site_callers);
    free(keys->units);
    free(keys);
}

int64_t keys_interval_start(const struct keys *keys, int64_t ns)
{
    return ns - ns % keys->interval_ns;
}

/* Many stacks share a frame, and judging its names is slow. */
static const struct ranked_caller *caller_in_frame(struct keys *keys, uint32_t frame,
                                                   bool among_runtime_frames)
{
    struct ranked_caller *memo = &keys->site_callers[2 * (size_t)frame + among_runtime_frames];

    if (!memo->is_known) {
        struct shown_frame caller;
        unsigned rank = frame_caller_rank(keys->profile, frame, among_runtime_frames, &caller);

        *memo = (struct ranked_caller){(uint64_t)caller.source << 32 | caller.function, rank, true};
    }
    return memo;
}

static uint64_t caller_in_stack(struct keys *keys, uint32_t stack)
{
    uint64_t *memo = &keys->callers[stack];
    struct ranked_caller best = {0};

    if (*memo)
        return *memo & ~KNOWN;
    bool among_runtime_frames = keys->has_runtimes && stack_has_runtime_frames(keys->profile, stack);
    for (; stack && best.rank < HIGHEST_CALLER_RANK; stack = profile_stack(keys->profile, stack)->caller) {
        const struct ranked_caller *caller =
            caller_in_frame(keys, profile_stack(keys->profile, stack)->frame, among_runtime_frames);

        if (caller->rank > best.rank)
            best = *caller;
    }
    *memo = KNOWN | best.names;
    return best.names;
}

static const struct place_row *place_of(const struct keys *keys, const struct fault_row *fault)
{
    return profile_place(keys->profile, profile_frame(keys->profile, fault->frame)->place);
}

/*
 * The getters that answer/field_list.h names. Each returns a number that is equal for faults that belong in
 * one row, and 0 where the value is not known. What the number means depends on the key's type:
 *
 *   text      the profile's text_id, or the number of one of the key's `words`
 *   integer   the integer            flag    FLAG_FALSE or FLAG_TRUE
 *   time      KNOWN | nanoseconds    stack   the stack's id
 *
 * A key that fills several fields may return anything, and has a case in keys_set_fields().
 */

static uint64_t process_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_thread(keys->profile, fault->thread)->process;
}

static uint64_t thread_of(struct keys *keys, const struct fault_row *fault)
{
    return keys->named_threads[fault->thread];
}

static uint64_t comm_of(struct keys *keys, const struct fault_row *fault)
{
    return thread_comm(keys->profile, fault->thread);
}

static uint64_t cgroup_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_thread(keys->profile, fault->thread)->cgroup;
}

static uint64_t unit_of(struct keys *keys, const struct fault_row *fault)
{
    if (!keys->units[fault->thread])
        keys->units[fault->thread] = KNOWN | unit_of_cgroup(keys->profile, cgroup_of(keys, fault));
    return (text_id)keys->units[fault->thread];
}

static uint64_t host_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_process(keys->profile, process_of(keys, fault))->host;
}

static uint64_t frame_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->frame;
}

static uint64_t function_of(struct keys *keys, const struct fault_row *fault)
{
    if (!keys->functions[fault->frame])
        keys->functions[fault->frame] = KNOWN | frame_innermost(keys->profile, fault->frame).function;
    return (text_id)keys->functions[fault->frame];
}

static uint64_t source_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_symbol(keys->profile, place_of(keys, fault)->symbol)->source;
}

static uint64_t object_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_object(keys->profile, place_of(keys, fault)->object)->path;
}

/* The function in the low half and its source line in the high one. */
static uint64_t caller_of(struct keys *keys, const struct fault_row *fault)
{
    return fault->stack ? caller_in_stack(keys, fault->stack)
                        : caller_in_frame(keys, fault->frame, false)->names;
}

static uint64_t stack_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->stack || !fault->frame ? fault->stack : WITHOUT_STACK | fault->frame;
}

static uint64_t kind_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->kind;
}

static uint64_t mode_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->mode;
}

static uint64_t cause_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->cause;
}

static uint64_t mapping_of(struct keys *keys, const struct fault_row *fault)
{
    return profile_mapping(keys->profile, fault->mapping)->name;
}

static uint64_t interval_of(struct keys *keys, const struct fault_row *fault)
{
    return keys->has_clock ? KNOWN | keys_interval_start(keys, fault->span.first_ns) : 0;
}

static uint64_t huge_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    if (!fault->cause)
        return 0;
    return fault->flags & FAULT_HUGE ? FLAG_TRUE : FLAG_FALSE;
}

static uint64_t wait_of(UNUSED struct keys *keys, const struct fault_row *fault)
{
    return fault->wait;
}

static uint64_t releaser_of(struct keys *keys, const struct fault_row *fault)
{
    const struct release_row *release = profile_release(keys->profile, fault->release);

    return release->stack || !release->call ? release->stack : WITHOUT_STACK | release->call;
}

uint64_t keys_value(struct keys *keys, enum query_key key, const struct fault_row *fault)
{
    /* A switch, not a table of pointers, so that the getters are inlined into the loop over all faults. */
    switch (key) {
#define FIELD(...)
#define KEY(id, name, type, getter, ...) \
    case KEY_##id: \
        return getter(keys, fault);
#include "answer/field_list.h"
    default:
        return 0;
    }
}

size_t keys_packed_size(const struct keys *keys)
{
    size_t words = 1;

    for (size_t i = 0; i < keys->count; i++)
        words += 1 + keys->is_wide[i];
    return (words + words % 2) * sizeof(uint32_t);
}

bool keys_pack(struct keys *keys, const struct fault_row *fault, struct packed_keys *out)
{
    uint32_t *word = out->words;
    bool lacks_one = false;

    for (size_t i = 0; i < keys->count; i++) {
        uint64_t value = keys_value(keys, keys->list[i], fault);

        ASSERT(keys->is_wide[i] || value <= UINT32_MAX);
        lacks_one |= !value;
        *word++ = (uint32_t)value;
        if (keys->is_wide[i])
            *word++ = value >> 32;
    }
    word[0] = (lacks_one && fault->flags & FAULT_OTHER) ||
              (keys->by_id && fault_has_stand_in(keys->profile, fault)) ||
              (fault->flags & FAULT_OTHER && keys->named_threads[fault->thread] &&
               !profile_thread(keys->profile, fault->thread)->tid);
    word[1] = 0;
    return word[0];
}

uint64_t keys_first_value(const struct keys *keys, const void *packed)
{
    const uint32_t *words = packed;

    return words[0] | (keys->is_wide[0] ? (uint64_t)words[1] << 32 : 0);
}

static void set_site_fields(struct keys *keys, const struct fault_row *fault, struct row *row)
{
    struct shown_frame shown = frame_innermost(keys->profile, fault->frame);

    row_set_ip(row, keys->profile, fault->frame);
    row_set_name(row, FIELD_FUNCTION, keys->profile, shown.function);
    row_set_name(row, FIELD_SOURCE, keys->profile, shown.source);
    row_set_name(row, FIELD_OBJECT, keys->profile, shown.object);
    row_set_name(row, FIELD_INSTRUCTION, keys->profile, place_of(keys, fault)->instruction);
}

static void set_single_field(struct keys *keys, enum field_id field, uint64_t value, struct row *row)
{
    const struct field_descriptor *descriptor = field_describe(field);

    if (!value)
        row_set_unknown(row, field);
    else if (descriptor->words)
        row_set_text(row, field, descriptor->words(value));
    else if (type_is_text(descriptor->type))
        row_set_name(row, field, keys->profile, value);
    else if (descriptor->type == VALUE_TIME)
        row_set_time(row, field, (int64_t)(value & ~KNOWN));
    else if (descriptor->type == VALUE_FLAG)
        row_set_flag(row, field, value == FLAG_TRUE);
    else if (descriptor->type == VALUE_STACK)
        row_set_stack(row, field, keys->profile, value, 0);
    else if (descriptor->type == VALUE_ADDRESS)
        row_set_address(row, field, value);
    else
        row_set_count(row, field, value);
}

/* A release whose stack is not known must not pass for none, so its call is its only frame. */
static void set_releaser(struct keys *keys, uint64_t value, struct row *row)
{
    struct row_list frames = {0};

    if (!(value & WITHOUT_STACK)) {
        set_single_field(keys, FIELD_RELEASED_BY, value, row);
        return;
    }
    row_list_add(&frames, row_of_system_call(release_word((uint32_t)value)));
    row_set_list(row, FIELD_RELEASED_BY, &frames);
}

void keys_set_fields(struct keys *keys, enum query_key key, const struct fault_row *fault, struct row *row)
{
    struct profile *profile = keys->profile;
    uint64_t value = keys_value(keys, key, fault);

    switch (key) {
    case KEY_PID:
        row_set_process(row, profile, value);
        if (keys->by_comm)
            set_single_field(keys, FIELD_COMM, comm_of(keys, fault), row);
        break;
    case KEY_TID:
        row_set_nonzero(row, FIELD_TID, profile_thread(profile, value)->tid);
        row_set_name(row, FIELD_THREAD, profile, profile_thread(profile, value)->name);
        break;
    case KEY_IP:
        set_site_fields(keys, fault, row);
        break;
    case KEY_CALLER:
        row_set_name(row, FIELD_CALLER, profile, (text_id)value);
        row_set_name(row, FIELD_CALLER_SOURCE, profile, value >> 32);
        break;
    case KEY_STACK:
        row_set_stack(row, FIELD_STACK, profile, fault->stack, fault->frame);
        row_set_flag(row, FIELD_COMPLETE, profile_stack(profile, fault->stack)->complete);
        break;
    case KEY_RELEASED_BY:
        set_releaser(keys, value, row);
        break;
    default:
        set_single_field(keys, key_field(key), value, row);
    }
}
