#include "capture/scope.h"

#include "capture/refusal.h"
#include "wire/address.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

DEFINE_AUTO(FILE *, fclose)

int scope_check(const struct options *options, struct error *error)
{
    char magic[2];

    if (refusal_check_capabilities(error) < 0)
        return -EPERM;
    AUTO_CLOSE int btf = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    if (btf < 0 || read(btf, magic, sizeof(magic)) != sizeof(magic))
        return error_set(error, -ENOENT,
                         "this kernel offers no BTF at " KERNEL_BTF
                         "; use Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF");
    if (!own_pid_namespace())
        return error_set(error, -ENOENT, "cannot read /proc/self/ns/pid; mount /proc");
    if (!options->pid || syscall(SYS_tgkill, options->pid, options->pid, 0) == 0 || errno == EPERM)
        return 0;
    if (kill((pid_t)options->pid, 0) == 0)
        return error_set(error, -ESRCH, "%u is a thread, not a process; give its process's PID",
                         options->pid);
    return error_set(error, -ESRCH, "no process has PID %u; check it with ps", options->pid);
}

bool scope_has_memory_on_v1(void)
{
    AUTO(fclose) FILE *file = fopen("/proc/self/cgroup", "re");
    AUTO_FREE char *line = NULL;
    char controllers[256];

    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        if (sscanf(line, "%*u:%255[^:]", controllers) == 1 && strstr(controllers, "memory"))
            return true;
    return false;
}

int scope_open_cgroup(const char *path, uint64_t *memory_cgroup_id, struct error *error)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                         "/sys/fs/cgroup/memory/"};

    for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
        char full[PATH_MAX];
        struct statfs filesystem;
        struct stat folder;

        snprintf(full, sizeof(full), "%s%s", mounts[i], path);
        AUTO_CLOSE int fd = *path ? open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (fd < 0 || fstatfs(fd, &filesystem) < 0 || fstat(fd, &folder) < 0)
            continue;
        bool is_memory =
            filesystem.f_type == CGROUP_SUPER_MAGIC && faccessat(fd, "memory.stat", F_OK, 0) == 0;
        *memory_cgroup_id = is_memory ? folder.st_ino : 0;
        if (is_memory || filesystem.f_type == CGROUP2_SUPER_MAGIC)
            return take_fd(&fd);
    }
    return error_set(
        error, -ENOENT,
        "%s is not a cgroup v2 folder, or one of cgroup v1's memory controller; give the path after "
        "'0::' or 'memory:' in /proc/PID/cgroup",
        path);
}
