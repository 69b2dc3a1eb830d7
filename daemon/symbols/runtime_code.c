/*
 * Keeps the runtimes' functions as the kernel side copied them, and has a worker name positions in them. The
 * daemon itself only stores and hashes those bytes.
 */
#include "symbols/files_private.h"

#include "base/clock.h"

#include <xxhash.h>

#define GENERATION_BYTES (4 << 20)

struct stored_code {
    uint64_t id;
    uint64_t hash; /* of its bytes */
    uint32_t start;
    uint32_t size;
};

static void generation_release(struct code_generation *generation)
{
    table_free(TAKE(generation->by_id));
    buffer_release(&generation->bytes);
}

void files_release_runtime_code(struct files *files)
{
    generation_release(&files->new_code);
    generation_release(&files->old_code);
}

static void store(struct files *files, uint64_t id, const void *bytes, size_t size)
{
    struct code_generation *generation = &files->new_code;
    uint32_t row = 0;

    if ((!generation->by_id &&
         table_new(sizeof(struct stored_code), sizeof(id), UINT32_MAX, &generation->by_id) < 0) ||
        buffer_reserve(&generation->bytes, size) < 0 || table_intern(generation->by_id, &id, &row) < 0)
        return;
    struct stored_code *code = table_row(generation->by_id, row);
    uint64_t hash = XXH3_64bits_withSeed(bytes, size, files->secret);
    if (code->hash == hash) /* Each CPU sends it once. */
        return;
    *code = (struct stored_code){id, hash, generation->bytes.size, size};
    buffer_append(&generation->bytes, bytes, size);
}

bool files_take_runtime_code(struct files *files, const struct runtime_code_record *record, size_t size)
{
    struct code_generation *generation = &files->new_code;

    store(files, record->id, record + 1, size - sizeof(*record));
    /* Records from before the kernel side was told to send all again still need the older generation. */
    size_t limit =
        (int64_t)record->head.time > generation->begun_ns ? GENERATION_BYTES : 2 * GENERATION_BYTES;
    if (!generation->by_id || generation->bytes.size + table_bytes(generation->by_id) < limit)
        return false;
    generation_release(&files->old_code);
    files->old_code = *generation;
    *generation = (struct code_generation){.begun_ns = clock_ns(CLOCK_MONOTONIC)};
    return true;
}

/* NULL if it was not sent, or is forgotten. */
static const struct stored_code *find_code(const struct files *files, uint64_t id, const char **bytes)
{
    const struct code_generation *generations[] = {&files->new_code, &files->old_code};

    for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
        const struct stored_code *code =
            generations[i]->by_id ? table_lookup(generations[i]->by_id, &id) : NULL;

        if (code) {
            *bytes = generations[i]->bytes.data + code->start;
            return code;
        }
    }
    return NULL;
}

const void *files_runtime_code(const struct files *files, uint64_t id, size_t *size)
{
    const char *bytes = NULL;
    const struct stored_code *code = find_code(files, id, &bytes);

    *size = code ? code->size : 0;
    return bytes;
}

static int ask_for_name(struct files *files, struct file *file, uint64_t offset,
                        const struct runtime_position *levels, size_t count)
{
    AUTO_BUFFER struct buffer attached = {.limit = WORKER_ATTACHMENT_SIZE};
    struct worker_request request = {.operation = WORKER_RUNTIME_NAME,
                                     .offset = offset,
                                     .file = file->key,
                                     .runtime = file->kind,
                                     .can_wait = true};

    for (size_t i = 0; i < count; i++) {
        const char *bytes = "";
        const struct stored_code *code = find_code(files, levels[i].code, &bytes);
        struct attached_code head = {code ? code->size : 0, levels[i].offset};

        buffer_append(&attached, &head, sizeof(head));
        buffer_append(&attached, bytes, head.size);
    }
    int r = attached.error ?: worker_ask_with(files->workers[NAME_WORKER], &request, &attached);
    file->waiting += r == 0;
    return r;
}

/* A place's offset is a hash of the code itself, so other code at the same address has another place. */
uint32_t files_runtime_place(struct files *files, const struct runtime *runtime,
                             const struct runtime_position *levels, size_t count)
{
    struct profile *profile = *files->host.profile;
    struct file *file = files_intern(files, runtime->kind, 0, runtime->object);
    uint64_t hash = 0;

    if (!file)
        return 0;
    struct place_row unknown = {.object = file_object(files, file)}, place = unknown;
    for (size_t i = 0; i < count; i++) {
        const char *bytes = NULL;
        const struct stored_code *code = find_code(files, levels[i].code, &bytes);

        if (!code)
            return profile_put_place(profile, &unknown);
        hash = XXH3_64bits_withSeed((uint64_t[]){code->hash, levels[i].offset}, 2 * sizeof(uint64_t), hash);
    }
    place.offset = hash >> 1;
    return profile_find(profile, TABLE_PLACES, &place)
               ?: profile_put_place(profile, ask_for_name(files, file, place.offset, levels, count) == 0
                                                 ? &place
                                                 : &unknown);
}
