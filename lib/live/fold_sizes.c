/*
 * Works out what each owner's rows would take at its level. That is several times cheaper than a copy, so a
 * fold can try levels and then copy once. A row that owners share is charged to the first that refers to it.
 */
#include "fold_plan.h"

#include "model/schema.h"

#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define INDEX_BYTES 16  /* for a row, on average */
#define STRING_BYTES 56 /* besides its text */
#define SECTION_BYTES (sizeof(struct section_row) + INDEX_BYTES)
#define SECTIONS_WORTH_KEEPING 0.05 /* of the target */
#define STRINGS TABLE_COUNT
#define ROOT_MARK UINT8_MAX
#define BITS_FOR_A_KEY 32 /* so about 2% of the rows are taken for one seen before */

/* What the meter needs of a table's schema. Most columns hold no id. */
struct layout {
    size_t row_size;
    size_t link_count;
    const struct column *links[SCHEMA_MAX_COLUMNS];
};

struct meter {
    struct plan *plan;
    struct layout layouts[TABLE_COUNT];
    uint8_t mark;
    double bytes;
    uint64_t *seen; /* a bit for each hash of a folded row's key */
    uint64_t seen_bits;
    int error;
};

static void read_layouts(struct meter *meter)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        const struct table_schema *schema = schema_of(table);
        struct layout *layout = &meter->layouts[table];

        layout->row_size = schema->row_size;
        COLUMNS_FOREACH (schema, column)
            if (column->type != COLUMN_NUMBER)
                layout->links[layout->link_count++] = column;
    }
}

static bool add_marks(struct meter *meter, struct buffer *marks, size_t more)
{
    if (buffer_reserve(marks, more) < 0) {
        meter->error = -ENOMEM;
        return false;
    }
    memset(marks->data + marks->size, 0, more);
    marks->size += more;
    return true;
}

/* True the first time that a row is met, unless a root holds it. */
static inline bool is_new(struct meter *meter, unsigned table, uint32_t id)
{
    struct buffer *marks = &meter->plan->marks[table];

    if (id >= marks->size && !add_marks(meter, marks, (size_t)id + 1))
        return false;

    uint8_t *mark = (uint8_t *)marks->data + id;
    if (!id || *mark == meter->mark || *mark == ROOT_MARK)
        return false;
    *mark = meter->mark;
    return true;
}

static uint32_t charge_links(struct meter *meter, enum table_id table, const void *row);

/* Sections name the pages of a mapping that has addresses. Their marks go by object. */
static void charge_sections(struct meter *meter, const struct mapping_row *mapping)
{
    if (mapping->end && is_new(meter, TABLE_SECTIONS, mapping->object))
        meter->bytes += (double)(meter->plan->section_counts[mapping->object] * SECTION_BYTES);
}

/* Only links to earlier tables recurse, so the depth is at most the number of tables. */
static void charge(struct meter *meter, enum table_id table, uint32_t id) // NOLINT(misc-no-recursion)
{
    while (is_new(meter, table, id)) {
        meter->bytes += (double)(meter->layouts[table].row_size + INDEX_BYTES);
        meter->bytes += table == TABLE_PROCESSES ? sizeof(struct usage_row) + INDEX_BYTES : 0;
        if (table == TABLE_MAPPINGS)
            charge_sections(meter, profile_mapping(meter->plan->profile, id));
        id = charge_links(meter, table, profile_row(meter->plan->profile, table, id));
    }
}

/* Returns the row of its own table that the row refers to, which is left to the caller. */
static uint32_t charge_links(struct meter *meter, enum table_id table,
                             const void *row) // NOLINT(misc-no-recursion)
{
    const struct layout *layout = &meter->layouts[table];
    uint32_t own = 0;

    for (size_t i = 0; i < layout->link_count; i++) {
        const struct column *column = layout->links[i];
        uint32_t id = column_get(column, row);

        if (!id)
            continue;
        if (column->type == COLUMN_REFERENCE && column->target == table)
            own = id;
        else if (column->type == COLUMN_REFERENCE)
            charge(meter, column->target, id);
        else if (is_new(meter, STRINGS, id))
            meter->bytes += (double)(strlen(profile_text(meter->plan->profile, id)) + STRING_BYTES);
    }
    return own;
}

static void charge_root(void *meter, enum table_id table,
                        uint32_t *id) // NOLINT(readability-non-const-parameter)
{
    charge(meter, table, *id);
}

