#include "dwarf_open.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdio.h>

#define MAX_UNPACKED_BYTES (UINT64_C(2) << 30)
#define MAX_DEFLATE_RATIO 1032
/* libdw's own mark for "looked for, and missing". With NULL it would open files by itself, unverified. */
#define NO_SHARED_FILE ((Dwarf *)-1) /* NOLINT(performance-no-int-to-ptr) */

DEFINE_AUTO(struct libdeflate_decompressor *, libdeflate_free_decompressor)

Elf_Scn *dwarf_section(const struct elf_image *image, const char *name)
{
    char plain[32], compressed[32];

    (void)snprintf(plain, sizeof(plain), ".debug_%s", name);
    (void)snprintf(compressed, sizeof(compressed), ".zdebug_%s", name);
    return elf_image_section(image, plain, NULL) ?: elf_image_section(image, compressed, NULL);
}

static uint64_t unpacked_size(const struct elf_image *image, Elf_Scn *section, const char *name,
                              const GElf_Shdr *header)
{
    const uint8_t *content = elf_image_content(image, header);
    GElf_Chdr compression;
    uint64_t size = 0;

    if ((header->sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression))
        return compression.ch_size;
    if (starts_with(name, ".zdebug") && content && header->sh_size >= strlen("ZLIB") + sizeof(size))
        memcpy(&size, content + strlen("ZLIB"), sizeof(size));
    return be64toh(size);
}

/* Where variables live, and macros, are up to half of the bytes. libdw passes over a section without content.
 */
static void hide_if_unused(Elf_Scn *section, const char *name, GElf_Shdr *header)
{
    if (header->sh_flags & SHF_COMPRESSED &&
        (starts_with(name, ".debug_loc") || starts_with(name, ".debug_mac"))) {
        header->sh_type = SHT_NOBITS;
        gelf_update_shdr(section, header);
    }
}

/* libdeflate is twice as fast as the zlib in libelf. What it cannot unpack is left for libdw to judge. */
static void unpack(struct elf_image *image, Elf_Scn *section, GElf_Shdr *header)
{
    const uint8_t *content = elf_image_content(image, header);
    size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Chdr compression;

    if (!content || !(header->sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section, &compression) ||
        compression.ch_type != ELFCOMPRESS_ZLIB || compression.ch_size / MAX_DEFLATE_RATIO > header->sh_size)
        return;
    Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
    AUTO(libdeflate_free_decompressor)
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    AUTO_FREE void *bytes = malloc(compression.ch_size);

    if (!raw || !converted || !inflater || !bytes)
        return;
    header->sh_flags &= ~SHF_COMPRESSED;
    if (libdeflate_zlib_decompress(inflater, content + skipped, header->sh_size - skipped, bytes,
                                   compression.ch_size, NULL) != LIBDEFLATE_SUCCESS ||
        buffer_append(&image->unpacked, &bytes, sizeof(bytes)) < 0)
        return;
    *raw = *converted = (Elf_Data){TAKE(bytes), ELF_T_BYTE, EV_CURRENT, compression.ch_size, 0, 1};
    gelf_update_shdr(section, header);
}

/* libdw unpacks every compressed section at once. */
Dwarf *dwarf_open(struct elf_image *image)
{
    uint64_t room = MAX_UNPACKED_BYTES;
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    for (const char *name; (name = elf_image_next_section(image, &section, &header));) {
        if (__builtin_sub_overflow(room, unpacked_size(image, section, name, &header), &room))
            return NULL;
        hide_if_unused(section, name, &header);
    }
    section = NULL;
    for (const char *name; (name = elf_image_next_section(image, &section, &header));)
        if (starts_with(name, ".debug_"))
            unpack(image, section, &header);

    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);

    if (dwarf)
        dwarf_setalt(dwarf, NO_SHARED_FILE);
    return dwarf;
}
