/* What the views need to know about mappings and pages. */
#pragma once

#include "query/filter.h"
#include "query/profile_fields.h"

/* The highest capture level among the profile's sources; 0 if all are recordings. */
static inline unsigned best_capture(const struct profile *profile)
{
    unsigned level = 0;

    PROFILE_FOREACH (profile, TABLE_SOURCES, id)
        level = MAX(level, profile_source(profile, id)->capture);
    return level;
}

/* True if faults came from a recording that has nothing for this table. */
static inline bool never_recorded(const struct profile *profile, enum table_id table)
{
    return !best_capture(profile) && profile_count(profile, TABLE_FAULTS) && !profile_count(profile, table);
}

static inline void row_set_file_offset(struct row *row, const struct mapping_row *mapping, uint64_t address)
{
    row_set_count_if(row, FIELD_OFFSET, mapping->object, address - mapping->file_origin);
}

static inline bool filter_page(struct filter *filter, const struct page_row *page)
{
    return filter_mapping(filter, page->mapping) && filter_event(filter, page->thread, page->span);
}

/* Sets "start" and "end". */
static inline void row_set_range(struct row *row, const struct mapping_row *mapping)
{
    row_set_address_if(row, FIELD_START, mapping->end, mapping->start);
    row_set_address_if(row, FIELD_END, mapping->end, mapping->end);
}

/* Sets "mapping", "start", "end", "perms" and "mapped_by". */
void row_set_mapping(struct row *row, struct profile *profile, uint32_t id);
