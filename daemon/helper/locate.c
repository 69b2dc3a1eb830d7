#include "helper/locate.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/parse.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define FILE_TIME_SLACK (20 * MILLISECOND) /* file times follow a coarse clock */

/* For PID 0, the host's. Under the unit that is not ours, which lacks /home and /tmp. */
static int open_root_of(uint32_t pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%u/root", pid);
    return open(pid ? path : getenv("FAULTD_HOST_ROOT") ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int find_within(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    for (int attempt = 0; attempt < 8; attempt++) {
        int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

        if (fd >= 0 || errno != EAGAIN) /* A rename elsewhere raced with the lookup. */
            return fd < 0 ? -errno : fd;
    }
    return -EAGAIN;
}

/* Device numbers are no use, nor an inode number's high half: overlayfs and btrfs change both. */
static bool is_the_file(int fd, const struct file_identity *wanted)
{
    struct stat found;

    return fd >= 0 && fstat(fd, &found) == 0 && S_ISREG(found.st_mode) &&
           (uint32_t)found.st_ino == (uint32_t)wanted->inode && (uint64_t)found.st_size == wanted->size &&
           (uint64_t)timespec_ns(found.st_mtim) == wanted->modified_ns;
}

/* The only way to a deleted file or a memfd. */
static int find_through_process(const struct helper_request *pin)
{
    char paths[2][96];

    snprintf(paths[0], sizeof(paths[0]), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pin->pid, pin->start,
             pin->end);
    snprintf(paths[1], sizeof(paths[1]), "/proc/%u/exe", pin->pid);
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_CLOSE int fd = open(paths[i], O_PATH | O_CLOEXEC);

        if (is_the_file(fd, &pin->file))
            return take_fd(&fd);
    }
    return -1;
}

static struct location locate_file(const struct helper_request *pin)
{
    /* The process may be gone already; its parent's root or ours may still lead to the file. */
    const struct {
        uint32_t pid;
        uint32_t path_start;
    } ways[] = {{pin->pid, pin->root_size}, {pin->parent_pid, pin->root_size}, {pin->parent_pid, 0}, {0, 0}};
    AUTO_CLOSE int mapped = find_through_process(pin);

    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        AUTO_CLOSE int root = open_root_of(ways[i].pid);
        AUTO_CLOSE int file =
            mapped >= 0 || root < 0 ? -1 : find_within(root, pin->path + ways[i].path_start);

        if (root >= 0 && (mapped >= 0 || is_the_file(file, &pin->file)))
            return (struct location){take_fd(mapped >= 0 ? &mapped : &file), take_fd(&root),
                                     ways[i].path_start};
    }
    return (struct location){-1, -1, 0};
}

struct location locate(const struct helper_request *pin)
{
    if (pin->operation == HELPER_PIN_FILE)
        return locate_file(pin);

    char own_name[64];
    int root = pin->pid ? open_root_of(pin->pid) : -1;
    snprintf(own_name, sizeof(own_name), "/tmp/perf-%u.map", pin->pid);
    /* A process that has gone left its map in our root only if it had our PID namespace. */
    return (struct location){-1, root < 0 && streq(own_name, pin->path) ? open_root_of(0) : root, 0};
}

static int open_regular(int path_fd, struct stat *status)
{
    char path[64];

    if (path_fd < 0 || fstat(path_fd, status) < 0 || !S_ISREG(status->st_mode))
        return -ENOENT;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int location_open(const struct location *location, const struct helper_request *pin)
{
    struct stat status;

    if (pin->operation == HELPER_PIN_FILE)
        return is_the_file(location->file, &pin->file) ? open_regular(location->file, &status) : -ENOENT;

    AUTO_CLOSE int found = find_within(location->root, pin->path);
    AUTO_CLOSE int fd = open_regular(found, &status);
    if (fd < 0)
        return fd;
    /* Anyone can write to /tmp, and an earlier process may have had this PID. */
    if (status.st_uid != pin->uid ||
        timespec_ns(status.st_mtim) + FILE_TIME_SLACK < (int64_t)pin->file.modified_ns)
        return -ESTALE;
    return take_fd(&fd);
}

/* Addresses show if whoever opened the file had CAP_SYSLOG, so the unit passes it in and needs none. */
int open_kernel_symbols(void)
{
    const char *passed = getenv("FAULTD_KALLSYMS_FD");
    uint64_t number = 0;
    int fd = passed && parse_unsigned(passed, INT_MAX, &number) == 0 && lseek((int)number, 0, SEEK_SET) == 0
                 ? fcntl((int)number, F_DUPFD_CLOEXEC, 0)
                 : open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static int open_elf(int root, const char *path)
{
    struct stat status;
    char magic[SELFMAG];
    AUTO_CLOSE int found = find_within(root, path);
    AUTO_CLOSE int fd = open_regular(found, &status);

    if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -ENOENT;
    return take_fd(&fd);
}

int location_open_debug_file(const struct location *location, const char *path)
{
    int fd = open_elf(location->root, path);

    if (fd >= 0 || !starts_with(path, "/usr/lib/debug/"))
        return fd;
    AUTO_CLOSE int own_root = open_root_of(0);
    return open_elf(own_root, path);
}