int fold_measure_roots(struct plan *plan, double *bytes)
{
    struct meter meter = {.plan = plan, .mark = ROOT_MARK};

    read_layouts(&meter);
    fold_visit_roots(plan, charge_root, &meter);
    *bytes = meter.bytes;
    return meter.error;
}

bool fold_is_root(const struct plan *plan, enum table_id table, uint32_t id)
{
    return id < plan->marks[table].size && (uint8_t)plan->marks[table].data[id] == ROOT_MARK;
}

static bool has_new_key(struct meter *meter, enum table_id table, const void *row, size_t key_size)
{
    uint64_t bit = (XXH3_64bits(row, key_size) + table) & (meter->seen_bits - 1);
    bool was_seen = meter->seen[bit / 64] >> bit % 64 & 1;

    meter->seen[bit / 64] |= UINT64_C(1) << bit % 64;
    return !was_seen;
}

static void measure_table(struct meter *meter, enum table_id table)
{
    struct plan *plan = meter->plan;
    const struct table_schema *schema = schema_of(table);
    size_t key_size = schema_key_size(schema);
    union {
        union any_row any;
        struct fault_row fault;
    } row;

    for (uint32_t id = 1; id <= plan->counts[table]; id++) {
        const void *whole = profile_row(plan->profile, table, id);
        struct owner *owner = fold_owner_of(plan, table, whole);

        if (!owner->is_measured || (owner->most_bytes && owner->bytes > owner->most_bytes))
            continue;
        memcpy(&row, whole, schema->row_size);
        if (!fold_row(plan, table, id, &row) || !has_new_key(meter, table, &row, key_size))
            continue;
        meter->bytes = (double)(schema->row_size + INDEX_BYTES);
        charge_links(meter, table, &row);
        bool is_nameless =
            owner->nameless_thread && table == TABLE_FAULTS && row.fault.thread == owner->nameless_thread;
        *(is_nameless ? &plan->nameless_bytes : &owner->bytes) += meter->bytes;
    }
}

int fold_measure(struct plan *plan)
{
    static const enum table_id tables[] = {
        TABLE_LOSSES,        TABLE_FAULTS,       TABLE_PAGES,      TABLE_SLOW_FAULTS, TABLE_HYPERCALLS,
        TABLE_HYPERCALL_LOG, TABLE_GUEST_FAULTS, TABLE_FILE_READS, TABLE_FILE_PAGES,  TABLE_GUEST_PAGES};
    struct meter meter = {.plan = plan, .mark = ++plan->pass, .seen_bits = 64};
    uint64_t rows = 0;

    ASSERT(meter.mark != ROOT_MARK);
    read_layouts(&meter);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        rows += plan->counts[tables[i]];
    while (meter.seen_bits < rows * BITS_FOR_A_KEY)
        meter.seen_bits *= 2;

    AUTO_FREE uint64_t *seen = meter.seen = calloc(meter.seen_bits / 64, sizeof(*seen));
    if (!seen)
        return -ENOMEM;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (plan->new_ids[table])
            memset(plan->new_ids[table], 0, (plan->counts[table] + 1) * sizeof(uint32_t));
    for (uint32_t id = 0; id < plan->owner_count; id++)
        if (plan->owners[id].is_measured)
            plan->owners[id].bytes = 0;
    plan->nameless_bytes = 0;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        measure_table(&meter, tables[i]);
    return meter.error;
}

/* The recorder reads a file's sections only once, so they all stay while they take little. */
bool *fold_find_unneeded_sections(const struct plan *plan)
{
    const struct buffer *marks = &plan->marks[TABLE_MAPPINGS];
    double bytes = (double)(plan->counts[TABLE_SECTIONS] * SECTION_BYTES);
    size_t count = (size_t)plan->counts[TABLE_OBJECTS] + 1;
    bool *unneeded = bytes > SECTIONS_WORTH_KEEPING * (double)plan->fold->target_bytes ? malloc(count) : NULL;

    if (!unneeded)
        return NULL;
    /* What the roots hold belongs to files that are still in use. */
    for (uint32_t id = 0; id < count; id++)
        unneeded[id] = !fold_is_root(plan, TABLE_OBJECTS, id);
    for (uint32_t id = 1; id <= plan->counts[TABLE_MAPPINGS] && id < marks->size; id++) {
        const struct mapping_row *mapping = profile_mapping(plan->profile, id);
        uint8_t mark = marks->data[id];
        bool stays = owner_of_process(plan, mapping->process)->level ? mark >= plan->pass : mark;

        if (stays && mapping->end)
            unneeded[mapping->object] = false;
    }
    return unneeded;
}
