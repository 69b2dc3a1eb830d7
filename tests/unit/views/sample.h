/* Small profiles for the views' tests. */
#pragma once

#include "as_json.h"
#include "model/profile.h"
#include "query/query.h"

#define BEGAN_NS (INT64_C(1800000000) * 1000000000)

struct sample {
    struct profile *profile;
    struct query *query;
    uint32_t process, thread;
    uint64_t load_address;
};

struct sample sample_new(enum capture_level capture, uint64_t load_address);
void sample_release(struct sample *sample);
#define AUTO_SAMPLE __attribute__((cleanup(sample_release)))

uint32_t sample_object(struct sample *sample, const char *path);
/* `functions` are outermost first, with blanks between them. */
uint32_t sample_stack(struct sample *sample, const char *object, const char *functions, bool complete);
/* `count` writes of 1,000 ns each; the caller puts the row. */
struct fault_row sample_fault(const struct sample *sample, uint32_t stack, uint64_t count);
void sample_add(struct sample *sample, const char *functions, uint64_t count);

/* Asserts these fields (with commas between them) of all rows, as compact JSON with ' for ". */
void assert_rows(json_t *rows, const char *fields, const char *expected);
