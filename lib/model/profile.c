#include "model/profile.h"

#include "base/table.h"
#include "base/text.h"
#include "model/samples.h"
#include "model/schema.h"
#include "symbols/code_name.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

#define MAX_ROWS (1U << 28)
#define MALLOC_OVERHEAD 16
#define FAULTS_A_BATCH 32

struct string_row {
    XXH128_hash_t hash;
    char *text;
};

struct profile {
    struct table *tables[TABLE_COUNT];
    struct table *strings;
    size_t string_bytes;
    int error;
    bool has_skipped_faults;
    bool is_view; /* it owns only its faults */
};

int profile_new(struct profile **out)
{
    AUTO(profile_free) struct profile *profile = calloc(1, sizeof(*profile));

    if (!profile)
        return -ENOMEM;
    int r = table_new(sizeof(struct string_row), sizeof(XXH128_hash_t), MAX_ROWS, &profile->strings);
    for (int table = 0; r == 0 && table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);

        r = table_new(schema->row_size, schema_key_size(schema), MAX_ROWS, &profile->tables[table]);
    }
    if (r == 0)
        *out = TAKE(profile);
    return r;
}

int profile_new_view(struct profile *base, struct profile **out)
{
    const struct table_schema *schema = schema_of(TABLE_FAULTS);
    AUTO_FREE struct profile *view = malloc(sizeof(*view));

    if (!view)
        return -ENOMEM;
    *view = *base;
    view->is_view = true;
    view->error = 0;
    view->has_skipped_faults = false;

    int r = table_new(schema->row_size, schema_key_size(schema), MAX_ROWS, &view->tables[TABLE_FAULTS]);
    if (r == 0)
        *out = TAKE(view);
    return r;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    if (profile->is_view) {
        table_free(profile->tables[TABLE_FAULTS]);
        free(profile);
        return;
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        table_free(profile->tables[table]);
    if (profile->strings)
        TABLE_FOREACH (profile->strings, id)
            free(((struct string_row *)table_row(profile->strings, id))->text);
    table_free(profile->strings);
    free(profile);
}

static uint32_t fail(struct profile *profile, int error)
{
    if (!profile->error)
        profile->error = error;
    return 0;
}

int profile_error(const struct profile *profile)
{
    return profile->error;
}

size_t profile_bytes(const struct profile *profile)
{
    size_t bytes = table_bytes(profile->strings) + profile->string_bytes;

    for (int table = 0; table < TABLE_COUNT; table++)
        bytes += table_bytes(profile->tables[table]);
    return bytes;
}

static text_id intern_valid_text(struct profile *profile, const char *text, size_t size, XXH128_hash_t hash)
{
    text_id id = 0;
    int r = table_intern(profile->strings, &hash, &id);

    if (r <= 0)
        return r < 0 ? fail(profile, r) : id;
    struct string_row *row = table_row(profile->strings, id);
    row->text = strndup(text, size);
    if (!row->text) {
        table_remove(profile->strings, id);
        return fail(profile, -ENOMEM);
    }
    profile->string_bytes += size + MALLOC_OVERHEAD;
    return id;
}

text_id profile_string_sized(struct profile *profile, const char *text, size_t size)
{
    AUTO_BUFFER struct buffer escaped = {0};

    if (!text)
        return 0;
    size = MIN(size, PROFILE_MAX_TEXT);

    XXH128_hash_t hash = XXH3_128bits(text, size);
    text_id known = table_find(profile->strings, &hash);
    if (known)
        return known;
    if (text_is_valid(text, size))
        return intern_valid_text(profile, text, size, hash);
    if (text_append_valid(&escaped, text, size) < 0)
        return fail(profile, escaped.error);
    size = MIN(escaped.size, PROFILE_MAX_TEXT);
    while (((unsigned char)escaped.data[size] & 0xc0) == 0x80) /* Not in the middle of a character. */
        size--;
    return intern_valid_text(profile, escaped.data, size, XXH3_128bits(escaped.data, size));
}

text_id profile_string(struct profile *profile, const char *text)
{
    return text ? profile_string_sized(profile, text, strlen(text)) : 0;
}

static text_id intern_formatted(struct profile *profile, const char *format, va_list arguments)
{
    char *text = NULL;

    if (vasprintf(&text, format, arguments) < 0)
        return fail(profile, -ENOMEM);
    text_id id = profile_string(profile, text);
    free(text);
    return id;
}

text_id profile_stringf(struct profile *profile, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_id id = intern_formatted(profile, format, arguments);
    va_end(arguments);
    return id;
}

const char *profile_text(const struct profile *profile, text_id id)
{
    return ((const struct string_row *)table_row(profile->strings, id))->text;
}

uint32_t profile_string_count(const struct profile *profile)
{
    return table_count(profile->strings);
}

static uint64_t merged_value(enum column_merge merge, uint64_t old, uint64_t new)
{
    switch (merge) {
    case MERGE_SUM:
        return old + new;
    case MERGE_MIN:
        return MIN((int64_t)old, (int64_t) new);
    case MERGE_AMOUNT:
    case MERGE_MAX:
        return MAX((int64_t)old, (int64_t) new);
    case MERGE_BITS:
        return old | new;
    case MERGE_FIRST:
        return old ?: new;
    default:
        return new ?: old;
    }
}

bool profile_has_skipped_faults(const struct profile *profile)
{
    return profile->has_skipped_faults;
}

static void notice_skipped_faults(struct profile *profile, enum table_id table, const void *row)
{
    if (table == TABLE_FAULTS && ((const struct fault_row *)row)->flags & FAULT_SKIPPED)
        profile->has_skipped_faults = true;
}

static inline uint32_t put_row(struct profile *profile, enum table_id table, const void *row, bool is_repeat)
{
    const struct table_schema *schema = schema_of(table);
    union any_row copy; /* `row` may be one of the table's own. */
    uint32_t id = 0;

    notice_skipped_faults(profile, table, row);
    memcpy(&copy, row, schema->row_size);
    int r = table_intern(profile->tables[table], &copy, &id);
    if (r < 0)
        return fail(profile, r);

    void *stored = table_row(profile->tables[table], id);
    if (r > 0) {
        memcpy(stored, &copy, schema->row_size);
        return id;
    }
    COLUMNS_FOREACH (schema, column) {
        if (column->merge == MERGE_KEY)
            continue;

        uint64_t value = column_get(column, &copy);
        /* A row may refer only to earlier rows of its table: no reader could follow it otherwise. */
        bool points_ahead = column->type == COLUMN_REFERENCE && column->target == table && value >= id;
        enum column_merge merge = is_repeat && column->merge == MERGE_SUM ? MERGE_AMOUNT : column->merge;

        if (!points_ahead)
            column_set(column, stored, merged_value(merge, column_get(column, stored), value));
    }
    return id;
}

uint32_t profile_put(struct profile *profile, enum table_id table, const void *row)
{
    return put_row(profile, table, row, false);
}

uint32_t profile_put_repeat(struct profile *profile, enum table_id table, const void *row)
{
    return put_row(profile, table, row, true);
}

uint32_t profile_append(struct profile *profile, enum table_id table, const void *row)
{
    uint32_t id = 0;

    notice_skipped_faults(profile, table, row);
    int r = table_append(profile->tables[table], row, &id);
    return r < 0 ? fail(profile, r) : id;
}

/* Their places in the index are fetched together, which is most of the time that one would take. */
static void add_batch_of_faults(struct profile *profile, const struct fault_row *faults, size_t count)
{
    struct table *table = profile->tables[TABLE_FAULTS];
    uint32_t hashes[FAULTS_A_BATCH];

    for (size_t i = 0; i < count; i++)
        hashes[i] = table_prefetch(table, &faults[i]);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = 0;
        int r = table_intern_hashed(table, &faults[i], hashes[i], &id);

        notice_skipped_faults(profile, TABLE_FAULTS, &faults[i]);
        if (r < 0)
            fail(profile, r);
        else if (r > 0)
            *(struct fault_row *)table_row(table, id) = faults[i];
        else
            fault_add(table_row(table, id), &faults[i]);
    }
}

