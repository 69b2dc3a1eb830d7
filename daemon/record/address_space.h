/*
 * A process's address space as it was at the time of the record being read, and the pages that it gave back.
 * It holds the mappings that took a fault or whose call was sampled, and all of an older process's. It is
 * made of pieces. Unlike the kernel, we never join neighbours, since their origins differ.
 */
#pragma once

#include "live/ranges.h"
#include "records.h"

struct file;

/* A mapping, or what is left of one. */
struct piece {
    struct range range;
    struct range touched; /* bounds the pages that may be in memory */
    uint64_t file_origin;
    struct file *file;
    uint32_t inode_hash; /* of `file`, and unlike that the same while the file is written to */
    uint32_t origin;     /* the stack that made it */
    uint32_t row;        /* 0 until it has a fault */
    uint32_t faults;     /* that it took, counting a page that came without one; UINT32_MAX for any number */
    uint16_t flags;      /* MAPPING_* */
    uint8_t order_plus_one; /* of the block that its latest sampled first touch took; 0 before any */
};

/* The file behind its pages. An anonymous copy of a file's code has `file` only for its names. */
static inline struct file *piece_backing(const struct piece *piece)
{
    return piece->flags & (MAPPING_FILE | MAPPING_VDSO) ? piece->file : NULL;
}

#define NOTHING_TOUCHED ((struct range){UINT64_MAX, 0})

/* Pages that were in memory and were given back. */
struct released {
    struct range range;
    const struct file *file; /* only compared */
    int64_t time_ns;
    uint32_t row;
    uint32_t faults_left; /* that it can still explain: not every page in the range need have been there */
    uint8_t call;         /* enum release_call */
};

/* What all address spaces share. Zeroed is empty. */
struct space_totals {
    size_t bytes;
    uint64_t last_code_version;
    bool has_changed;
};

struct address_space {
    struct space_totals *totals;
    struct ranges pieces;
    struct ranges released;
    uint64_t code_version; /* unique to this process and its present code mappings */
    uint64_t version;      /* rises whenever pieces may move */
    uint64_t heap_end;
};

void space_init(struct address_space *space, struct space_totals *totals);
void space_release(struct address_space *space);
/* For a forked child. */
void space_inherit(struct address_space *child, const struct address_space *parent);

/* NULL if there is none. Pieces move whenever the space changes. */
static inline struct piece *space_piece_at(const struct address_space *space, uint64_t address)
{
    return ranges_find(&space->pieces, address);
}

/* A piece that was found before, and is likely to be wanted again. Zeroed is none. */
struct piece_hint {
    struct piece *piece;
    uint64_t version;
};

/* The hinted piece if it still holds `address`, or NULL. */
static inline struct piece *space_hinted_piece(const struct address_space *space, struct piece_hint hint,
                                               uint64_t address)
{
    return hint.piece && hint.version == space->version && address >= hint.piece->range.start &&
                   address < hint.piece->range.end
               ? hint.piece
               : NULL;
}

/* Empties `range`, then puts `piece` in if there is one. Returns the copy, or NULL at the cap. */
struct piece *space_replace(struct address_space *space, struct range range, const struct piece *piece);
/* Takes a mapping that is only described again: what is known of its parts stays. */
void space_update(struct address_space *space, const struct piece *mapping);
/* The same for just the piece of `mapping` that holds `address`, which it returns. NULL at the cap. */
struct piece *space_update_at(struct address_space *space, const struct piece *mapping, uint64_t address);
/* Ends what was cached under its `code_version`. */
void space_code_has_changed(struct address_space *space);
void space_forget_code(struct address_space *space);
void space_move_heap_end(struct address_space *space, struct range heap, uint32_t origin);

static inline void piece_touch(struct piece *piece, struct range pages, uint64_t faults)
{
    piece->touched =
        (struct range){MIN(piece->touched.start, pages.start), MAX(piece->touched.end, pages.end)};
    piece->faults = MIN(piece->faults + faults, UINT32_MAX);
}

/* At the cap, the older releases make room. */
void space_add_released(struct address_space *space, const struct released *released);
