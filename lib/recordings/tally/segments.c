/* Fills in an address space from the load segments of ELF files. */
#include "base/text.h"
#include "recordings/tally/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>

#define MAX_SEGMENTS 64
#define FIXED_PROGRAMS_END 0x10000000 /* the kernel loads nothing position-independent below this */
#define PAGE_MASK (~UINT64_C(4095))

struct segments {
    GElf_Phdr loads[MAX_SEGMENTS];
    size_t count;
    bool fixed; /* not position-independent */
};

DEFINE_AUTO(Elf *, elf_end)

static int read_segments(const char *path, struct segments *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (fd < 0)
        return -errno;
    elf_version(EV_CURRENT);
    AUTO(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!elf || !gelf_getehdr(elf, &header))
        return -ENOEXEC;
    out->fixed = header.e_type == ET_EXEC;
    for (int i = 0; out->count < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            out->loads[out->count++] = segment;
    return out->count ? 0 : -ENOEXEC;
}

int address_space_add_program(struct address_space *space, struct profile *profile, const char *path,
                              struct error *error)
{
    struct segments segments = {0};
    int r = read_segments(path, &segments);

    for (size_t i = 0; r >= 0 && segments.fixed && i < segments.count; i++) {
        const GElf_Phdr *load = &segments.loads[i];

        r = address_space_add(space, &(struct region){
                                         .start = load->p_vaddr,
                                         .end = load->p_vaddr + load->p_memsz,
                                         .offset = load->p_offset,
                                         .name = profile_string(profile, path),
                                         .is_file = true,
                                     });
    }
    if (r < 0)
        return error_set(error, r, "cannot read --binary %s: %s", path,
                         r == -ENOEXEC ? "it is not an ELF program" : strerror(-r));
    address_space_seal(space);
    return segments.fixed;
}

static void find_segments(const char *recorded, const char *binary, const char *sysroot, struct segments *out)
{
    char path[PATH_MAX];

    out->count = 0;
    if (binary && streq(path_basename(binary), path_basename(recorded)))
        read_segments(binary, out);
    else if (sysroot && snprintf(path, sizeof(path), "%s%s", sysroot, recorded) < (int)sizeof(path))
        read_segments(path, out);
}

/* Without segments this is the distance itself, which is right for GNU ld. Names then go by ELF address. */
static uint64_t offset_at(const struct segments *segments, uint64_t distance)
{
    uint64_t offset = distance;

    for (size_t i = 0; i < segments->count; i++) {
        const GElf_Phdr *load = &segments->loads[i];
        uint64_t address = (segments->loads[0].p_vaddr & PAGE_MASK) + distance;

        if ((load->p_vaddr & PAGE_MASK) <= address)
            offset = address - load->p_vaddr + load->p_offset;
    }
    return offset;
}

void address_space_derive_offsets(struct address_space *space, const struct profile *profile,
                                  const char *binary, const char *sysroot)
{
    const struct region *first = NULL;
    struct segments segments = {0};

    for (size_t i = 0; i < space->count; i++) {
        struct region *region = &space->regions[i];

        if (!region->is_file || !region->name)
            continue;
        if (!first || first->name != region->name) {
            first = region;
            find_segments(profile_text(profile, region->name), binary, sysroot, &segments);
        }
        region->offset = offset_at(&segments, region->start - first->start);
        if (!segments.count)
            region->elf_address = region->start - (first->start < FIXED_PROGRAMS_END ? 0 : first->start);
    }
}
