/* Keeps one entry for each mapped file, and has the helper hold it only while some process maps it. */
#include "symbols/files_private.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <systemd/sd-id128.h>
#include <xxhash.h>

#define GENERATED_PATH "[jit]"
#define MAX_FILES 65536
#define MAX_UNUSED_FILES 512
#define SWEEPS_UNTIL_CLOSED 1
#define SWEEPS_UNTIL_FORGOTTEN 60
#define PIN_RETRY_INTERVAL (10 * MILLISECOND)
#define MAX_SEEN_PAGE_BYTES (2 << 20)
#define MAX_SEEN_PAGE_BYTES_A_FILE (512 << 10)

#ifdef __x86_64__
#define MODULE_SPACE_START UINT64_C(0xffffffffc0000000)
#else /* Modules lie on either side of the kernel, at random. */
#define MODULE_SPACE_START (UINT64_C(1) << 63)
#endif

struct file_entry {
    uint64_t key;
    struct file *file;
};

static void notify_host(void *context)
{
    const struct files *files = context;

    files->host.progressed(files->host.context);
}

static void files_free_at_exit(struct files **files)
{
    files_free(*files);
}

/* Another boot has other code at the same address, and history holds several boots. */
static uint64_t boot_instance(void)
{
    sd_id128_t boot = {.qwords = {clock_ns(CLOCK_REALTIME)}};

    sd_id128_get_boot(&boot);
    return XXH3_64bits(&boot, sizeof(boot)) >> 2;
}

int files_new(sd_event *event, struct helper *helper, struct files_host host, struct files **out)
{
    AUTO(files_free) struct files *files = calloc(1, sizeof(*files));

    if (!files)
        return -ENOMEM;
    files->helper = helper;
    files->host = host;
    files->boot = boot_instance();
    if (getrandom(&files->secret, sizeof(files->secret), GRND_INSECURE) < 0)
        return -errno;
    int r = table_new(sizeof(struct file_entry), sizeof(uint64_t), MAX_FILES, &files->by_key);
    for (uint32_t i = 0; r == 0 && i < WORKER_COUNT; i++)
        r = worker_new(event, helper, i, (struct worker_listener){files_take_answer, notify_host, files},
                       &files->workers[i]);
    if (r < 0)
        return r;
    *out = TAKE(files);
    return 0;
}

static struct file *file_in_row(const struct files *files, uint32_t row)
{
    return ((struct file_entry *)table_row(files->by_key, row))->file;
}

static void remove_file(struct files *files, uint32_t row)
{
    struct file *file = file_in_row(files, row);

    file_forget_answers(files, file);
    file_forget_unlisted(files, file);
    files->seen_page_bytes -= file->seen_pages.size;
    buffer_release(&file->seen_pages);
    free(file->runtime);
    free(file);
    table_remove(files->by_key, row);
}

void files_free(struct files *files)
{
    if (!files)
        return;
    for (int i = 0; i < WORKER_COUNT; i++)
        worker_free(files->workers[i]);
    while (files->by_key && table_count(files->by_key))
        remove_file(files, table_count(files->by_key));
    files_release_runtime_code(files);
    copies_release(&files->copies);
    table_free(files->by_key);
    free(files);
}

struct file *files_find(const struct files *files, uint64_t key)
{
    return file_in_row(files, table_find(files->by_key, &key));
}

static uint64_t key_of(enum object_kind kind, uint64_t instance, const char *path)
{
    return XXH3_64bits_withSeed(path, strlen(path), instance + kind);
}

struct file *files_intern(struct files *files, enum object_kind kind, uint64_t instance, const char *path)
{
    uint64_t key = key_of(kind, instance, path);
    struct file *file = files_find(files, key);

    if (!file) {
        file = calloc(1, sizeof(*file) + strlen(path) + 1);
        struct file_entry *entry = file ? table_upsert(files->by_key, &key) : NULL;
        if (!entry) {
            free(file);
            return NULL;
        }
        *file = (struct file){
            .key = key, .instance = instance, .kind = kind, .may_be_jvm = strstr(path, "/libjvm.so")};
        memcpy(file->path, path, strlen(path) + 1);
        entry->file = file;
    }
    file->last_sweep = files->sweep + 1;
    return file;
}

