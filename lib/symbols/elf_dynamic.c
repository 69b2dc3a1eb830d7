#include "elf_dynamic.h"

#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_CANDIDATES 16
#define MAX_HASH_CHAIN 4096

uint64_t elf_dynamic_value(const struct elf_image *image, int64_t tag)
{
    GElf_Dyn entry;

    for (int i = 0; i < MAX_DYNAMIC_ENTRIES && gelf_getdyn(image->dynamic, i, &entry) && entry.d_tag; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

Elf_Data *elf_dynamic_table(const struct elf_image *image, uint64_t address, uint64_t size, Elf_Type type)
{
    size_t available;
    const uint8_t *bytes = elf_image_at(image, address, &available);

    if (!address || !bytes || size > available)
        return NULL;
    return elf_getdata_rawchunk(image->elf, bytes - image->bytes, size, type);
}

/* Reads 0 outside the file. */
static uint64_t number_at(const struct elf_image *image, uint64_t address, size_t size)
{
    uint64_t value = 0;
    size_t available;
    const uint8_t *bytes = elf_image_at(image, address, &available);

    if (available >= size)
        memcpy(&value, bytes, size);
    return value;
}

/* Only the hash tables tell. GNU's ends with the chain of its highest bucket, whose last word is odd. */
size_t elf_dynamic_symbol_count(const struct elf_image *image)
{
    uint64_t hash = elf_dynamic_value(image, DT_HASH), gnu = elf_dynamic_value(image, DT_GNU_HASH);

    if (hash || !gnu)
        return hash ? number_at(image, hash + 4, 4) : 0;
    uint64_t bucket_count = number_at(image, gnu, 4), first = number_at(image, gnu + 4, 4), last = 0;
    uint64_t buckets =
        gnu + 16 + number_at(image, gnu + 8, 4) * gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT);
    uint64_t chains = buckets + bucket_count * 4, most = image->size / 4;

    for (uint64_t i = 0; i < MIN(bucket_count, most); i++)
        last = MAX(last, number_at(image, buckets + i * 4, 4));
    if (last < first)
        return 0;
    while (last < most && !(number_at(image, chains + (last - first) * 4, 4) & 1))
        last++;
    return last + 1;
}

static bool defines(const struct elf_image *image, uint64_t index, const char *name, Elf64_Sym *out)
{
    size_t available;
    const uint8_t *bytes =
        elf_image_at(image, elf_dynamic_value(image, DT_SYMTAB) + index * sizeof(*out), &available);

    if (available < sizeof(*out))
        return false;
    memcpy(out, bytes, sizeof(*out));
    bytes = elf_image_at(image, elf_dynamic_value(image, DT_STRTAB) + out->st_name, &available);
    return out->st_shndx != SHN_UNDEF && available > strlen(name) &&
           memcmp(bytes, name, strlen(name) + 1) == 0;
}

static bool find_by_gnu_hash(const struct elf_image *image, uint64_t table, const char *name, Elf64_Sym *out)
{
    uint64_t bucket_count = number_at(image, table, 4), first = number_at(image, table + 4, 4);
    uint64_t buckets = table + 16 + number_at(image, table + 8, 4) * sizeof(Elf64_Addr);
    uint64_t hash = elf_gnu_hash(name);
    uint64_t index = bucket_count ? number_at(image, buckets + hash % bucket_count * 4, 4) : 0;

    for (int step = 0; index && step < MAX_HASH_CHAIN; step++) {
        uint64_t link = number_at(image, buckets + (bucket_count + index - first) * 4, 4);

        if ((link | 1) == (hash | 1) && defines(image, index, name, out))
            return true;
        index = link & 1 ? 0 : index + 1;
    }
    return false;
}

static bool find_by_old_hash(const struct elf_image *image, uint64_t table, const char *name, Elf64_Sym *out)
{
    uint64_t bucket_count = number_at(image, table, 4), buckets = table + 8;
    uint64_t index = bucket_count ? number_at(image, buckets + elf_hash(name) % bucket_count * 4, 4) : 0;

    for (int step = 0; index && step < MAX_HASH_CHAIN; step++) {
        if (defines(image, index, name, out))
            return true;
        index = number_at(image, buckets + (bucket_count + index) * 4, 4);
    }
    return false;
}

bool elf_dynamic_find(const struct elf_image *image, const char *name, Elf64_Sym *out)
{
    uint64_t gnu = elf_dynamic_value(image, DT_GNU_HASH), old = elf_dynamic_value(image, DT_HASH);

    if (image->header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    return gnu ? find_by_gnu_hash(image, gnu, name, out) : old && find_by_old_hash(image, old, name, out);
}

/* GNU ld also writes a relocation's value into the file. lld and mold leave zeros there. */
static bool relative_relocation(const struct elf_image *image, uint64_t table, uint64_t index,
                                Elf64_Rela *out)
{
    size_t available;
    const uint8_t *bytes = elf_image_at(image, table + index * sizeof(*out), &available);

    if (available < sizeof(*out))
        return false;
    memcpy(out, bytes, sizeof(*out));
    return out->r_info == R_X86_64_RELATIVE || out->r_info == R_AARCH64_RELATIVE;
}

static uint64_t relocation_count(const struct elf_image *image)
{
    return MIN(elf_dynamic_value(image, DT_RELASZ), image->size) / sizeof(Elf64_Rela);
}

/* Linkers put the relative relocations first, and sort them unless told not to. */
static uint64_t likely_relocation(const struct elf_image *image, uint64_t table, uint64_t count,
                                  uint64_t address)
{
    uint64_t low = 0, high = count;
    Elf64_Rela entry;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;

        if (relative_relocation(image, table, middle, &entry) && entry.r_offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t elf_pointer_at(const struct elf_image *image, uint64_t address)
{
    uint64_t table = elf_dynamic_value(image, DT_RELA), count = relocation_count(image);
    uint64_t stored = number_at(image, address, sizeof(stored));
    Elf64_Rela entry;

    if (stored)
        return stored;
    for (uint64_t i = 0, first = likely_relocation(image, table, count, address); i < count; i++)
        if (relative_relocation(image, table, (first + i) % count, &entry) && entry.r_offset == address)
            return (uint64_t)entry.r_addend;
    return 0;
}

uint64_t elf_find_pointer_pair(const struct elf_image *image, uint64_t first, uint64_t second)
{
    uint64_t table = elf_dynamic_value(image, DT_RELA), count = relocation_count(image);
    const uint64_t pair[2] = {first, second};
    unsigned candidates = 0;
    Elf64_Rela entry;

    for (unsigned i = 0; i < image->segment_count; i++) {
        size_t size;
        const uint8_t *bytes = elf_image_at(image, image->segments[i].p_vaddr, &size);
        const uint8_t *found =
            bytes && image->segments[i].p_flags & PF_W ? memmem(bytes, size, pair, sizeof(pair)) : NULL;

        if (found)
            return image->segments[i].p_vaddr + (uint64_t)(found - bytes);
    }
    for (uint64_t i = 0; i < count && candidates < MAX_CANDIDATES; i++) {
        if (!relative_relocation(image, table, i, &entry) || (uint64_t)entry.r_addend != first)
            continue;
        if (elf_pointer_at(image, entry.r_offset + sizeof(first)) == second)
            return entry.r_offset;
        candidates++;
    }
    return 0;
}
