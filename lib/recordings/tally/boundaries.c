/* Cuts the address range wherever a mapping of any recorded process starts or ends. */
#include "recordings/tally/tally_private.h"

void tally_add_space(struct tally *tally, struct address_space *space)
{
    const struct recording_options *options = tally->setup->options;

    address_space_seal(space);
    address_space_derive_offsets(space, tally->profile, options->binary, options->sysroot);
    if (buffer_append(&tally->spaces, space, sizeof(*space)) < 0) {
        tally->error = tally->spaces.error;
        address_space_release(space);
    }
    *space = (struct address_space){0};
}

static void append_boundaries(struct buffer *boundaries, const struct address_space *space)
{
    for (size_t i = 0; i < space->count; i++) {
        buffer_append(boundaries, &space->regions[i].start, sizeof(uint64_t));
        buffer_append(boundaries, &space->regions[i].end, sizeof(uint64_t));
    }
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void find_boundaries(struct tally *tally)
{
    struct buffer *boundaries = &tally->boundaries;

    append_boundaries(boundaries, &tally->setup->maps);
    for (size_t i = 0; i < tally_space_count(tally); i++)
        append_boundaries(boundaries, tally_space(tally, i));
    if (boundaries->error)
        tally->error = boundaries->error;
    if (boundaries->size)
        qsort(boundaries->data, boundaries->size / sizeof(uint64_t), sizeof(uint64_t), compare_addresses);
    tally->has_boundaries = true;
}

uint32_t tally_segment_of(struct tally *tally, uint64_t address)
{
    if (!tally->has_boundaries)
        find_boundaries(tally);

    const uint64_t *boundaries = (const uint64_t *)tally->boundaries.data;
    size_t low = 0, high = tally->boundaries.size / sizeof(uint64_t);
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (boundaries[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low + 1;
}

uint64_t tally_segment_address(const struct tally *tally, uint32_t segment)
{
    return segment > 1 ? ((const uint64_t *)tally->boundaries.data)[segment - 2] : 0;
}
