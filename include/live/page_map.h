/*
 * Who owns each page of one address space. Ranges count pages, not bytes.
 *
 * At level 0 the map has a cell for each page. At level N a cell covers 2^N pages and follows one of them,
 * chosen by a hash. So a coarse map is a fair sample, whatever the stride at which pages come and go.
 */
#pragma once

#include "live/ranges.h"

#define PAGE_MAP_MAX_OWNER 0x7fff /* 0 is nobody */

struct table;

/* Hears of every change in the number of pages that an owner has. */
struct page_counter {
    void (*add)(void *context, uint16_t owner, int64_t pages);
    void *context;
};

/* Set `counter`, and zero the rest. A page for which there is no memory stays without an owner. */
struct page_map {
    struct page_counter counter;
    struct table *chunks;
    uint32_t most_chunks; /* that the table has had room for */
    uint8_t level;
    uint64_t random;
    uint64_t next_free; /* where the last search for an empty cell ended */
};

struct page_claim {
    struct range pages;
    struct range mapping; /* holds `pages` */
    uint16_t owner;
    bool is_guess; /* of the place, not of the number: a later claim moves such pages elsewhere */
};

/* Pages that were not in memory. */
void page_map_add(struct page_map *map, const struct page_claim *claim);
/* Pages that take the place of others. */
void page_map_replace(struct page_map *map, const struct page_claim *claim);
/* Takes only the pages that have no owner. Returns their number. */
uint64_t page_map_fill(struct page_map *map, const struct page_claim *claim);
/* As page_map_add() and page_map_replace(), for `count` pages that lie somewhere among the claim's. */
void page_map_add_some(struct page_map *map, const struct page_claim *claim, uint64_t count);
void page_map_replace_some(struct page_map *map, const struct page_claim *claim, uint64_t count);

bool page_map_is_empty(const struct page_map *map, struct range pages);
void page_map_clear(struct page_map *map, struct range pages);
/* The destination must be empty. */
void page_map_move(struct page_map *map, struct range from, uint64_t to);
/* A number below `limit`, from the map's own sequence. */
uint64_t page_map_random(struct page_map *map, uint64_t limit);

size_t page_map_bytes(const struct page_map *map);
/* What it would grow by for this many more pages in a row. */
size_t page_map_bytes_for(const struct page_map *map, uint64_t pages);
/* Gives back unused room or, if there is little, goes up a level. */
void page_map_shrink(struct page_map *map);
/* Fills an empty map, without telling its counter. Each owner becomes `new_owners[owner]`. */
void page_map_copy(struct page_map *to, const struct page_map *from, const uint16_t *new_owners);
void page_map_release(struct page_map *map);
