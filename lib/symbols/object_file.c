/* Opens an object, identifies it, and loads its parts on demand. */
#include "debug_files.h"
#include "dwarf_open.h"
#include "elf_dynamic.h"
#include "object_parts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <xxhash.h>

enum part {
    PART_HASH = 1,
    PART_SEPARATE = 2,
    PART_SYMBOLS = 4,
    PART_DEBUG_INFO = 8,
    PART_GO = 16,
    PART_EH_FRAME = 32,
};

static bool is_first_use(struct object_file *file, enum part part)
{
    bool first = !(file->loaded & part);

    file->loaded |= part;
    return first;
}

static int wrap_image(struct elf_image *image, const char *path, struct debug_opener opener,
                      struct object_file **out)
{
    AUTO(elf_image_free) struct elf_image *owned = image;
    AUTO(object_file_free) struct object_file *file = calloc(1, sizeof(*file));

    if (!file)
        return -ENOMEM;
    file->image = TAKE(owned);
    file->code.image = image;
    file->opener = opener;
    file->path = strdup(path ? path : "");
    if (!file->path)
        return -ENOMEM;
    *out = TAKE(file);
    return 0;
}

int object_file_open(int fd, const char *path, struct debug_opener opener, struct object_file **out)
{
    struct elf_image *image = NULL;
    int result = elf_image_open(fd, &image);

    return result < 0 ? result : wrap_image(image, path, opener, out);
}

int object_file_open_vdso(struct object_file **out)
{
    const Elf64_Ehdr *header =
        (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    struct elf_image *image = NULL;

    if (!header)
        return -ENOENT;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *copy = malloc(size);

    if (!copy)
        return -ENOMEM;
    int result = elf_image_from_memory(memcpy(copy, header, size), size, &image);

    return result < 0 ? result : wrap_image(image, "[vdso]", (struct debug_opener){0}, out);
}

void object_file_free(struct object_file *file)
{
    if (!file)
        return;
    if (file->eh_frame)
        dwarf_cfi_end(file->eh_frame);
    debug_info_free(file->debug_info);
    elf_symbols_release(&file->symbols);
    machine_code_release(&file->code);
    elf_image_free(file->mini);
    elf_image_free(file->shared);
    elf_image_free(file->separate);
    elf_image_free(file->image);
    buffer_release(&file->text);
    free(file->separate_path);
    free(file->path);
    free(file);
}

void object_file_unmap_pages(struct object_file *file)
{
    elf_image_unmap_pages(file->image);
    elf_image_unmap_pages(file->separate);
    elf_image_unmap_pages(file->shared);
}

static void add_to_hash(void *state, const void *bytes, size_t size)
{
    XXH3_128bits_update(state, bytes, size);
}

static void hash_content(struct object_file *file)
{
    XXH3_state_t *state = XXH3_createState();

    if (state && XXH3_128bits_reset(state) == XXH_OK &&
        elf_image_stream(file->image, add_to_hash, state) == 0 && elf_image_is_intact(file->image)) {
        XXH128_canonical_t hash;

        XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(state));
        format_hex(hash.digest, sizeof(hash.digest), stpcpy(file->content_hash, CONTENT_HASH_PREFIX));
    }
    XXH3_freeState(state);
}

const char *object_file_identity(struct object_file *file)
{
    if (file->image->build_id[0])
        return file->image->build_id;
    if (is_first_use(file, PART_HASH))
        hash_content(file);
    return file->content_hash[0] ? file->content_hash : NULL;
}

bool object_file_section(struct object_file *file, unsigned index, struct object_section *out)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    if (!object_is_intact(file))
        return false;
    for (const char *name; (name = elf_image_next_section(file->image, &section, &header));) {
        if (!(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOBITS || !header.sh_size || !name[0])
            continue;
        if (index-- == 0) {
            *out = (struct object_section){name, header.sh_offset, header.sh_size};
            return true;
        }
    }
    return false;
}

static struct object_symbol span_at(const struct elf_image *image, uint64_t address, uint64_t size)
{
    size_t available = 0;
    const uint8_t *bytes = elf_image_at(image, address, &available);

