/* Opens an ELF file with libelf and answers questions about its layout. */
#include "elf_image.h"

#include "base/clock.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#define MAX_STREAMED_BYTES ((size_t)2 << 30)
#define STREAM_CHUNK ((size_t)128 << 10)

void format_hex(const uint8_t *bytes, size_t size, char *out)
{
    out[0] = '\0';
    for (size_t i = 0; i < size; i++)
        (void)snprintf(out + 2 * i, 3, "%02x", bytes[i]);
}

static void read_segments(struct elf_image *image)
{
    size_t count = 0;

    if (elf_getphdrnum(image->elf, &count) != 0)
        return;
    for (size_t i = 0; i < MIN(count, PN_XNUM) && image->segment_count < ELF_MAX_SEGMENTS; i++) {
        GElf_Phdr segment;

        if (!gelf_getphdr(image->elf, (int)i, &segment))
            continue;
        if (segment.p_type == PT_LOAD)
            image->segments[image->segment_count++] = segment;
        if (segment.p_type == PT_DYNAMIC && !image->dynamic)
            image->dynamic =
                elf_getdata_rawchunk(image->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
        image->has_interpreter |= segment.p_type == PT_INTERP;
    }
}

static void read_build_id(struct elf_image *image)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);
    static const uint8_t placeholder[ELF_MAX_BUILD_ID];

    if (size < 2 || size > ELF_MAX_BUILD_ID || memcmp(id, placeholder, (size_t)size) == 0)
        return;
    format_hex(id, (size_t)size, image->build_id);
    if ((uintptr_t)id - (uintptr_t)image->bytes < image->size)
        image->build_id_offset = (uintptr_t)id - (uintptr_t)image->bytes;
}

static int read_layout(struct elf_image *image)
{
    if (!image->elf || elf_kind(image->elf) != ELF_K_ELF || !gelf_getehdr(image->elf, &image->header))
        return -ENOEXEC;
    image->bytes = (const uint8_t *)elf_rawfile(image->elf, &image->size);
    if (!image->bytes)
        return -ENOMEM;
    if (elf_getshdrstrndx(image->elf, &image->section_names) != 0)
        image->section_names = SHN_UNDEF;
    read_segments(image);
    read_build_id(image);
    return 0;
}

int elf_image_open(int fd, struct elf_image **out)
{
    AUTO_CLOSE int owned = fd;
    AUTO(elf_image_free) struct elf_image *image = calloc(1, sizeof(*image));
    char magic[SELFMAG];

    if (!image)
        return -ENOMEM;
    image->fd = take_fd(&owned);
    if (fstat(fd, &image->status) < 0)
        return -errno;
    if (!S_ISREG(image->status.st_mode) || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
        memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -ENOEXEC;
    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    elf_cntl(image->elf, ELF_C_FDDONE); /* If it could not map the file, it must not read all of it. */
    int result = read_layout(image);

    if (result == 0)
        *out = TAKE(image);
    return result;
}

int elf_image_from_memory(void *memory, size_t size, struct elf_image **out)
{
    AUTO_FREE void *owned = memory;
    AUTO(elf_image_free) struct elf_image *image = calloc(1, sizeof(*image));

    if (!image)
        return -ENOMEM;
    image->fd = -1;
    image->memory = TAKE(owned);
    elf_version(EV_CURRENT);
    image->elf = elf_memory(memory, size);
    int result = read_layout(image);

    if (result == 0)
        *out = TAKE(image);
    return result;
}

void elf_image_free(struct elf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    if (image->fd >= 0)
        close(image->fd);
    for (size_t i = 0; i < image->unpacked.size / sizeof(void *); i++)
        free(((void **)image->unpacked.data)[i]);
    buffer_release(&image->unpacked);
    free(image->memory);
    free(image);
}

void elf_image_unmap_pages(const struct elf_image *image)
{
    if (image && image->fd >= 0)
        madvise((void *)image->bytes, image->size, MADV_DONTNEED);
}

static bool still_has_build_id(const struct elf_image *image)
{
    uint8_t id[ELF_MAX_BUILD_ID];
    char hex[sizeof(image->build_id)];
    size_t size = strlen(image->build_id) / 2;

    if (!image->build_id_offset || pread(image->fd, id, size, (off_t)image->build_id_offset) != (ssize_t)size)
        return false;
    format_hex(id, size, hex);
    return streq(hex, image->build_id);
}

bool elf_image_is_intact(struct elf_image *image)
{
    struct stat now;

    if (!image || image->fd < 0)
        return true;
    if (image->overwritten || fstat(image->fd, &now) < 0)
        return false;
    if (now.st_size != image->status.st_size)
        image->overwritten = true;
    else if (timespec_ns(now.st_mtim) != timespec_ns(image->status.st_mtim))
        image->overwritten = !still_has_build_id(image);
    image->status = now;
    return !image->overwritten;
}

int elf_image_stream(const struct elf_image *image, void (*consume)(void *, const void *, size_t),
                     void *context)
{
    if (image->fd < 0) {
        consume(context, image->bytes, image->size);
        return 0;
    }
    if (image->size > MAX_STREAMED_BYTES)
        return -EFBIG;
    AUTO_FREE void *chunk = malloc(STREAM_CHUNK);

    if (!chunk)
        return -ENOMEM;
    for (size_t done = 0; done < image->size;) {
        ssize_t size = pread(image->fd, chunk, MIN(STREAM_CHUNK, image->size - done), (off_t)done);

        if (size <= 0)
            return -EIO;
        consume(context, chunk, (size_t)size);
        done += (size_t)size;
    }
    return 0;
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    bool found = false;

    for (unsigned i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if (offset < segment->p_offset || offset - segment->p_offset >= segment->p_filesz)
            continue;
        *address = offset - segment->p_offset + segment->p_vaddr;
        found = true;
        if (segment->p_flags & PF_X)
            break;
    }
    return found;
}

bool elf_image_is_code(const struct elf_image *image, uint64_t address)
{
    for (unsigned i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if ((segment->p_flags & PF_X) && address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

const uint8_t *elf_image_at(const struct elf_image *image, uint64_t address, size_t *size)
{
    for (unsigned i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        uint64_t into = address - segment->p_vaddr;

        if (into >= segment->p_filesz || segment->p_offset >= image->size ||
            into >= image->size - segment->p_offset)
            continue;
        *size = MIN(segment->p_filesz, image->size - segment->p_offset) - into;
        return image->bytes + segment->p_offset + into;
    }
    *size = 0;
    return NULL;
}

const char *elf_image_next_section(const struct elf_image *image, Elf_Scn **section, GElf_Shdr *header)
{
    *section = elf_nextscn(image->elf, *section);
    if (!*section || !gelf_getshdr(*section, header))
        return NULL;
    const char *name = elf_strptr(image->elf, image->section_names, header->sh_name);

    return name ? name : "";
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    GElf_Shdr unwanted;

    if (!header)
        header = &unwanted;
    for (const char *found; image && (found = elf_image_next_section(image, &section, header));)
        if (header->sh_type != SHT_NOBITS && header->sh_size > 0 && streq(found, name))
            return section;
    return NULL;
}

const uint8_t *elf_image_content(const struct elf_image *image, const GElf_Shdr *header)
{
    if (header->sh_type == SHT_NOBITS || header->sh_offset > image->size ||
        header->sh_size > image->size - header->sh_offset)
        return NULL;
    return image->bytes + header->sh_offset;
}
