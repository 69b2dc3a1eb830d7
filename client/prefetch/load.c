/* Asks for the extents of many files first, so that the disk always has work, and only then waits for them.
 */
#include "prefetch/plan.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define FILES_AT_ONCE 256
/* On a fast disk the kernel's work for each page is the limit, and a huge folio is read while its thread
 * waits. */
#define LOADERS 4
/* The kernel cuts a longer request short without saying so, at a size that depends on the disk. */
#define LARGE_REQUEST_BYTES (UINT64_C(1) << 20)
#define SMALL_REQUEST_BYTES (UINT64_C(128) << 10)

DEFINE_AUTO(Elf *, elf_end)

struct open_file {
    int fd;
    bool is_executable;
};

struct batch {
    struct planned_file *files;
    struct open_file opened[FILES_AT_ONCE];
    size_t count;
    int null_fd;
};

/* Loads its share of each file in the batch. */
struct loader {
    const struct batch *batch;
    size_t number;
    pthread_t thread;
    bool has_thread;
    uint64_t loaded_bytes[FILES_AT_ONCE];
    int errors[FILES_AT_ONCE];
};

/* A profile has "\xNN" for each byte of a path that is not UTF-8. */
static void append_unescaped(struct buffer *out, const char *path)
{
    for (; *path; path++) {
        char digits[3] = "", byte = *path;

        if (sscanf(path, "\\x%2[0-9a-f]", digits) == 1 && digits[0] >= '8' && digits[1]) {
            byte = (char)strtol(digits, NULL, 16);
            path += strlen("xNN");
        }
        buffer_append(out, &byte, 1);
    }
}

static bool is_as_recorded(const struct planned_file *file, const struct stat *status)
{
    return S_ISREG(status->st_mode) && (uint64_t)status->st_size == file->size &&
           (uint64_t)status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec == file->modified_ns;
}

static void fail(struct planned_file *file, int error)
{
    file->outcome = OUTCOME_FAILED;
    file->error = error;
}

/* It looks before it opens, as a snapshot may name a device. The descriptor is -1 for a file to skip. */
static struct open_file open_planned(struct planned_file *file, const char *root)
{
    AUTO_BUFFER struct buffer path = {0};
    struct stat status = {0};

    buffer_printf(&path, "%s%s", root ?: "", file->path);
    if (!path.error && strstr(file->path, "\\x") && access(path.data, F_OK) < 0) {
        buffer_clear(&path);
        buffer_printf(&path, "%s", root ?: "");
        append_unescaped(&path, file->path);
    }
    if (path.error || stat(path.data, &status) < 0) {
        fail(file, path.error ?: -errno);
        return (struct open_file){.fd = -1};
    }
    if (!is_as_recorded(file, &status)) {
        file->outcome = OUTCOME_CHANGED;
        return (struct open_file){.fd = -1};
    }

    int fd = open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        fail(file, -errno);
    else
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); /* No readahead beyond the extents. */
    return (struct open_file){fd, status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)};
}

static void request(int fd, struct extent extent, uint64_t step)
{
    for (uint64_t done = 0; done < extent.size; done += step)
        posix_fadvise(fd, (off_t)(extent.offset + done), (off_t)MIN(step, extent.size - done),
                      POSIX_FADV_WILLNEED);
}

static void request_all(int fd, struct extent extent)
{
    request(fd, extent, LARGE_REQUEST_BYTES);
    if (extent.size > SMALL_REQUEST_BYTES)
        request(fd, extent, SMALL_REQUEST_BYTES);
}

static bool is_share_of(const struct loader *loader, size_t file, const struct extent *extent)
{
    return loader->batch->opened[file].fd >= 0 &&
           (file + extent->offset / HUGE_FOLIO_BYTES) % LOADERS == loader->number;
}

static void start_reading(const struct loader *loader, size_t index)
{
    const struct planned_file *file = &loader->batch->files[index];

    for (const struct extent *extent = file->extents; extent < file->extents + file->extent_count; extent++)
        if (!extent->is_huge && is_share_of(loader, index, extent))
            request_all(loader->batch->opened[index].fd, *extent);
}

/* Sending pages to /dev/null waits for each, and copies none. */
static int wait_for(int fd, int null_fd, struct extent extent)
{
    off_t offset = (off_t)extent.offset, end = (off_t)(extent.offset + extent.size);

    while (offset < end) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendfile(null_fd, fd, &offset, end - offset));

        if (sent <= 0)
            return sent < 0 ? -errno : -ENODATA;
    }
    return 0;
}

