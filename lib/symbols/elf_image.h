/* One ELF file's bytes, segments and sections, with every access checked against its size. */
#pragma once

#include "base/buffer.h"
#include "base/macros.h"

#include <gelf.h>
#include <sys/stat.h>

#define ELF_MAX_SEGMENTS 64
#define ELF_MAX_BUILD_ID 64

struct elf_image {
    Elf *elf;
    GElf_Ehdr header;
    const uint8_t *bytes;
    size_t size;
    GElf_Phdr segments[ELF_MAX_SEGMENTS]; /* the loaded ones */
    unsigned segment_count;
    Elf_Data *dynamic; /* the dynamic segment, or NULL */
    bool has_interpreter;
    char build_id[2 * ELF_MAX_BUILD_ID + 1]; /* hex; empty if it has none */

    int fd; /* -1 for an image in memory */
    struct stat status;
    void *memory;
    struct buffer unpacked; /* of pointers to sections' bytes, which we free and libelf does not */
    size_t section_names;
    size_t build_id_offset;
    bool overwritten;
};

/* Each takes its `fd` or allocated `memory`, also on failure. */
int elf_image_open(int fd, struct elf_image **out);
int elf_image_from_memory(void *memory, size_t size, struct elf_image **out);
void elf_image_free(struct elf_image *image);
DEFINE_AUTO(struct elf_image *, elf_image_free)

/* Leaves the file's pages to the page cache, until they are read again. `image` may be NULL. */
void elf_image_unmap_pages(const struct elf_image *image);

/* False once the file was truncated or overwritten in place: it must not be read any more. NULL is intact. */
bool elf_image_is_intact(struct elf_image *image);
/* Passes the whole file to `consume`, without keeping it resident. -EFBIG if that would take too long. */
int elf_image_stream(const struct elf_image *image, void (*consume)(void *, const void *, size_t),
                     void *context);

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);
bool elf_image_is_code(const struct elf_image *image, uint64_t address);
/* The bytes from `address` to the end of its segment, or NULL. */
const uint8_t *elf_image_at(const struct elf_image *image, uint64_t address, size_t *size);

static inline bool elf_image_has_sections(const struct elf_image *image)
{
    return elf_nextscn(image->elf, NULL) != NULL;
}

/* Steps through the sections, from `*section` NULL. Returns the next one's name, or NULL after the last. */
const char *elf_image_next_section(const struct elf_image *image, Elf_Scn **section, GElf_Shdr *header);
/* The section of this name, if it has content in the file. `image` and `header` may be NULL. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* A section's bytes as stored, or NULL. */
const uint8_t *elf_image_content(const struct elf_image *image, const GElf_Shdr *header);

/* Writes 2 * size + 1 bytes. */
void format_hex(const uint8_t *bytes, size_t size, char *out);
