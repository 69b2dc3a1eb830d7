/*
 * A range index finds the address ranges that hold an address. Ranges may overlap. Adding returns 0 or a
 * negative errno.
 */
#pragma once

#include "base/buffer.h"

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end up to here, once sorted */
    uint64_t value;
};

/* Zeroed is empty. Ranges added since the last sort are searched one by one. */
struct range_index {
    struct buffer ranges;
    size_t sorted;
};

struct range_search {
    const struct range_index *index;
    uint64_t first;
    uint64_t last;
    size_t next;
};

int range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value);
void range_index_sort(struct range_index *index);
void range_index_release(struct range_index *index);

static inline size_t range_index_count(const struct range_index *index)
{
    return index->ranges.size / sizeof(struct range);
}

static inline struct range *range_index_at(const struct range_index *index, size_t position)
{
    return (struct range *)index->ranges.data + position;
}

struct range_search range_index_search(const struct range_index *index, uint64_t address);
/* For the ranges that hold any address from `first` to `last`. */
struct range_search range_index_search_span(const struct range_index *index, uint64_t first, uint64_t last);
/* The next range found, or NULL. Sorted ranges come by falling start, then falling value. */
const struct range *range_search_next(struct range_search *search);
const struct range *range_index_find(const struct range_index *index, uint64_t address);
