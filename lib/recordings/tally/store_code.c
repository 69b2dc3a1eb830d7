/* Turns recorded addresses into the profile's frames: an object, an offset in it, and any recorded name. */
#include "recordings/tally/tally_private.h"
#include "symbols/symbol_list.h"

#include <xxhash.h>

static uint32_t put_object(struct profile *profile, text_id path, enum object_kind kind)
{
    return profile_put_object(profile, &(struct object_row){.path = path, .kind = kind});
}

uint32_t tally_store_object(struct tally *tally, const struct region *region)
{
    return region->is_file ? put_object(tally->profile, region->name, OBJECT_FILE) : 0;
}

static void place_in_kernel(struct tally *tally, struct site site, struct place_row *place)
{
    struct profile *profile = tally->profile;
    const struct symbol_list *symbols = tally->setup->kernel_symbols;
    const char *name =
        symbols && site.address ? symbol_list_find(symbols, site.address - place->is_return, NULL) : NULL;

    place->object = put_object(profile, profile_string(profile, "[kernel]"), OBJECT_KERNEL);
    place->offset = site.address;
    if (name)
        place->symbol = tally_symbol(tally, slice_of(name), 0);
    /* Text gives a name in place of the address. Its hash, below any kernel address, keeps names apart. */
    name = profile_text(profile, profile_symbol(profile, site.symbol)->function);
    if (!site.address && name)
        place->offset = XXH3_64bits(name, strlen(name)) >> 2;
}

static const struct region *find_code(const struct tally *tally, uint32_t task, uint64_t address)
{
    const struct owner_row *owner = tally_owner_of(tally, task);
    const struct region *region = owner->space ? address_space_find(owner->space, address) : NULL;

    return region || !owner->runs_program ? region : address_space_find(&tally->setup->program, address);
}

static void place_by_address(struct tally *tally, uint32_t task, struct site site, struct place_row *place)
{
    struct profile *profile = tally->profile;
    const struct region *region = find_code(tally, task, site.address - place->is_return);
    text_id holder = region && !site.object ? region->name : site.object;

    if (region && region->is_file) {
        place->object = tally_store_object(tally, region);
        place->offset = site.address - region->start + region->offset;
        place->address = region->elf_address ? site.address - region->start + region->elf_address : 0;
    } else if (holder) {
        place->object = put_object(profile, holder, OBJECT_GENERATED);
        place->offset = site.address;
    } else if (site.symbol) {
        place->offset = site.address;
    }
}

/* 0 if nothing tells where the object was loaded. */
static uint64_t address_of_offset(const struct tally *tally, uint32_t task, struct site site)
{
    const struct address_space *space = tally_owner_of(tally, task)->space;
    struct load_address key = {tally_task_row(tally, task)->tid, site.object, 0};
    const struct load_address *load = table_lookup(tally->load_addresses, &key);

    if (load)
        return load->address + site.address;
    for (size_t i = 0; space && i < space->count; i++) {
        const struct region *region = &space->regions[i];

        if (region->name == site.object && (region->perms & PERM_EXEC) &&
            site.address - region->offset < region->end - region->start)
            return region->start + site.address - region->offset;
    }
    return 0;
}

uint32_t tally_store_frame(struct tally *tally, uint32_t task, struct site site)
{
    struct place_row place = {.is_return = !!(site.flags & SITE_RETURN), .symbol = site.symbol};
    struct frame_row frame = {.ip = site.address};

    if (!site.address && !site.symbol)
        return 0;
    if (site.flags & SITE_KERNEL) {
        place_in_kernel(tally, site, &place);
    } else if (site.flags & SITE_OFFSET) {
        place.object = put_object(tally->profile, site.object, OBJECT_FILE);
        place.offset = site.address;
        frame.ip = address_of_offset(tally, task, site);
    } else {
        place_by_address(tally, task, site, &place);
    }
    if (place.object || place.symbol)
        frame.place = profile_put_place(tally->profile, &place);
    return profile_put_frame(tally->profile, &frame);
}

static const struct chain_row *link_of(const struct tally *tally, uint64_t chain)
{
    return table_row(tally->chains, (uint32_t)chain);
}

/* The part of the chain that is the program's own. */
static uint32_t skip_sampler(const struct tally *tally, uint32_t chain)
{
    const struct chain_row *first = link_of(tally, chain), *second = link_of(tally, first->caller);
    uint64_t prefix[2] = {first->site.address, second->site.address};

    return second->caller && table_find(tally->samplers, prefix) ? (uint32_t)second->caller : chain;
}

void tally_store_code(struct tally *tally, const struct count_row *row, struct fault_row *fault)
{
    uint32_t frames[PROFILE_MAX_STACK_DEPTH], own = skip_sampler(tally, row->chain);
    uint32_t chain = tally->setup->options->keep_sampler_frames ? row->chain : own;
    size_t count = 0;

    /* A row's own ip wins; without one, the site is the chain's first, which may be the sampler's. */
    if (own == row->chain || row->site.address != link_of(tally, row->chain)->site.address)
        fault->frame = tally_store_frame(tally, row->task, row->site);
    for (; chain && count < ARRAY_SIZE(frames); chain = (uint32_t)link_of(tally, chain)->caller) {
        struct site site = link_of(tally, chain)->site;
        bool faulted = chain == own && own != row->chain;

        if (faulted)
            site.flags &= ~(uint64_t)SITE_RETURN;
        frames[count] = tally_store_frame(tally, row->task, site);
        if (faulted && !fault->frame)
            fault->frame = frames[count];
        count += frames[count] != 0;
    }
    fault->stack = profile_stack_of(tally->profile, frames, count, false);
}
