#include "keys.h"

#include "base/table.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/unit.h"
#include "query/values.h"

#include <errno.h>

#define KNOWN (UINT64_C(1) << 63)
#define FOUND (UINT64_C(1) << 62) /* a frame of the program's own, even if it has no name */
#define WITHOUT_STACK (UINT64_C(1) << 32)

struct keys {
    struct profile *profile;
    const enum query_key *list;
    size_t count;
    int64_t interval_ns;
    bool has_clock;
    bool by_id;               /* of a process or thread */
    uint32_t *latest_threads; /* by thread: its row under its last name */
    uint64_t *functions;      /* by frame; with KNOWN once worked out */
    uint64_t *callers;        /* by stack */
    uint64_t *site_callers;   /* by frame */
    uint64_t *units;          /* by thread */
};

struct latest_thread {
    uint32_t process;
    uint32_t host_tid;
    uint32_t tid;
    uint32_t thread;
};

static int find_latest_threads(struct keys *keys)
{
    AUTO(table_free) struct table *seen = NULL;
    int r =
        table_new(sizeof(struct latest_thread), offsetof(struct latest_thread, thread), UINT32_MAX, &seen);

    if (r < 0)
        return r;
    for (uint32_t id = profile_count(keys->profile, TABLE_THREADS); id > 0; id--) {
        const struct thread_row *thread = profile_thread(keys->profile, id);
        struct latest_thread key = {thread->process, thread->host_tid, thread->tid, 0};
        struct latest_thread *latest = table_upsert(seen, &key);

        if (!latest)
            return -ENOMEM;
        latest->thread = latest->thread ?: id;
        keys->latest_threads[id] = latest->thread;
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
        .by_id = query_groups_by(query, KEY_PID) || query_groups_by(query, KEY_TID),
        .latest_threads = per_row(profile, TABLE_THREADS, sizeof(uint32_t)),
        .functions = per_row(profile, TABLE_FRAMES, sizeof(uint64_t)),
        .callers = per_row(profile, TABLE_STACKS, sizeof(uint64_t)),
        .site_callers = per_row(profile, TABLE_FRAMES, sizeof(uint64_t)),
        .units = per_row(profile, TABLE_THREADS, sizeof(uint64_t)),
    };
    keys->count = query_keys(query, &keys->list);
    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        keys->has_clock |= profile_source(profile, id)->clock != SOURCE_CLOCK_NONE;
    if (!keys->latest_threads || !keys->functions || !keys->callers || !keys->site_callers || !keys->units ||
        (query_groups_by(query, KEY_TID) && find_latest_threads(keys) < 0))
        return -ENOMEM;
    *out = TAKE(keys);
    return 0;
}