/*
 * One huge folio costs far less to read and to map than its pages one by one, and only a fault can ask for
 * it. Where the kernel has none to give, the ordinary request does the work.
 */
static int load_huge(int fd, int null_fd, struct extent extent)
{
    void *memory = mmap(NULL, extent.size, PROT_READ, MAP_SHARED, fd, (off_t)extent.offset);
    bool is_mapped = memory != MAP_FAILED;

    /* With larger pages, a huge one is far larger than the extent. */
    if (is_mapped && getpagesize() == FILE_BLOCK_SIZE && madvise(memory, extent.size, MADV_RANDOM) == 0 &&
        madvise(memory, extent.size, MADV_HUGEPAGE) == 0)
        madvise(memory, FILE_BLOCK_SIZE, MADV_POPULATE_READ);
    request_all(fd, extent);

    bool is_in = is_mapped && madvise(memory, extent.size, MADV_POPULATE_READ) == 0;
    if (is_mapped)
        munmap(memory, extent.size);
    return is_in ? 0 : wait_for(fd, null_fd, extent);
}

/* An exec clears the end of a program's data, which takes a fault before `run` begins to record. */
static void load_ends_of_data(int fd, int null_fd)
{
    AUTO(elf_end) Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    size_t count = 0;
    GElf_Phdr segment;

    if (!elf || elf_getphdrnum(elf, &count) < 0)
        return;
    for (int i = 0; i < (int)MIN(count, UINT16_MAX) && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_memsz > segment.p_filesz && segment.p_filesz &&
            segment.p_offset + segment.p_filesz < INT64_MAX)
            wait_for(fd, null_fd, (struct extent){segment.p_offset + segment.p_filesz - 1, 1, false});
}

static int finish_reading(struct loader *loader, size_t index)
{
    const struct batch *batch = loader->batch;
    const struct planned_file *file = &batch->files[index];

    for (const struct extent *extent = file->extents; extent < file->extents + file->extent_count; extent++) {
        if (!is_share_of(loader, index, extent))
            continue;
        int r = (extent->is_huge ? load_huge : wait_for)(batch->opened[index].fd, batch->null_fd, *extent);
        if (r < 0)
            return r;
        loader->loaded_bytes[index] += extent->size;
    }
    return 0;
}

static void *load_share(void *context)
{
    struct loader *loader = context;

    for (size_t i = 0; i < loader->batch->count; i++)
        start_reading(loader, i);
    for (size_t i = 0; i < loader->batch->count; i++)
        loader->errors[i] = finish_reading(loader, i);
    return NULL;
}

static void load_batch(const struct batch *batch)
{
    struct loader loaders[LOADERS];

    for (size_t i = 0; i < LOADERS; i++) {
        loaders[i] = (struct loader){.batch = batch, .number = i};
        loaders[i].has_thread = i && pthread_create(&loaders[i].thread, NULL, load_share, &loaders[i]) == 0;
    }
    for (struct loader *loader = loaders; loader < loaders + LOADERS; loader++) {
        if (loader->has_thread)
            pthread_join(loader->thread, NULL);
        else
            load_share(loader);
        for (size_t i = 0; i < batch->count; i++) {
            batch->files[i].loaded_bytes += loader->loaded_bytes[i];
            if (loader->errors[i])
                fail(&batch->files[i], loader->errors[i]);
        }
    }
}

int plan_load(struct plan *plan, const char *root)
{
    AUTO_CLOSE int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (null_fd < 0)
        return -errno;
    for (size_t first = 0; first < plan->file_count; first += FILES_AT_ONCE) {
        struct batch batch = {.files = plan->files + first,
                              .count = MIN(plan->file_count - first, FILES_AT_ONCE),
                              .null_fd = null_fd};

        for (size_t i = 0; i < batch.count; i++)
            batch.opened[i] = open_planned(&batch.files[i], root);
        load_batch(&batch);
        for (size_t i = 0; i < batch.count; i++) {
            const struct planned_file *file = &batch.files[i];

            if (batch.opened[i].is_executable && file->loaded_bytes && file->extents[0].offset == 0)
                load_ends_of_data(batch.opened[i].fd, null_fd);
            close_at_exit(&batch.opened[i].fd);
        }
    }
    return 0;
}
