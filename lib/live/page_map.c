#include "live/page_map.h"

#include "base/table.h"
#include "records.h"

#define CHUNK_CELLS 32
#define CHUNK_BYTES (sizeof(struct chunk) + 16) /* with its share of the index */
#define GUESSED 0x8000
#define OWNER_OF(cell) ((uint16_t)((cell)&PAGE_MAP_MAX_OWNER))
#define LAST_LEVEL 30
#define RANDOM_TRIES 4
#define CELLS_A_TRY (4 * CHUNK_CELLS) /* beyond those that it wants */
#define SEARCH_A_CELL 512             /* how far the last resort looks for each, */
#define LONGEST_SEARCH 16384          /* and for all */

struct chunk {
    uint64_t number;
    uint16_t cells[CHUNK_CELLS];
};

/* Neighbouring cells mostly have one owner, so the counter hears of them together. */
struct change {
    uint16_t owner;
    int64_t cells;
};

static void report_change(const struct page_map *map, struct change *change)
{
    if (change->owner && change->cells)
        map->counter.add(map->counter.context, change->owner, change->cells * (INT64_C(1) << map->level));
    change->cells = 0;
}

static void note_change(const struct page_map *map, struct change *change, uint16_t cell, int64_t cells)
{
    if (cell && OWNER_OF(cell) != change->owner) {
        report_change(map, change);
        change->owner = OWNER_OF(cell);
    }
    change->cells += cell ? cells : 0;
}

static uint64_t mix(uint64_t bits)
{
    bits *= GOLDEN_RATIO;
    return (bits ^ bits >> 29) * GOLDEN_RATIO;
}

uint64_t page_map_random(struct page_map *map, uint64_t limit)
{
    return (uint64_t)((unsigned __int128)mix(++map->random) * limit >> 64);
}

/* The one of a cell's two halves that it follows, as a cell of the level below. */
static uint64_t followed_half(uint64_t cell, unsigned level)
{
    return 2 * cell + (mix(cell * 64 + level) >> 63);
}

/* The first cell that follows a page from `page` on. */
static uint64_t cell_from(const struct page_map *map, uint64_t page)
{
    uint64_t cell = page >> map->level, followed = cell;

    for (unsigned level = map->level; level > 0; level--)
        followed = followed_half(followed, level);
    return cell + (followed < page);
}

static struct range cells_of(const struct page_map *map, struct range pages)
{
    return (struct range){cell_from(map, pages.start), cell_from(map, MAX(pages.start, pages.end))};
}

static struct chunk *find_chunk(const struct page_map *map, uint64_t cell)
{
    return map->chunks ? table_lookup(map->chunks, &(uint64_t){cell / CHUNK_CELLS}) : NULL;
}

static struct chunk *make_chunk(struct page_map *map, uint64_t cell)
{
    if (!map->chunks && table_new(sizeof(struct chunk), sizeof(uint64_t), UINT32_MAX, &map->chunks) < 0)
        return NULL;

    struct chunk *chunk = table_upsert(map->chunks, &(uint64_t){cell / CHUNK_CELLS});
    map->most_chunks = MAX(map->most_chunks, table_count(map->chunks));
    return chunk;
}

static void put_cell(struct page_map *map, uint64_t cell, uint16_t value)
{
    struct chunk *chunk = value ? make_chunk(map, cell) : NULL;

    if (chunk)
        chunk->cells[cell % CHUNK_CELLS] = value;
}

static uint64_t end_of_chunk(uint64_t cell, uint64_t limit)
{
    return MIN((cell / CHUNK_CELLS + 1) * CHUNK_CELLS, limit);
}

struct search {
    uint16_t value;
    bool replaces; /* it takes other owners' cells too */
    uint64_t wanted;
    uint64_t cell; /* the next to look at */
};

/* Looks at up to `distance` cells, and goes round at the end of `cells`. */
static void take_cells(struct page_map *map, struct search *search, struct range cells, uint64_t distance)
{
    struct change lost = {0}, gained = {OWNER_OF(search->value), 0};

    for (distance = MIN(distance, cells.end - cells.start); search->wanted && distance;) {
        search->cell = search->cell >= cells.start && search->cell < cells.end ? search->cell : cells.start;

        struct chunk *chunk = make_chunk(map, search->cell);
        uint64_t end = end_of_chunk(search->cell, MIN(cells.end, search->cell + distance));
        if (!chunk)
            break;
        for (; search->wanted && search->cell < end; search->cell++, distance--) {
            uint16_t *cell = &chunk->cells[search->cell % CHUNK_CELLS];

            if (*cell && (!search->replaces || OWNER_OF(*cell) == gained.owner))
                continue;
            note_change(map, &lost, *cell, -1);
            *cell = search->value;
            gained.cells++;
            search->wanted--;
        }
    }
    report_change(map, &lost);
    report_change(map, &gained);
}

