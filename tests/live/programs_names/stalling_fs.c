/*
 * stalling_fs FILE FLAG MOUNTPOINT: a FUSE filesystem that shows FILE as /program. While the file FLAG
 * exists, it does not answer a request to open or read it.
 */
#define FUSE_USE_VERSION 31
#include "../../workloads/workload.h"

#include <fcntl.h>
#include <fuse3/fuse.h>
#include <string.h>

struct backing {
    int fd;
    const char *flag;
};

static const struct backing *backing(void)
{
    return fuse_get_context()->private_data;
}

static void stall(void)
{
    while (access(backing()->flag, F_OK) == 0)
        usleep(10000);
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    if (strcmp(path, "/program") == 0)
        return fstat(backing()->fd, status);
    *status = (struct stat){.st_mode = S_IFDIR | 0755, .st_nlink = 2};
    return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    (void)path;
    (void)file;
    stall();
    return 0;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset, struct fuse_file_info *file)
{
    (void)path;
    (void)file;
    stall();
    return (int)pread(backing()->fd, bytes, size, offset);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .getattr = get_attributes, .open = open_file, .read = read_file};

    MUST(argc == 4);
    struct backing shown = {open(argv[1], O_RDONLY), argv[2]};
    char *arguments[] = {argv[0], "-f", "-oallow_other", argv[3], NULL};

    MUST(shown.fd >= 0);
    return fuse_main(4, arguments, &operations, &shown);
}
