/*
 * The one profile model: live capture, snapshots and recordings all fill it, and every answer comes from it.
 * A failed put returns 0, which reads as "not known", and is remembered for profile_error().
 * A put may move the rows of its table; strings never move.
 */
#pragma once

#include "base/macros.h"
#include "model/rows.h"

struct profile;
struct code_name;

#define PROFILE_MAX_TEXT 65535
#define PROFILE_MAX_STACK_DEPTH 2048

int profile_new(struct profile **out);
void profile_free(struct profile *profile);
DEFINE_AUTO(struct profile *, profile_free)

/* The first failure of any put, or 0. */
int profile_error(const struct profile *profile);
size_t profile_bytes(const struct profile *profile);

/* Stores text as valid UTF-8: any other byte becomes "\xNN". NULL gives 0. */
text_id profile_string(struct profile *profile, const char *text);
text_id profile_string_sized(struct profile *profile, const char *text, size_t size);
text_id profile_stringf(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
/* NULL for 0. */
const char *profile_text(const struct profile *profile, text_id id);
uint32_t profile_string_count(const struct profile *profile);

/* Adds the row, or merges it into the one with the same key. Returns its id. */
uint32_t profile_put(struct profile *profile, enum table_id table, const void *row);
/* The same for a row that counts the same events as any with its key: the larger count stays. */
uint32_t profile_put_repeat(struct profile *profile, enum table_id table, const void *row);
/* As profile_put(), for a row whose key should be new, and much faster. */
uint32_t profile_append(struct profile *profile, enum table_id table, const void *row);
/* As profile_put_fault() for each, and much faster. */
void profile_add_faults(struct profile *profile, const struct fault_row *faults, size_t count);
/* Passes each fault to `edit`, which may change its key. Those that are then alike merge, so ids change. */
void profile_edit_faults(struct profile *profile, void (*edit)(void *context, struct fault_row *fault),
                         void *context);
/* Takes back the rows that were put since the table had `count`. Nothing may refer to them. */
void profile_truncate(struct profile *profile, enum table_id table, uint32_t count);
uint32_t profile_find(const struct profile *profile, enum table_id table, const void *key);
uint32_t profile_count(const struct profile *profile, enum table_id table);
/* Row 0 is all zeros. What follows the key may be changed in any other. */
void *profile_row(const struct profile *profile, enum table_id table, uint32_t id);

#define PROFILE_FOREACH(profile, table, id) \
    for (uint32_t id = 1; (id) <= profile_count(profile, table); (id)++)

/* Defines profile_thread(profile, id) and profile_put_thread(profile, &row), and so on. */
#define PROFILE_ACCESSORS(name, table) \
    static inline struct name##_row *profile_##name(const struct profile *profile, uint32_t id) \
    { \
        return profile_row(profile, table, id); \
    } \
    static inline uint32_t profile_put_##name(struct profile *profile, const struct name##_row *row) \
    { \
        return profile_put(profile, table, row); \
    }

PROFILE_ACCESSORS(source, TABLE_SOURCES)
PROFILE_ACCESSORS(note, TABLE_NOTES)
PROFILE_ACCESSORS(loss, TABLE_LOSSES)
PROFILE_ACCESSORS(process, TABLE_PROCESSES)
PROFILE_ACCESSORS(thread, TABLE_THREADS)
PROFILE_ACCESSORS(object, TABLE_OBJECTS)
PROFILE_ACCESSORS(symbol, TABLE_SYMBOLS)
PROFILE_ACCESSORS(place, TABLE_PLACES)
PROFILE_ACCESSORS(frame, TABLE_FRAMES)
PROFILE_ACCESSORS(stack, TABLE_STACKS)
PROFILE_ACCESSORS(mapping, TABLE_MAPPINGS)
PROFILE_ACCESSORS(section, TABLE_SECTIONS)
PROFILE_ACCESSORS(release, TABLE_RELEASES)
PROFILE_ACCESSORS(fault, TABLE_FAULTS)
PROFILE_ACCESSORS(page, TABLE_PAGES)
PROFILE_ACCESSORS(slow_fault, TABLE_SLOW_FAULTS)
PROFILE_ACCESSORS(usage, TABLE_USAGE)
PROFILE_ACCESSORS(hypercall, TABLE_HYPERCALLS)
PROFILE_ACCESSORS(hypercall_log, TABLE_HYPERCALL_LOG)
PROFILE_ACCESSORS(guest_fault, TABLE_GUEST_FAULTS)
PROFILE_ACCESSORS(file_read, TABLE_FILE_READS)
PROFILE_ACCESSORS(file_page, TABLE_FILE_PAGES)
PROFILE_ACCESSORS(guest_page, TABLE_GUEST_PAGES)
PROFILE_ACCESSORS(census, TABLE_CENSUSES)
PROFILE_ACCESSORS(holding, TABLE_HOLDINGS)

static inline void fault_add(struct fault_row *sum, const struct fault_row *fault)
{
    sum->span.first_ns = MIN(sum->span.first_ns, fault->span.first_ns);
    sum->span.last_ns = MAX(sum->span.last_ns, fault->span.last_ns);
    sum->count += fault->count;
    sum->time_ns += fault->time_ns;
    sum->bytes += fault->bytes;
    sum->release_gap_ns += fault->release_gap_ns;
    sum->weight += fault->weight;
}

static inline void file_read_add(struct file_read_row *sum, const struct file_read_row *read)
{
    sum->read_bytes += read->read_bytes;
    sum->reread_bytes += read->reread_bytes;
    sum->unsure_bytes += read->unsure_bytes;
    sum->touched_bytes += read->touched_bytes;
    sum->reached_bytes += read->reached_bytes;
    sum->in_order_bytes += read->in_order_bytes;
}

/* How many of the profile's sources recorded this. */
static inline uint32_t sources_with(const struct profile *profile, enum source_feature feature)
{
    uint32_t count = 0;

    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        count += (profile_source(profile, id)->features & feature) != 0;
    return count;
}

static inline struct span span_union(struct span a, struct span b)
{
    return (struct span){MIN(a.first_ns, b.first_ns), MAX(a.last_ns, b.last_ns)};
}

/* True if the fault's own process was folded away, and it is counted with others of that name. */
static inline bool fault_has_stand_in(const struct profile *profile, const struct fault_row *fault)
{
    return profile_process(profile, profile_thread(profile, fault->thread)->process)->stand_in != 0;
}

/* The name that the thread's process had when the thread's row was made. */
static inline text_id thread_comm(const struct profile *profile, uint32_t thread)
{
    const struct thread_row *row = profile_thread(profile, thread);

    return row->comm ?: profile_process(profile, row->process)->comm;
}

/* The stack of these frames, innermost first; 0 for none. */
uint32_t profile_stack_of(struct profile *profile, const uint32_t *frames, size_t count, bool complete);
/* Records what is known about a place; what `name` lacks stays as it was. */
void profile_name_place(struct profile *profile, uint32_t place, const struct code_name *name);
void profile_add_note(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
/* Counts a hypercall in the bucket, and logs it too if `log`. */
void profile_add_hypercall(struct profile *profile, const struct hypercall_log_row *call, int64_t bucket_ns,
                           bool log);

/*
 * Which rows to copy. `keep` sees each row of the tables that count things, and may edit it, in `from`'s ids.
 * A row that it turns down is still copied, as edited, if another refers to it.
 */
struct row_selector {
    bool (*keep)(void *context, enum table_id table, void *row);
    void *context;
};

/* Merges the selected rows of `from` (all, if `selector` is NULL), and whatever they refer to, into `to`. */
int profile_copy(struct profile *to, const struct profile *from, const struct row_selector *selector);

typedef void root_visitor(void *state, enum table_id table, uint32_t *id);

/* Ids that are kept outside a profile: `visit` passes each of them, exactly once, to `visitor`. */
struct row_roots {
    void (*visit)(void *context, root_visitor *visitor, void *state);
    void *context;
};

/* As profile_copy(), and also copies the roots' rows. On success the roots hold ids in `to`. */
int profile_copy_with_roots(struct profile *to, const struct profile *from,
                            const struct row_selector *selector, const struct row_roots *roots);
/* The same for all rows, each as by profile_put_repeat(). */
int profile_copy_repeats(struct profile *to, const struct profile *from, const struct row_roots *roots);

/* A row_selector that is also told each row's id. */
struct id_selector {
    bool (*keep)(void *context, enum table_id table, uint32_t id, void *row);
    void *context;
    const bool *without_sections; /* by object: its sections stay behind. May be NULL */
};

int profile_copy_by_id(struct profile *to, const struct profile *from, const struct id_selector *selector,
                       const struct row_roots *roots);
/*
 * Copies only the roots and what they refer to, without reading any other row. `editor` may change what
 * follows a row's key; what it returns is ignored.
 */
int profile_copy_roots(struct profile *to, const struct profile *from, const struct id_selector *editor,
                       const struct row_roots *roots);