/* Neighbouring cells are taken together, from a random start: that is as fair, and far cheaper. */
static void scatter(struct page_map *map, struct search search, struct range likely, struct range possible)
{
    for (int i = 0; i < RANDOM_TRIES && search.wanted && likely.start < likely.end; i++) {
        uint64_t distance = search.wanted + CELLS_A_TRY;

        search.cell = likely.start + page_map_random(map, likely.end - likely.start);
        take_cells(map, &search, likely, distance);
        if (distance >= likely.end - likely.start)
            break;
    }
    if (!search.wanted || possible.start >= possible.end)
        return;
    /* Earlier guesses took their places, so those are free somewhere: mostly nearby. */
    uint64_t reach = search.wanted + CELLS_A_TRY;
    search.cell = likely.end;
    take_cells(
        map, &search,
        range_overlap(possible, (struct range){likely.start - MIN(likely.start, reach), likely.end + reach}),
        2 * reach);
    search.cell = map->next_free;
    take_cells(map, &search, possible, MIN(search.wanted * SEARCH_A_CELL, LONGEST_SEARCH));
    map->next_free = search.cell;
}

static void move_guesses(struct page_map *map, const uint16_t *guesses, size_t count, struct range taken,
                         struct range mapping)
{
    for (size_t i = 0, same = 0; i < count; i += same) {
        for (same = 1; i + same < count && guesses[i + same] == guesses[i];)
            same++;
        scatter(map, (struct search){.value = guesses[i], .wanted = same},
                (struct range){taken.end, taken.end}, cells_of(map, mapping));
    }
}

static void set_cells(struct page_map *map, const struct page_claim *claim, bool keeps_guesses)
{
    struct range cells = cells_of(map, claim->pages);
    struct change lost = {0}, gained = {claim->owner, 0};

    for (uint64_t at = cells.start; at < cells.end;) {
        struct chunk *chunk = make_chunk(map, at);
        uint16_t guesses[CHUNK_CELLS];
        size_t guess_count = 0;

        if (!chunk)
            break;
        for (uint64_t end = end_of_chunk(at, cells.end); at < end; at++, gained.cells++) {
            uint16_t *cell = &chunk->cells[at % CHUNK_CELLS];

            if (*cell & GUESSED && keeps_guesses)
                guesses[guess_count++] = *cell;
            note_change(map, &lost, *cell, -1);
            *cell = claim->owner | (claim->is_guess ? GUESSED : 0);
        }
        move_guesses(map, guesses, guess_count, cells, claim->mapping);
    }
    report_change(map, &lost);
    report_change(map, &gained);
}

void page_map_add(struct page_map *map, const struct page_claim *claim)
{
    set_cells(map, claim, true);
}

void page_map_replace(struct page_map *map, const struct page_claim *claim)
{
    set_cells(map, claim, false);
}

uint64_t page_map_fill(struct page_map *map, const struct page_claim *claim)
{
    struct range cells = cells_of(map, claim->pages);
    struct search search = {.value = claim->owner, .wanted = UINT64_MAX};

    take_cells(map, &search, cells, UINT64_MAX);
    return (UINT64_MAX - search.wanted) << map->level;
}

static void claim_some(struct page_map *map, const struct page_claim *claim, uint64_t count, bool replaces)
{
    struct range cells = cells_of(map, claim->pages);
    uint64_t pages = claim->pages.end - claim->pages.start;

    if (cells.start >= cells.end)
        return;
    /* Rounded at random, so that nothing is lost on average. */
    struct search search = {claim->owner | GUESSED, replaces,
                            (count * (cells.end - cells.start) + page_map_random(map, pages)) / pages, 0};
    scatter(map, search, cells, replaces ? cells : cells_of(map, claim->mapping));
}

void page_map_add_some(struct page_map *map, const struct page_claim *claim, uint64_t count)
{
    claim_some(map, claim, count, false);
}

void page_map_replace_some(struct page_map *map, const struct page_claim *claim, uint64_t count)
{
    claim_some(map, claim, count, true);
}

bool page_map_is_empty(const struct page_map *map, struct range pages)
{
    struct range cells = cells_of(map, pages);

    for (uint64_t at = cells.start; at < cells.end; at = end_of_chunk(at, cells.end)) {
        const struct chunk *chunk = find_chunk(map, at);

        for (uint64_t cell = at; chunk && cell < end_of_chunk(at, cells.end); cell++)
            if (chunk->cells[cell % CHUNK_CELLS])
                return false;
    }
    return true;
}

/* What is done with the cells that a removal takes out. */
struct removal {
    struct range cells;
    struct change lost;
    struct page_map *moved; /* gets them, `shift` cells further on; or NULL */
    uint64_t shift;
};

