/* Copies part of a profile: marks what is needed from the last table back, then copies from the first. */
#include "model/profile.h"
#include "model/schema.h"

#include <errno.h>

#define NEEDED UINT32_MAX

struct copy {
    struct profile *to;
    const struct profile *from;
    const struct id_selector *selector;
    bool only_roots;
    bool are_repeats;
    uint32_t *new_ids[TABLE_COUNT]; /* 0, NEEDED, or the id in `to` */
    text_id *new_texts;
};

/* The columns of one table that hold ids. */
struct links {
    size_t count;
    struct column columns[SCHEMA_MAX_COLUMNS];
};

static void add_links(struct links *links, enum table_id table, enum column_type type)
{
    COLUMNS_FOREACH (schema_of(table), column)
        if (column->type == type)
            links->columns[links->count++] = *column;
}

/* Fills `row` with the row as it is to be copied, and says whether it was selected. */
static bool take_row(const struct copy *copy, enum table_id table, uint32_t id, union any_row *row)
{
    const struct table_schema *schema = schema_of(table);

    memcpy(row, profile_row(copy->from, table, id), schema->row_size);
    return !copy->selector ||
           (schema->role == ROLE_SELECTED && copy->selector->keep(copy->selector->context, table, id, row));
}

static void mark_table(struct copy *copy, enum table_id table)
{
    bool is_asked = !copy->only_roots && (!copy->selector || schema_of(table)->role == ROLE_SELECTED);
    uint32_t *marks = copy->new_ids[table];
    struct links links = {0};
    union any_row row;

    add_links(&links, table, COLUMN_REFERENCE);
    for (uint32_t id = profile_count(copy->from, table); id > 0; id--) {
        if ((!is_asked && !marks[id]) || (!take_row(copy, table, id, &row) && !marks[id]))
            continue;
        marks[id] = NEEDED;
        for (const struct column *column = links.columns; column < links.columns + links.count; column++)
            copy->new_ids[column->target][column_get(column, &row)] = NEEDED;
    }
    marks[0] = 0;
}

static void translate(struct copy *copy, const struct column *column, union any_row *row)
{
    uint64_t old = column_get(column, row);

    if (column->type == COLUMN_REFERENCE) {
        uint32_t id = copy->new_ids[column->target][old];

        column_set(column, row, id == NEEDED ? 0 : id);
    } else if (old) {
        if (!copy->new_texts[old])
            copy->new_texts[old] = profile_string(copy->to, profile_text(copy->from, old));
        column_set(column, row, copy->new_texts[old]);
    }
}

/* True if no row can merge with another in `to`, so that none needs to be looked up. */
static bool rows_are_distinct(const struct copy *copy, enum table_id table)
{
    if (profile_count(copy->to, table))
        return false;
    /* No selector edits these or what they refer to, so rows that differ here differ there. */
    if (table == TABLE_FRAMES || table == TABLE_STACKS)
        return true;
    return copy->only_roots && (table == TABLE_FAULTS || table == TABLE_PAGES || table == TABLE_MAPPINGS);
}

static void copy_table(struct copy *copy, enum table_id table)
{
    bool attached = schema_of(table)->role == ROLE_ATTACHED;
    bool are_new = rows_are_distinct(copy, table);
    uint32_t count = profile_count(copy->from, table), *new_ids = copy->new_ids[table];
    struct links links = {0};
    union any_row row;

    add_links(&links, table, COLUMN_REFERENCE);
    add_links(&links, table, COLUMN_TEXT);
    for (uint32_t id = 1; id <= count; id++) {
        const struct column *owner = &links.columns[0];

        if (!attached && !new_ids[id])
            continue;
        take_row(copy, table, id, &row);
        if (!new_ids[id] && !copy->new_ids[owner->target][column_get(owner, &row)])
            continue;
        if (table == TABLE_SECTIONS && copy->selector && copy->selector->without_sections &&
            copy->selector->without_sections[column_get(owner, &row)])
            continue;
        for (size_t i = 0; i < links.count; i++)
            translate(copy, &links.columns[i], &row);
        if (are_new)
            new_ids[id] = profile_append(copy->to, table, &row);
        else
            new_ids[id] = (copy->are_repeats ? profile_put_repeat : profile_put)(copy->to, table, &row);
    }
}

static void mark_root(void *state, enum table_id table, uint32_t *id)
{
    if (*id)
        ((struct copy *)state)->new_ids[table][*id] = NEEDED;
}

static void rewrite_root(void *state, enum table_id table, uint32_t *id)
{
    *id = ((struct copy *)state)->new_ids[table][*id];
}

static int run_copy(struct copy copy, const struct row_roots *roots)
{
    const struct profile *from = copy.from;
    size_t total = (size_t)profile_string_count(from) + 1;

    for (int table = 0; table < TABLE_COUNT; table++)
        total += profile_count(from, table) + 1;
    AUTO_FREE uint32_t *ids = calloc(total, sizeof(*ids));
    if (!ids)
        return -ENOMEM;

    copy.new_texts = ids;
    for (int table = 0; table < TABLE_COUNT; table++) {
        copy.new_ids[table] = copy.new_texts;
        copy.new_texts += profile_count(from, table) + 1;
    }
    if (roots)
        roots->visit(roots->context, mark_root, &copy);
    for (int table = TABLE_COUNT - 1; table >= 0; table--)
        mark_table(&copy, table);
    for (int table = 0; table < TABLE_COUNT; table++)
        copy_table(&copy, table);
    if (roots && !profile_error(copy.to))
        roots->visit(roots->context, rewrite_root, &copy);
    return profile_error(copy.to);
}

int profile_copy_by_id(struct profile *to, const struct profile *from, const struct id_selector *selector,
                       const struct row_roots *roots)
{
    return run_copy((struct copy){.to = to, .from = from, .selector = selector}, roots);
}

int profile_copy_roots(struct profile *to, const struct profile *from, const struct id_selector *editor,
                       const struct row_roots *roots)
{
    return run_copy((struct copy){.to = to, .from = from, .selector = editor, .only_roots = true}, roots);
}

int profile_copy_repeats(struct profile *to, const struct profile *from, const struct row_roots *roots)
{
    return run_copy((struct copy){.to = to, .from = from, .are_repeats = true}, roots);
}

static bool keep_whatever_id(void *context, enum table_id table, UNUSED uint32_t id, void *row)
{
    const struct row_selector *selector = context;

    return selector->keep(selector->context, table, row);
}

int profile_copy_with_roots(struct profile *to, const struct profile *from,
                            const struct row_selector *selector, const struct row_roots *roots)
{
    struct id_selector by_id = {keep_whatever_id, (void *)selector, NULL};

    return profile_copy_by_id(to, from, selector ? &by_id : NULL, roots);
}

int profile_copy(struct profile *to, const struct profile *from, const struct row_selector *selector)
{
    return profile_copy_with_roots(to, from, selector, NULL);
}