static void unpin(struct files *files, struct file *file)
{
    if (!file->pin || file->pin >= PIN_VDSO ||
        helper_ask(files->helper, &(struct helper_request){.operation = HELPER_UNPIN, .id = file->pin}, -1) ==
            -EAGAIN)
        return;
    for (int i = 0; i < WORKER_COUNT; i++)
        if (file->opened_by & 1U << i)
            worker_ask(files->workers[i],
                       &(struct worker_request){.operation = WORKER_CLOSE, .pin = file->pin});
    file->pin = file->opened_by = 0;
}

static bool needs_pin(const struct file *file)
{
    return !file->banned && (!file->pin || (file->unavailable && clock_ns(CLOCK_MONOTONIC) - file->pinned_ns >
                                                                     PIN_RETRY_INTERVAL));
}

static void pin(struct files *files, struct file *file, struct helper_request *request)
{
    unpin(files, file);
    request->id = ++files->last_pin;
    file->pinned_ns = clock_ns(CLOCK_MONOTONIC);
    file->unavailable = false;
    int copy = copies_find(&files->copies, &request->file, request->uid);
    /* Far fewer descriptors than requests can wait for the helper. */
    if ((copy < 0 || helper_ask(files->helper, request, copy) < 0) &&
        helper_ask(files->helper, request, -1) < 0)
        return;
    file->pin = request->id;
    if (file->kind == OBJECT_FILE && (file->object || file->missed_names))
        file_ask(files, file, NAME_WORKER, (struct worker_request){.operation = WORKER_IDENTIFY});
}

/*
 * A file's names depend on which debug files its user may read, so each user has an entry, and an object, of
 * their own. The distribution's files are the exception, since everyone maps them and their debug files are
 * large: they have one entry, which uses only what every user may read.
 */
static bool is_shared_by_all_users(const char *path, size_t root_size)
{
    static const char *const folders[] = {"/bin/", "/sbin/", "/lib/", "/lib64/", "/libexec/"};

    path += starts_with(path, "/usr/") ? strlen("/usr") : 0;
    for (size_t i = 0; !root_size && i < ARRAY_SIZE(folders); i++)
        if (starts_with(path, folders[i]))
            return true;
    return false;
}

/* These change only for a file that is written through its mapping. */
static void note_version(struct files *files, struct file *file, const struct file_identity *identity)
{
    file->size = identity->size;
    file->modified_ns = identity->modified_ns;
    if (!file->object)
        return;
    struct object_row *object = profile_object(*files->host.profile, file->object);
    object->size = file->size;
    object->modified_ns = file->modified_ns;
}

static void pin_mapped(struct files *files, struct file *file, const struct mapping_record *record)
{
    struct helper_request request = {
        .operation = HELPER_PIN_FILE,
        .pid = record->visible_pid,
        .parent_pid = record->visible_parent,
        .root_size = record->root_size,
        .uid = record->uid,
        .is_shared = is_shared_by_all_users(file->path, record->root_size),
        .start = record->start,
        .end = record->end,
        .file = record->file,
    };

    memcpy(request.path, record + 1, record->path_size);
    pin(files, file, &request);
}

static struct file *add_mapped(struct files *files, const struct mapping_record *record, bool holds_code)
{
    struct file_identity identity = record->file;
    char path[RECORD_PATH_SIZE];

    *(char *)mempcpy(path, record + 1, record->path_size) = '\0';
    /* A file that is written through its mapping stays the same file. */
    if ((record->head.flags & (MAPPING_SHARED | MAPPING_WRITE)) == (MAPPING_SHARED | MAPPING_WRITE))
        identity.size = identity.modified_ns = 0;

    uint64_t owner = is_shared_by_all_users(path, record->root_size) ? 0 : record->uid + UINT64_C(1);
    struct file *file =
        files_intern(files, OBJECT_FILE, XXH3_64bits_withSeed(&identity, sizeof(identity), owner) >> 1, path);
    if (file)
        note_version(files, file, &record->file);
    if (file && holds_code && needs_pin(file))
        pin_mapped(files, file, record);
    return file;
}

struct file *files_mapped(struct files *files, const struct mapping_record *record)
{
    return add_mapped(files, record, record->head.flags & MAPPING_EXEC);
}

struct file *files_mapped_code(struct files *files, const struct mapping_record *record)
{
    return add_mapped(files, record, true);
}

