/* Looks for debug files where gdb does, through the caller's opener. */
#include "debug_files.h"

#include "base/buffer.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#define MAX_MINI_BYTES ((size_t)128 << 20)
#define MINI_CHUNK ((size_t)64 << 10)

static PRINTF_LIKE(3) struct elf_image *open_candidate(struct debug_opener opener, char path[PATH_MAX],
                                                       const char *format, ...)
{
    struct elf_image *image = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);

    if (!opener.open || length < 0 || length >= PATH_MAX || path[0] != '/')
        return NULL;
    int fd = opener.open(opener.context, path);

    return fd >= 0 && elf_image_open(fd, &image) == 0 ? image : NULL;
}

static struct elf_image *open_by_build_id(struct debug_opener opener, const char *id, char path[PATH_MAX])
{
    if (!id[0])
        return NULL;
    AUTO(elf_image_free)
    struct elf_image *image = open_candidate(opener, path, BUILD_ID_FOLDER "%.2s/%s.debug", id, id + 2);

    return image && streq(image->build_id, id) ? TAKE(image) : NULL;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash - path) : 0;
}

static void add_to_crc(void *context, const void *bytes, size_t size)
{
    uLong *crc = context;

    *crc = crc32_z(*crc, bytes, size);
}

static bool is_linked_file(const struct elf_image *object, const struct elf_image *candidate, GElf_Word crc)
{
    uLong actual = 0;

    /* A link often has the object's own name, and so finds the stripped object first. */
    if (!elf_image_section(candidate, ".debug_info", NULL) &&
        !elf_image_section(candidate, ".zdebug_info", NULL) &&
        (!elf_image_section(candidate, ".symtab", NULL) || elf_image_section(candidate, ".text", NULL)))
        return false;
    if (object->build_id[0] && candidate->build_id[0])
        return streq(object->build_id, candidate->build_id);
    return elf_image_stream(candidate, add_to_crc, &actual) == 0 && actual == crc;
}

struct elf_image *debug_file_find(const struct elf_image *object, const char *path,
                                  struct debug_opener opener, char found_path[PATH_MAX])
{
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {"/usr/lib/debug", ""}};
    struct elf_image *by_id = open_by_build_id(opener, object->build_id, found_path);
    GElf_Word crc = 0;

    if (by_id)
        return by_id;
    const char *link = dwelf_elf_gnu_debuglink(object->elf, &crc);

    if (!link || !link[0] || strchr(link, '/') || path[0] != '/')
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        AUTO(elf_image_free)
        struct elf_image *candidate = open_candidate(opener, found_path, "%s%.*s%s/%s", places[i][0],
                                                     folder_length(path), path, places[i][1], link);

        if (candidate && is_linked_file(object, candidate, crc))
            return TAKE(candidate);
    }
    return NULL;
}

struct elf_image *debug_file_find_shared(const struct elf_image *debug, const char *path,
                                         struct debug_opener opener)
{
    char id[sizeof(debug->build_id)], tried[PATH_MAX];
    GElf_Shdr header;

    if (!elf_image_section(debug, ".gnu_debugaltlink", &header))
        return NULL;
    const char *link = (const char *)elf_image_content(debug, &header);
    size_t id_at = link ? strnlen(link, header.sh_size) + 1 : header.sh_size;

    if (!link || id_at + 2 > header.sh_size || header.sh_size - id_at > ELF_MAX_BUILD_ID)
        return NULL;
    format_hex((const uint8_t *)link + id_at, header.sh_size - id_at, id);
    AUTO(elf_image_free) struct elf_image *shared = open_by_build_id(opener, id, tried);

    if (!shared && link[0] == '/')
        shared = open_candidate(opener, tried, "%s", link);
    else if (!shared)
        shared = open_candidate(opener, tried, "%.*s/%s", folder_length(path), path, link);
    return shared && streq(shared->build_id, id) ? TAKE(shared) : NULL;
}

static bool unpack_xz(const uint8_t *packed, size_t size, struct buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_BYTES, 0);

    stream.next_in = packed;
    stream.avail_in = size;
    while (result == LZMA_OK && buffer_reserve(out, MINI_CHUNK) == 0) {
        stream.next_out = (uint8_t *)out->data + out->size;
        stream.avail_out = MINI_CHUNK;
        result = lzma_code(&stream, LZMA_FINISH);
        out->size += MINI_CHUNK - stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

struct elf_image *debug_file_unpack_mini(const struct elf_image *object)
{
    AUTO_BUFFER struct buffer unpacked = {.limit = MAX_MINI_BYTES};
    struct elf_image *image = NULL;
    GElf_Shdr header;

    if (!elf_image_section(object, ".gnu_debugdata", &header))
        return NULL;
    const uint8_t *packed = elf_image_content(object, &header);

    if (!packed || !unpack_xz(packed, header.sh_size, &unpacked))
        return NULL;
    return elf_image_from_memory(TAKE(unpacked.data), unpacked.size, &image) == 0 ? image : NULL;
}