void profile_add_faults(struct profile *profile, const struct fault_row *faults, size_t count)
{
    for (size_t done = 0; done < count; done += FAULTS_A_BATCH)
        add_batch_of_faults(profile, faults + done, MIN(count - done, FAULTS_A_BATCH));
}

/* A cleared table keeps its rows' memory, and no row moves up, so each is read before it is overwritten. */
void profile_edit_faults(struct profile *profile, void (*edit)(void *context, struct fault_row *fault),
                         void *context)
{
    struct table *table = profile->tables[TABLE_FAULTS];
    uint32_t count = table_count(table);
    struct fault_row batch[FAULTS_A_BATCH];

    table_clear(table);
    for (uint32_t done = 0; done < count; done += FAULTS_A_BATCH) {
        size_t size = MIN(count - done, FAULTS_A_BATCH);

        memcpy(batch, table_row(table, done + 1), size * sizeof(*batch));
        for (size_t i = 0; i < size; i++)
            edit(context, &batch[i]);
        add_batch_of_faults(profile, batch, size);
    }
}

uint32_t profile_find(const struct profile *profile, enum table_id table, const void *key)
{
    return table_find(profile->tables[table], key);
}

void profile_truncate(struct profile *profile, enum table_id table, uint32_t count)
{
    while (profile_count(profile, table) > count)
        table_remove(profile->tables[table], profile_count(profile, table));
}

