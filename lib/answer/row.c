#include "answer/row.h"

#include "base/clock.h"

#include <errno.h>
#include <math.h>

#define FIRST_CAPACITY 6 /* enough for a stack's frame, the commonest row */

struct slot {
    enum field_id field;
    struct value value;
};

struct row {
    struct slot *slots;
    uint32_t count, capacity;
    enum field_id highest; /* no slot has a later field */
    uint32_t references;
    int error;
};

struct row *row_new(void)
{
    struct row *row = malloc(sizeof(*row));

    if (row)
        *row = (struct row){.references = 1};
    return row;
}

struct row *row_ref(struct row *row)
{
    if (row)
        row->references++;
    return row;
}

static void value_release(struct value value)
{
    if (type_is_text(value.type)) {
        free((char *)value.text);
    } else if (type_is_list(value.type)) {
        row_list_release((struct row_list *)value.list);
        free((struct row_list *)value.list);
    }
}

void row_unref(struct row *row)
{
    if (!row || --row->references)
        return;
    for (size_t i = 0; i < row->count; i++)
        value_release(row->slots[i].value);
    free(row->slots);
    free(row);
}

int row_error(const struct row *row)
{
    return row ? row->error : -ENOMEM;
}

static void row_fail(struct row *row, int error)
{
    if (row && !row->error)
        row->error = error;
}

static struct slot *find_slot(const struct row *row, enum field_id field)
{
    if (!row || field > row->highest)
        return NULL;

    /* A row may have thousands of foreign fields. They are set in order, so each is where its number says. */
    size_t guess = (size_t)field - FIELD_FIRST_FOREIGN;
    if (guess < row->count && row->slots[guess].field == field)
        return &row->slots[guess];
    for (size_t i = 0; i < row->count; i++)
        if (row->slots[i].field == field)
            return &row->slots[i];
    return NULL;
}

static struct slot *add_slot(struct row *row, enum field_id field)
{
    if (row->count == row->capacity) {
        uint32_t capacity = row->capacity ? 4 * row->capacity : FIRST_CAPACITY;
        struct slot *slots = reallocarray(row->slots, capacity, sizeof(*slots));

        if (!slots)
            return NULL;
        row->slots = slots;
        row->capacity = capacity;
    }
    row->highest = MAX(row->highest, field);
    row->slots[row->count] = (struct slot){.field = field};
    return &row->slots[row->count++];
}

/* Takes over the value's text or list. */
static void store(struct row *row, enum field_id field, struct value value)
{
    struct slot *slot = row ? find_slot(row, field) ?: add_slot(row, field) : NULL;

    ASSERT(field != FIELD_NONE);
    if (!slot) {
        row_fail(row, -ENOMEM);
        value_release(value);
        return;
    }
    value.is_estimate = (value.is_estimate || slot->value.is_estimate) && type_is_number(value.type);
    value_release(slot->value);
    slot->value = value;
}

static void store_list(struct row *row, enum field_id field, enum value_type type, struct row_list *list)
{
    struct row_list *own = list->error ? NULL : malloc(sizeof(*own));

    if (!own) {
        row_fail(row, list->error ?: -ENOMEM);
        row_list_release(list);
        return;
    }
    *own = *list;
    *list = (struct row_list){0};
    store(row, field, (struct value){type, .list = own});
}

void row_set(struct row *row, enum field_id field, struct value value)
{
    if (type_is_list(value.type)) {
        struct row_list copy = {0};

        for (size_t i = 0; i < value.list->count; i++)
            row_list_add(&copy, row_ref(value.list->items[i]));
        store_list(row, field, value.type, &copy);
        return;
    }
    if (type_is_text(value.type)) {
        value.text = strdup(value.text);
        if (!value.text) {
            row_fail(row, -ENOMEM);
            return;
        }
    }
    store(row, field, value);
}

void row_add_missing(struct row *row, const struct row *from)
{
    for (size_t i = 0; from && i < from->count; i++)
        if (!row_has(row, from->slots[i].field))
            row_set(row, from->slots[i].field, from->slots[i].value);
}

static enum value_type type_of(enum field_id field)
{
    return field_describe(field)->type;
}

void row_set_unknown(struct row *row, enum field_id field)
{
    store(row, field, (struct value){0});
}

void row_set_text(struct row *row, enum field_id field, const char *text)
{
    ASSERT(type_is_text(type_of(field)));
    row_set(row, field, (struct value){text ? type_of(field) : VALUE_UNKNOWN, .text = text});
}

void row_set_integer(struct row *row, enum field_id field, int64_t integer)
{
    ASSERT(type_is_integer(type_of(field)));
    store(row, field, (struct value){type_of(field), .integer = integer});
}

void row_set_count(struct row *row, enum field_id field, uint64_t count)
{
    row_set_integer(row, field, (int64_t)MIN(count, INT64_MAX));
}