void keys_free(struct keys *keys)
{
    if (!keys)
        return;
    free(keys->latest_threads);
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

static text_id function_of(struct keys *keys, uint32_t frame)
{
    if (!keys->functions[frame])
        keys->functions[frame] = KNOWN | frame_innermost(keys->profile, frame).function;
    return (text_id)keys->functions[frame];
}

/* Many stacks share a frame, and judging its names is slow. */
static uint64_t caller_in_frame(struct keys *keys, uint32_t frame)
{
    if (!keys->site_callers[frame]) {
        struct shown_frame caller = frame_caller(keys->profile, 0, frame);

        keys->site_callers[frame] =
            KNOWN | (caller.frame ? FOUND : 0) | (uint64_t)caller.source << 32 | caller.function;
    }
    return keys->site_callers[frame];
}

static uint64_t caller_in_stack(struct keys *keys, uint32_t stack)
{
    uint64_t *memo = &keys->callers[stack];

    if (*memo)
        return *memo;
    for (; stack && !(*memo & FOUND); stack = profile_stack(keys->profile, stack)->caller)
        *memo = caller_in_frame(keys, profile_stack(keys->profile, stack)->frame);
    return *memo;
}

/* The function in the low half and its source line in the high one. */
static uint64_t caller_of(struct keys *keys, const struct fault_row *fault)
{
    return (fault->stack ? caller_in_stack(keys, fault->stack) : caller_in_frame(keys, fault->frame)) &
           ~(KNOWN | FOUND);
}

static text_id unit_of(struct keys *keys, uint32_t thread)
{
    if (!keys->units[thread])
        keys->units[thread] =
            KNOWN | unit_of_cgroup(keys->profile, profile_thread(keys->profile, thread)->cgroup);
    return (text_id)keys->units[thread];
}

static const struct place_row *place_of(const struct profile *profile, const struct fault_row *fault)
{
    return profile_place(profile, profile_frame(profile, fault->frame)->place);
}

static uint32_t process_of(const struct profile *profile, const struct fault_row *fault)
{
    return profile_thread(profile, fault->thread)->process;
}

uint64_t keys_value(struct keys *keys, enum query_key key, const struct fault_row *fault)
{
    const struct profile *profile = keys->profile;

    switch (key) {
    case KEY_PID:
        return process_of(profile, fault);
    case KEY_TID:
        return keys->latest_threads[fault->thread];
    case KEY_COMM:
        return profile_process(profile, process_of(profile, fault))->comm;
    case KEY_CGROUP:
        return profile_thread(profile, fault->thread)->cgroup;
    case KEY_UNIT:
        return unit_of(keys, fault->thread);
    case KEY_HOST:
        return profile_process(profile, process_of(profile, fault))->host;
    case KEY_IP:
        return fault->frame;
    case KEY_FUNCTION:
        return function_of(keys, fault->frame);
    case KEY_SOURCE:
        return profile_symbol(profile, place_of(profile, fault)->symbol)->source;
    case KEY_OBJECT:
        return profile_object(profile, place_of(profile, fault)->object)->path;
    case KEY_CALLER:
        return caller_of(keys, fault);
    case KEY_STACK:
        return fault->stack || !fault->frame ? fault->stack : WITHOUT_STACK | fault->frame;
    case KEY_KIND:
        return fault->kind;
    case KEY_MODE:
        return fault->mode;
    case KEY_CAUSE:
        return fault->cause;
    case KEY_MAPPING:
        return profile_mapping(profile, fault->mapping)->name;
    case KEY_TIME:
        return keys->has_clock ? KNOWN | keys_interval_start(keys, fault->span.first_ns) : 0;
    case KEY_HUGE:
        return fault->cause ? KNOWN | (fault->flags & FAULT_HUGE) : 0;
    case KEY_WAITED_FOR:
        return fault->wait;
    case KEY_RELEASED_BY:
        return profile_release(profile, fault->release)->stack;
    default:
        return 0;
    }
}

static bool is_wide(enum query_key key)
{
    return key == KEY_CALLER || key == KEY_STACK || key == KEY_TIME || key == KEY_HUGE;
}

size_t keys_packed_size(const struct keys *keys)
{
    size_t words = 1;

    for (size_t i = 0; i < keys->count; i++)
        words += 1 + is_wide(keys->list[i]);
    return (words + words % 2) * sizeof(uint32_t);
}

bool keys_pack(struct keys *keys, const struct fault_row *fault, struct packed_keys *out)
{
    uint32_t *word = out->words;
    bool lacks_one = false;

    for (size_t i = 0; i < keys->count; i++) {
        uint64_t value = keys_value(keys, keys->list[i], fault);

        lacks_one |= !value;
        *word++ = (uint32_t)value;
        if (is_wide(keys->list[i]))
            *word++ = value >> 32;
    }
    word[0] = (lacks_one && fault->flags & FAULT_OTHER) ||
              (keys->by_id && fault_has_stand_in(keys->profile, fault));
    word[1] = 0;
    return word[0];
}

uint64_t keys_first_value(const struct keys *keys, const void *packed)
{
    const uint32_t *words = packed;

    return words[0] | (is_wide(keys->list[0]) ? (uint64_t)words[1] << 32 : 0);
}

static void set_text(const struct keys *keys, json_t *row, const char *field, text_id text)
{
    json_object_set_new(row, field, json_profile_text(keys->profile, text));
}

static void set_site_fields(struct keys *keys, const struct fault_row *fault, json_t *row)
{
    struct shown_frame shown = frame_innermost(keys->profile, fault->frame);

    json_object_set_new(row, "ip", json_ip(keys->profile, fault->frame));
    set_text(keys, row, "function", shown.function);
    set_text(keys, row, "source", shown.source);
    set_text(keys, row, "object", shown.object);
    set_text(keys, row, "instruction", place_of(keys->profile, fault)->instruction);
}

static json_t *single_field(struct keys *keys, enum query_key key, uint64_t value)
{
    switch (key) {
    case KEY_KIND:
        return json_text_or_null(kind_word(value));
    case KEY_MODE:
        return json_text_or_null(mode_word(value));
    case KEY_CAUSE:
        return json_text_or_null(cause_word(value));
    case KEY_WAITED_FOR:
        return json_text_or_null(wait_word(value));
    case KEY_TIME:
        return value ? json_seconds((int64_t)(value & ~KNOWN)) : json_null();
    case KEY_HUGE:
        return value ? json_boolean(value & FAULT_HUGE) : json_null();
    case KEY_RELEASED_BY:
        return stack_to_json(keys->profile, value, 0);
    default:
        return json_profile_text(keys->profile, value);
    }
}

void keys_set_fields(struct keys *keys, enum query_key key, const struct fault_row *fault, json_t *row)
{
    uint64_t value = keys_value(keys, key, fault);

    switch (key) {
    case KEY_PID:
        json_set_process(row, keys->profile, value);
        break;
    case KEY_TID:
        json_object_set_new(row, "tid", json_id_or_null(profile_thread(keys->profile, value)->tid));
        set_text(keys, row, "thread", profile_thread(keys->profile, value)->name);
        break;
    case KEY_IP:
        set_site_fields(keys, fault, row);
        break;
    case KEY_CALLER:
        set_text(keys, row, "caller", (text_id)value);
        set_text(keys, row, "caller_source", value >> 32);
        break;
    case KEY_STACK:
        json_object_set_new(row, "stack", stack_to_json(keys->profile, fault->stack, fault->frame));
        json_object_set_new(row, "complete",
                            json_boolean(profile_stack(keys->profile, fault->stack)->complete));
        break;
    default:
        json_object_set_new(row, query_key_name(key), single_field(keys, key, value));
    }
}
