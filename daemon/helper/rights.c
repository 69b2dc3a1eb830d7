#include "helper/rights.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define MAX_STATUS_BYTES (64 << 10)
#define MAX_ACL_ENTRIES 256

struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
};

struct fd_path {
    char text[32];
};

static struct fd_path fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static const char *field_of(const struct buffer *status, const char *label)
{
    const char *line = status->data ? strstr(status->data, label) : NULL;

    return line ? line + strlen(label) : NULL;
}

bool rights_take_groups(struct rights *rights, uint32_t pid)
{
    AUTO_BUFFER struct buffer status = {.limit = MAX_STATUS_BYTES};
    char path[32], *end = NULL;
    ssize_t size = 1;

    snprintf(path, sizeof(path), "/proc/%u/status", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && size > 0)
        size = buffer_read(&status, fd, 4096);

    /* The first number of each is the real one. The kernel escapes a newline in the process's name. */
    const char *uid = field_of(&status, "\nUid:"), *gid = field_of(&status, "\nGid:");
    const char *groups = field_of(&status, "\nGroups:");
    if (size < 0 || !uid || !gid || !groups || strtoul(uid, NULL, 10) != rights->uid)
        return false;
    buffer_append(&rights->groups, &(uint32_t){strtoul(gid, NULL, 10)}, sizeof(uint32_t));
    for (;; groups = end) {
        uint32_t group = strtoul(groups, &end, 10);

        if (end == groups)
            break;
        buffer_append(&rights->groups, &group, sizeof(group));
    }
    if (rights->groups.error)
        buffer_release(&rights->groups);
    return rights->groups.size > 0;
}

static bool is_in_group(const struct rights *rights, uint32_t group)
{
    for (size_t i = 0; i < rights->groups.size / sizeof(group); i++)
        if (((const uint32_t *)rights->groups.data)[i] == group)
            return true;
    return false;
}

/* Returns the number of entries, or a negative errno. Without an ACL, the mode stands for one. */
static ssize_t read_acl(int fd, mode_t mode, struct acl *acl)
{
    ssize_t size = getxattr(fd_path(fd).text, "system.posix_acl_access", acl, sizeof(*acl));

    if (size >= (ssize_t)sizeof(acl->header))
        return (size - (ssize_t)sizeof(acl->header)) / (ssize_t)sizeof(*acl->entries);
    if (size >= 0 || (errno != ENODATA && errno != EOPNOTSUPP))
        return -EIO;
    acl->entries[0] = (struct posix_acl_xattr_entry){htole16(ACL_GROUP_OBJ), htole16(mode >> 3 & 7), 0};
    return 1;
}

/* The rules of acl(5). An entry that may or may not apply to the user must allow it, as must "other". */
static bool allows(const struct rights *rights, int fd, unsigned permission)
{
    struct stat file;
    struct acl acl;
    bool is_member = false, a_group_allows = false, all_allow = true;

    if (fstat(fd, &file) < 0)
        return false;
    if (file.st_uid == rights->uid) /* The owner could change the mode. */
        return true;
    ssize_t count = read_acl(fd, file.st_mode, &acl);
    for (ssize_t i = 0; i < count; i++) {
        unsigned tag = le16toh(acl.entries[i].e_tag);
        uint32_t id = tag == ACL_GROUP_OBJ ? file.st_gid : le32toh(acl.entries[i].e_id);
        bool is_group = tag == ACL_GROUP_OBJ || tag == ACL_GROUP;
        /* The mode's group bits are the ACL's mask. */
        bool is_allowed = le16toh(acl.entries[i].e_perm) & file.st_mode >> 3 & permission;

        if (tag == ACL_USER && id == rights->uid)
            return is_allowed;
        if (is_group && is_in_group(rights, id)) {
            is_member = true;
            a_group_allows |= is_allowed;
        } else if (is_group ? !rights->groups.size : tag == ACL_USER && rights->uid == ANY_USER) {
            all_allow &= is_allowed;
        }
    }
    return count > 0 && (is_member ? a_group_allows : all_allow && file.st_mode & permission);
}

static bool read_link(int fd, char path[PATH_MAX])
{
    ssize_t size = readlink(fd_path(fd).text, path, PATH_MAX - 1);

    path[MAX(size, 0)] = '\0';
    return size > 0;
}

static bool are_one_file(int a, int b)
{
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool rights_allow_reading(const struct rights *rights, int root, int file)
{
    char root_path[PATH_MAX], file_path[PATH_MAX], *rest = NULL;

    if (rights->uid == 0)
        return true;
    if (!read_link(root, root_path) || !read_link(file, file_path) || !starts_with(file_path, root_path))
        return false;

    /* The path is only a guide: what counts is that this walk, which follows no link, ends at the file. */
    AUTO_CLOSE int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *name = strtok_r(file_path + strlen(root_path), "/", &rest); name;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int folder = take_fd(&at);

        if (!allows(rights, folder, ACL_EXECUTE))
            return false;
        at = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return are_one_file(at, file) && allows(rights, file, ACL_READ);
}