void row_set_count_if(struct row *row, enum field_id field, bool known, uint64_t count)
{
    if (known)
        row_set_count(row, field, count);
    else
        row_set_unknown(row, field);
}

void row_set_nonzero(struct row *row, enum field_id field, uint64_t number)
{
    row_set_count_if(row, field, number != 0, number);
}

void row_set_address(struct row *row, enum field_id field, uint64_t address)
{
    row_set_address_if(row, field, true, address);
}

void row_set_address_if(struct row *row, enum field_id field, bool known, uint64_t address)
{
    ASSERT(type_of(field) == VALUE_ADDRESS);
    store(row, field, known ? (struct value){VALUE_ADDRESS, .address = address} : (struct value){0});
}

void row_set_real(struct row *row, enum field_id field, double real)
{
    ASSERT(type_is_real(type_of(field)));
    store(row, field, isfinite(real) ? (struct value){type_of(field), .real = real} : (struct value){0});
}

void row_set_percent(struct row *row, enum field_id field, uint64_t part, uint64_t whole)
{
    row_set_real(row, field, whole ? round((double)part * 10000 / (double)whole) / 100 : 0);
}

void row_set_time(struct row *row, enum field_id field, int64_t ns)
{
    row_set_time_if(row, field, true, ns);
}

void row_set_time_if(struct row *row, enum field_id field, bool known, int64_t ns)
{
    row_set_real(row, field, known ? (double)((long double)ns / SECOND) : NAN);
}

void row_set_flag(struct row *row, enum field_id field, bool flag)
{
    ASSERT(type_of(field) == VALUE_FLAG);
    store(row, field, (struct value){VALUE_FLAG, .flag = flag});
}

void row_set_list(struct row *row, enum field_id field, struct row_list *list)
{
    ASSERT(type_is_list(type_of(field)));
    store_list(row, field, type_of(field), list);
}

void row_list_estimates(struct row *row)
{
    store(row, FIELD_ESTIMATED, (struct value){.type = VALUE_ESTIMATES});
}

void row_mark_estimate(struct row *row, enum field_id field, bool is_estimate)
{
    struct slot *slot = is_estimate ? find_slot(row, field) : NULL;

    if (slot && type_is_number(slot->value.type))
        slot->value.is_estimate = true;
}

struct value row_get(const struct row *row, enum field_id field)
{
    const struct slot *slot = find_slot(row, field);

    return slot ? slot->value : (struct value){0};
}

const char *row_text(const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    ASSERT(type_is_text(type_of(field)));
    return type_is_text(value.type) ? value.text : NULL;
}

int64_t row_integer(const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    ASSERT(type_is_integer(type_of(field)));
    return type_is_integer(value.type) ? value.integer : 0;
}

double row_number(const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    return type_is_real(value.type)       ? value.real
           : type_is_real(type_of(field)) ? 0
                                          : (double)row_integer(row, field);
}

bool row_flag(const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    ASSERT(type_of(field) == VALUE_FLAG);
    return value.type == VALUE_FLAG && value.flag;
}

const struct row_list *row_items(const struct row *row, enum field_id field)
{
    static const struct row_list empty;
    struct value value = row_get(row, field);

    ASSERT(type_is_list(type_of(field)));
    return type_is_list(value.type) ? value.list : &empty;
}

bool row_has(const struct row *row, enum field_id field)
{
    return find_slot(row, field);
}

bool row_knows(const struct row *row, enum field_id field)
{
    return row_get(row, field).type != VALUE_UNKNOWN;
}

bool row_is_estimate(const struct row *row, enum field_id field)
{
    return row_get(row, field).is_estimate;
}

bool row_has_estimates(const struct row *row)
{
    for (size_t i = 0; row && i < row->count; i++)
        if (row->slots[i].value.is_estimate)
            return true;
    return false;
}

enum field_id row_field_at(const struct row *row, size_t index)
{
    return row && index < row->count ? row->slots[index].field : FIELD_NONE;
}

int row_list_add(struct row_list *list, struct row *row)
{
    list->error = list->error ?: row_error(row);
    /* The array doubles whenever its count reaches a power of two. */
    if (!list->error && powerof2(list->count)) {
        struct row **items = reallocarray(list->items, MAX(2 * list->count, 1), sizeof(struct row *));

        list->error = items ? 0 : -ENOMEM;
        list->items = items ?: list->items;
    }
    if (list->error)
        row_unref(row);
    else
        list->items[list->count++] = row;
    return list->error;
}

struct row *row_list_at(const struct row_list *list, size_t index)
{
    return index < list->count ? list->items[index] : NULL;
}

void row_list_release(struct row_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        row_unref(list->items[i]);
    free(list->items);
    *list = (struct row_list){0};
}