static void remove_from_chunk(struct page_map *map, uint32_t id, struct removal *removal)
{
    struct chunk *chunk = table_row(map->chunks, id);
    uint64_t first = chunk->number * CHUNK_CELLS;
    struct range cells = range_overlap(removal->cells, (struct range){first, first + CHUNK_CELLS});

    if (!id || cells.start >= cells.end)
        return;
    for (uint64_t at = cells.start; at < cells.end; at++) {
        if (removal->moved)
            put_cell(removal->moved, at + removal->shift, chunk->cells[at - first]);
        note_change(map, &removal->lost, chunk->cells[at - first], -1);
        chunk->cells[at - first] = 0;
    }
    if (memcmp(chunk->cells, (uint16_t[CHUNK_CELLS]){0}, sizeof(chunk->cells)) == 0)
        table_remove(map->chunks, id);
}

/* A range can be terabytes of reserved addresses, and then it is quicker to go through what there is. */
static void remove_cells(struct page_map *map, struct removal removal)
{
    struct range cells = removal.cells;

    if (!map->chunks)
        return;
    if ((cells.end - cells.start) / CHUNK_CELLS > table_count(map->chunks)) {
        for (uint32_t id = table_count(map->chunks); id > 0; id--)
            remove_from_chunk(map, id, &removal);
    } else {
        for (uint64_t at = cells.start; at < cells.end; at = end_of_chunk(at, cells.end))
            remove_from_chunk(map, table_find(map->chunks, &(uint64_t){at / CHUNK_CELLS}), &removal);
    }
    report_change(map, &removal.lost);
}

void page_map_clear(struct page_map *map, struct range pages)
{
    remove_cells(map, (struct removal){.cells = cells_of(map, pages)});
}

#define CELLS_FOREACH(map, chunk, i) \
    for (uint32_t chunk##_id = 1; (map)->chunks && chunk##_id <= table_count((map)->chunks); chunk##_id++) \
        for (const struct chunk *(chunk) = table_row((map)->chunks, chunk##_id); (chunk); (chunk) = NULL) \
            for (uint64_t i = 0; (i) < CHUNK_CELLS; (i)++)

void page_map_move(struct page_map *map, struct range from, uint64_t to)
{
    struct range source = cells_of(map, from);
    struct range target = cells_of(map, (struct range){to, to + (from.end - from.start)});
    struct page_map moved = {0};
    struct change gained = {0};

    remove_cells(map, (struct removal){source, {0}, &moved, target.start - source.start});
    CELLS_FOREACH (&moved, chunk, i) {
        uint64_t cell = chunk->number * CHUNK_CELLS + i;
        struct chunk *place = chunk->cells[i] && cell < target.end ? make_chunk(map, cell) : NULL;

        if (place) {
            place->cells[i] = chunk->cells[i];
            note_change(map, &gained, chunk->cells[i], 1);
        }
    }
    report_change(map, &gained);
    page_map_release(&moved);
}

size_t page_map_bytes(const struct page_map *map)
{
    return map->most_chunks * CHUNK_BYTES;
}

size_t page_map_bytes_for(const struct page_map *map, uint64_t pages)
{
    return (pages >> map->level) / CHUNK_CELLS * CHUNK_BYTES;
}

void page_map_copy(struct page_map *to, const struct page_map *from, const uint16_t *new_owners)
{
    to->level = from->level;
    to->random = from->random;
    for (uint32_t id = 1; from->chunks && id <= table_count(from->chunks); id++) {
        const struct chunk *chunk = table_row(from->chunks, id);
        struct chunk *copy = make_chunk(to, chunk->number * CHUNK_CELLS);

        for (size_t i = 0; copy && i < CHUNK_CELLS; i++)
            copy->cells[i] = new_owners && chunk->cells[i]
                                 ? new_owners[OWNER_OF(chunk->cells[i])] | (chunk->cells[i] & GUESSED)
                                 : chunk->cells[i];
    }
}

/* A cell that stays stands for twice as many pages. */
static void copy_coarser(struct page_map *to, const struct page_map *from)
{
    struct change change = {0};

    to->level = from->level + 1;
    CELLS_FOREACH (from, chunk, i) {
        uint64_t cell = chunk->number * CHUNK_CELLS + i;
        bool stays = followed_half(cell / 2, to->level) == cell;

        if (stays)
            put_cell(to, cell / 2, chunk->cells[i]);
        note_change(from, &change, chunk->cells[i], stays ? 1 : -1);
    }
    report_change(from, &change);
}

void page_map_shrink(struct page_map *map)
{
    struct page_map smaller = {.counter = map->counter, .random = map->random};

    if (map->level == LAST_LEVEL || (map->chunks && table_count(map->chunks) < map->most_chunks / 2))
        page_map_copy(&smaller, map, NULL);
    else
        copy_coarser(&smaller, map);
    page_map_release(map);
    *map = smaller;
}

void page_map_release(struct page_map *map)
{
    table_free(TAKE(map->chunks));
    map->most_chunks = 0;
}
