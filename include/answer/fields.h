/*
 * A field is a named, typed value that a row of an answer can hold. field_list.h describes each one, and code
 * names it by its enum, so a misspelt field does not compile.
 */
#pragma once

#include "base/macros.h"

/* A type says how a value is stored, and how people read it. */
enum value_type {
    VALUE_UNKNOWN,
    /* Stored as text. A table shortens each in its own way. */
    VALUE_TEXT,
    VALUE_FUNCTION,
    VALUE_PATH,
    /* Stored as an integer. */
    VALUE_INTEGER, /* shown as it is, as an ID should be */
    VALUE_COUNT,
    VALUE_CHANGE,   /* of a count; shown with its sign */
    VALUE_DURATION, /* nanoseconds */
    VALUE_BYTES,
    VALUE_OFFSET, /* hexadecimal in a table */
    /* Stored as a real. */
    VALUE_PERCENT,
    VALUE_RATE,
    VALUE_TIME, /* seconds: Unix time, or a recording's own clock */
    /* Stored as a list of rows. */
    VALUE_STACK, /* frames, innermost first */
    VALUE_LIST,
    VALUE_RECORD,  /* exactly one row */
    VALUE_ADDRESS, /* 64 bits; hexadecimal text in every format */
    VALUE_FLAG,
    VALUE_ESTIMATES, /* stores nothing: it is written as the names of the row's estimated fields */
};

static inline bool type_is_text(enum value_type type)
{
    return type >= VALUE_TEXT && type <= VALUE_PATH;
}

static inline bool type_is_integer(enum value_type type)
{
    return type >= VALUE_INTEGER && type <= VALUE_OFFSET;
}

static inline bool type_is_real(enum value_type type)
{
    return type >= VALUE_PERCENT && type <= VALUE_TIME;
}

static inline bool type_is_number(enum value_type type)
{
    return type_is_integer(type) || type_is_real(type);
}

static inline bool type_is_list(enum value_type type)
{
    return type >= VALUE_STACK && type <= VALUE_RECORD;
}

enum field_id {
    FIELD_NONE,
#define FIELD(id, ...) FIELD_##id,
#define KEY(id, ...) FIELD_##id,
#include "answer/field_list.h"
    /* From here on: columns that an input names, such as a trace event's. See answer_add_foreign_column(). */
    FIELD_FIRST_FOREIGN,
};

/* The fields that faults can be grouped by. */
enum query_key {
#define FIELD(...)
#define KEY(id, ...) KEY_##id,
#include "answer/field_list.h"
    KEY_COUNT,
};

/* Lists of fields end with FIELD_NONE, and lists of keys with KEY_COUNT. */
#define FIELDS(...) ((const enum field_id[]){__VA_ARGS__, FIELD_NONE})
#define KEYS(...) ((const enum query_key[]){__VA_ARGS__, KEY_COUNT})
#define FIELDS_FOREACH(list, field) for (const enum field_id *field = (list); (field) && *(field); (field)++)

struct field_descriptor {
    const char *name; /* in JSON, in CSV and after --by */
    enum value_type type;
    const char *title;   /* in a table; NULL for the name in capitals, without "_ns" */
    const char *label;   /* in top's details; NULL for the name */
    unsigned drop_order; /* a narrow table drops the highest first, and never one with 0 */
    bool is_measure;
    bool is_hidden; /* from tables */

    /* The rest is for keys. */
    const char *(*words)(unsigned); /* the text for each number that the getter returns */
    bool is_sampled;                /* under a budget, only a sample of the faults has it */
    bool is_wide;                   /* the getter uses more than 32 bits */
    bool differs_by_folder;         /* between two builds, so diff compares only the file's name */
};

/* A foreign field gets a descriptor with no type and an empty name. */
const struct field_descriptor *field_describe(enum field_id field);
/* The field of that name, or FIELD_NONE. Where a list and a number share a name, `is_list` chooses. */
enum field_id field_find(const char *name, bool is_list);
enum field_id key_field(enum query_key key);

static inline const char *field_name(enum field_id field)
{
    return field_describe(field)->name;
}

static inline const struct field_descriptor *key_describe(enum query_key key)
{
    return field_describe(key_field(key));
}