    return (struct object_symbol){address, size, bytes ? bytes - image->bytes : 0};
}

bool object_file_unwind_span(struct object_file *file, uint64_t address, struct object_symbol *out)
{
    AUTO_FREE Dwarf_Frame *frame = object_is_intact(file) ? object_eh_frame(file, address) : NULL;
    Dwarf_Addr start = 0, end = 0;

    if (!frame || dwarf_frame_info(frame, &start, &end, NULL) < 0)
        return false;
    *out = span_at(file->image, start, end - start);
    return true;
}

bool object_file_export(struct object_file *file, const char *name, struct object_symbol *out)
{
    Elf64_Sym symbol;

    if (!object_is_intact(file) || !elf_dynamic_find(file->image, name, &symbol))
        return false;
    *out = span_at(file->image, symbol.st_value, symbol.st_size);
    return true;
}

const uint8_t *object_file_bytes(struct object_file *file, uint64_t address, size_t *size)
{
    *size = 0;
    return object_is_intact(file) ? elf_image_at(file->image, address, size) : NULL;
}

uint64_t object_file_code_origin(struct object_file *file)
{
    for (unsigned i = 0; i < file->image->segment_count; i++)
        if (file->image->segments[i].p_flags & PF_X)
            return file->image->segments[i].p_vaddr - file->image->segments[i].p_offset;
    return 0;
}

uint64_t object_file_pointer(struct object_file *file, uint64_t address)
{
    return object_is_intact(file) ? elf_pointer_at(file->image, address) : 0;
}

bool object_is_intact(struct object_file *file)
{
    return elf_image_is_intact(file->image) && elf_image_is_intact(file->separate) &&
           elf_image_is_intact(file->shared);
}

bool object_code_address(struct object_file *file, uint64_t offset, bool is_return, uint64_t *out)
{
    return object_is_intact(file) && elf_image_address_of(file->image, offset - is_return, out);
}

static struct elf_image *separate_file(struct object_file *file)
{
    char path[PATH_MAX];

    if (is_first_use(file, PART_SEPARATE) && !dwarf_section(file->image, "info")) {
        file->separate = debug_file_find(file->image, file->path, file->opener, path);
        file->separate_path = file->separate ? strdup(path) : NULL;
    }
    return file->separate;
}

const struct elf_symbols *object_symbols(struct object_file *file)
{
    if (is_first_use(file, PART_SYMBOLS)) {
        if (!elf_image_section(separate_file(file), ".symtab", NULL))
            file->mini = debug_file_unpack_mini(file->image);
        struct elf_image *const images[] = {file->image, file->separate, file->mini};

        elf_symbols_load(&file->symbols, images, ARRAY_SIZE(images));
    }
    return &file->symbols;
}

const struct go_table *object_go_table(struct object_file *file)
{
    if (is_first_use(file, PART_GO))
        go_table_load(&file->go, file->image);
    return &file->go;
}

static struct elf_image *dwarf_image(struct object_file *file)
{
    return separate_file(file) ? file->separate : file->image;
}

struct debug_info *object_debug_info(struct object_file *file)
{
    if (is_first_use(file, PART_DEBUG_INFO)) {
        struct elf_image *image = dwarf_image(file);
        const char *path = file->separate_path ?: file->path;

        file->shared = debug_file_find_shared(image, path, file->opener);
        (void)debug_info_open(image, file->shared, path, file->opener, &file->debug_info);
    }
    return file->debug_info;
}

static Dwarf_Frame *frame_at(Dwarf_CFI *frames, uint64_t address)
{
    Dwarf_Frame *frame = NULL;

    return frames && dwarf_cfi_addrframe(frames, address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *object_eh_frame(struct object_file *file, uint64_t address)
{
    if (is_first_use(file, PART_EH_FRAME))
        file->eh_frame = dwarf_getcfi_elf(file->image->elf);
    return frame_at(file->eh_frame, address);
}

Dwarf_Frame *object_debug_frame(struct object_file *file, uint64_t address)
{
    if (!dwarf_section(dwarf_image(file), "frame") || !object_debug_info(file))
        return NULL;
    return frame_at(debug_info_frames(file->debug_info), address);
}