void files_take_bytes(struct files *files, const struct file_bytes_record *record)
{
    copies_take(&files->copies, record);
    files->has_copies = true;
}

struct file *files_vdso(struct files *files)
{
    struct file *file = files_intern(files, OBJECT_VDSO, files->boot, "[vdso]");

    if (file)
        file->pin = PIN_VDSO;
    return file;
}

struct file *files_kernel(struct files *files, uint64_t address, uint64_t module_loads)
{
    uint64_t instance = address >= MODULE_SPACE_START ? module_loads : 0;

    return files_intern(files, OBJECT_KERNEL, files->boot + instance, "[kernel]");
}

struct file *files_generated(struct files *files, const struct jit_owner *owner)
{
    struct file *file = files_intern(files, OBJECT_GENERATED, owner->process, GENERATED_PATH);

    if (file && needs_pin(file)) {
        struct helper_request request = {
            .operation = HELPER_PIN_JIT_MAP,
            .pid = owner->visible_pid,
            .uid = owner->uid,
            .file.modified_ns = owner->started_ns,
        };

        snprintf(request.path, sizeof(request.path), "/tmp/perf-%u.map", owner->own_pid);
        pin(files, file, &request);
    }
    return file;
}

bool file_page_was_seen(struct files *files, struct file *file, uint64_t page, bool was_read)
{
    struct buffer *bits = &file->seen_pages;
    size_t byte = page / 8;

    if (!bits->size && !was_read)
        return false;
    if (byte >= bits->size) {
        size_t more = byte + 1 - bits->size;

        if (byte >= MAX_SEEN_PAGE_BYTES_A_FILE || files->seen_page_bytes + more > MAX_SEEN_PAGE_BYTES ||
            buffer_reserve(bits, more) < 0)
            return false;
        memset(bits->data + bits->size, 0, more + 1);
        bits->size += more;
        files->seen_page_bytes += more;
    }
    bool seen = bits->data[byte] >> page % 8 & 1;
    bits->data[byte] |= 1 << page % 8;
    return seen;
}

void file_mark(struct files *files, struct file *file)
{
    if (file)
        file->last_sweep = files->sweep + 1;
}

void files_mark_generated(struct files *files, const struct jit_owner *owner)
{
    if (files->unlisted_count)
        file_mark(files, files_find(files, key_of(OBJECT_GENERATED, owner->process, GENERATED_PATH)));
}

void files_seek_late_names(struct files *files)
{
    for (uint32_t row = 1; files->unlisted_count && row <= table_count(files->by_key); row++)
        file_seek_late_names(files, file_in_row(files, row));
}

void files_sweep(struct files *files)
{
    uint32_t unused_count = 0;

    files->sweep++;
    for (uint32_t row = table_count(files->by_key); row > 0; row--) {
        struct file *file = file_in_row(files, row);
        uint32_t age = files->sweep - file->last_sweep;

        if (age == 0 || file->pin >= PIN_VDSO)
            continue;
        unused_count++;
        if (age == 1) /* Its process may have written a perf map as it ended. */
            file_seek_late_names(files, file);
        if (age < SWEEPS_UNTIL_CLOSED || file->waiting)
            continue;
        unpin(files, file);
        if (!file->pin &&
            (age >= SWEEPS_UNTIL_FORGOTTEN || unused_count > MAX_UNUSED_FILES || !file->answers))
            remove_file(files, row);
    }
    files->unused_count = unused_count;
    files->has_copies = copies_sweep(&files->copies);
}

bool files_need_sweep(const struct files *files)
{
    return files->unused_count > 0 || files->has_copies;
}

void files_watch_workers(struct files *files)
{
    for (int i = 0; i < WORKER_COUNT; i++)
        worker_watch(files->workers[i]);
}

void files_forget_rows(struct files *files)
{
    TABLE_FOREACH (files->by_key, row) {
        struct file *file = file_in_row(files, row);

        file->object = 0;
        if (file->kind == OBJECT_GENERATED)
            file_forget_answers(files, file);
    }
}

struct worker_counts files_worker_counts(const struct files *files, unsigned index)
{
    return worker_counts(files->workers[index]);
}

uint32_t files_count(const struct files *files)
{
    return table_count(files->by_key);
}