uint32_t profile_count(const struct profile *profile, enum table_id table)
{
    return table_count(profile->tables[table]);
}

void *profile_row(const struct profile *profile, enum table_id table, uint32_t id)
{
    return table_row(profile->tables[table], id);
}

uint32_t profile_stack_of(struct profile *profile, const uint32_t *frames, size_t count, bool complete)
{
    struct stack_row row = {.complete = complete && count <= PROFILE_MAX_STACK_DEPTH};

    for (size_t i = MIN(count, PROFILE_MAX_STACK_DEPTH); i > 0; i--) {
        row.frame = frames[i - 1];
        row.caller = profile_put_stack(profile, &row);
        if (!row.caller)
            return 0;
    }
    return row.caller;
}

void profile_name_place(struct profile *profile, uint32_t place, const struct code_name *name)
{
    struct place_row row = *profile_place(profile, place);

    if (!place)
        return;
    row.address = name->address;
    row.instruction = profile_string(profile, name->instruction);
    row.symbol = 0;
    for (unsigned i = MIN(name->level_count, CODE_NAME_MAX_LEVELS); i > 0; i--) {
        struct symbol_row symbol = {
            .function = profile_string(profile, name->levels[i - 1].function),
            .source = profile_string(profile, name->levels[i - 1].source),
            .inlined_into = row.symbol,
        };

        row.symbol = profile_put_symbol(profile, &symbol);
    }
    profile_put_place(profile, &row);
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct note_row note = {intern_formatted(profile, format, arguments)};
    va_end(arguments);
    if (note.text)
        profile_put_note(profile, &note);
}

void profile_add_hypercall(struct profile *profile, const struct hypercall_log_row *call, int64_t bucket_ns,
                           bool log)
{
    struct hypercall_row row = {
        .bucket_ns = bucket_ns,
        .nr = call->nr,
        .thread = call->thread,
        .vcpu_plus_one = call->vcpu_plus_one,
        .abi = call->abi,
        .span = {call->time_ns, call->time_ns},
        .count = 1,
    };

    profile_put_hypercall(profile, &row);
    if (log)
        profile_put_hypercall_log(profile, call);
}
