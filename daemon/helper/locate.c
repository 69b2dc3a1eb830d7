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
#include <sys/sysmacros.h>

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

/* No path leads to a deleted file or a memfd. */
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

/* The kernel's own numbers have 20 bits for the minor. */
static bool is_on_device(int fd, uint32_t device)
{
    struct stat found;

    return fstat(fd, &found) == 0 && found.st_dev == makedev(device >> 20, device & 0xfffff);
}

/* A filesystem of the user's own can claim any inode, size and time, and so pass for another's file. */
static int find_by_path(int root, const char *path, const struct helper_request *pin, struct rights rights)
{
    AUTO_CLOSE int file = find_within(root, path);

    rights.uid = pin->uid;
    if (!is_the_file(file, &pin->file) ||
        (!is_on_device(file, pin->file.device) && !rights_allow_reading(&rights, root, file)))
        return -1;
    return take_fd(&file);
}

/* With a `known` file, which it takes, it only needs a root for the debug files. */
static void locate_file(const struct helper_request *pin, int known, struct location *location)
{
    /* The process may be gone already; its parent's root or ours may still lead to the file. */
    const struct {
        uint32_t pid;
        uint32_t path_start;
    } ways[] = {{pin->pid, pin->root_size}, {pin->parent_pid, pin->root_size}, {pin->parent_pid, 0}, {0, 0}};
    AUTO_CLOSE int mapped = known;

    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        AUTO_CLOSE int root = open_root_of(ways[i].pid);

        if (root < 0)
            continue;
        location->file = mapped >= 0
                             ? take_fd(&mapped)
                             : find_by_path(root, pin->path + ways[i].path_start, pin, location->rights);
        if (location->file >= 0) {
            location->root = take_fd(&root);
            location->path_start = ways[i].path_start;
            return;
        }
    }
}

static int open_root_for_jit_map(const struct helper_request *pin)
{
    char own_name[64];
    int root = pin->pid ? open_root_of(pin->pid) : -1;

    snprintf(own_name, sizeof(own_name), "/tmp/perf-%u.map", pin->pid);
    /* A process that has gone left its map in our root only if it had our PID namespace. */
    return root < 0 && streq(own_name, pin->path) ? open_root_of(0) : root;
}

struct location locate(const struct helper_request *pin, int copy)
{
    struct location location = {.file = -1, .root = -1, .rights.uid = pin->is_shared ? ANY_USER : pin->uid};

    if (pin->uid != 0 && !pin->is_shared && !rights_take_groups(&location.rights, pin->pid))
        rights_take_groups(&location.rights, pin->parent_pid);
    if (pin->operation != HELPER_PIN_FILE) {
        location.root = open_root_for_jit_map(pin);
        return location;
    }
    locate_file(pin, find_through_process(pin), &location);
    location.is_copy = location.file < 0 && copy >= 0;
    if (location.is_copy)
        locate_file(pin, fcntl(copy, F_DUPFD_CLOEXEC, 0), &location);
    return location;
}

void location_release(struct location *location)
{
    close_at_exit(&location->file);
    close_at_exit(&location->root);
    buffer_release(&location->rights.groups);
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
        return location->is_copy || is_the_file(location->file, &pin->file)
                   ? open_regular(location->file, &status)
                   : -ENOENT;

    AUTO_CLOSE int found = find_within(location->root, pin->path);
    AUTO_CLOSE int fd = open_regular(found, &status);
    if (fd < 0)
        return fd;
    /* Anyone can write to /tmp, and an earlier process may have had this PID. */
    if (status.st_uid != pin->uid ||
        timespec_ns(status.st_mtim) + FILE_TIME_SLACK < (int64_t)pin->file.modified_ns)
        return -ESTALE;
    return rights_allow_reading(&location->rights, location->root, found) ? take_fd(&fd) : -EACCES;
}

static int open_elf(const struct rights *rights, int root, int found)
{
    struct stat status;
    char magic[SELFMAG];

    if (found < 0 || !rights_allow_reading(rights, root, found))
        return found < 0 ? -ENOENT : -EACCES;
    AUTO_CLOSE int fd = open_regular(found, &status);
    if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -ENOENT;
    return take_fd(&fd);
}

static bool share_a_mount(int a, int b)
{
    struct statx first, second;

    return statx(a, "", AT_EMPTY_PATH, STATX_MNT_ID, &first) == 0 &&
           statx(b, "", AT_EMPTY_PATH, STATX_MNT_ID, &second) == 0 && first.stx_mnt_id == second.stx_mnt_id;
}

int location_open_debug_file(const struct location *location, const char *path)
{
    AUTO_CLOSE int found = find_within(location->root, path);
    /* Names that serve every user must not come from what is mounted for one process alone. */
    bool may_be_private = location->rights.uid == ANY_USER && !share_a_mount(found, location->file) &&
                          !share_a_mount(found, location->root);
    int fd = may_be_private ? -ENOENT : open_elf(&location->rights, location->root, found);

    if (fd >= 0 || !starts_with(path, "/usr/lib/debug/"))
        return fd;
    AUTO_CLOSE int host_root = open_root_of(0);
    AUTO_CLOSE int on_host = find_within(host_root, path);
    return open_elf(&location->rights, host_root, on_host);
}
