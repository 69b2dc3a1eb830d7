#include "history/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK_ATTEMPTS 50
#define LOCK_PAUSE_US 10000

static int make_with_parents(const char *path)
{
    AUTO_FREE char *parent = strdup(path);

    if (!parent)
        return -ENOMEM;
    for (char *slash = parent; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        mkdir(parent, 0755);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

/* A daemon that was just killed may hold the lock a moment longer. Without lock support, it counts as free.
 */
static bool is_taken(int fd)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return false;
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

int state_directory_open(const char *path, int *out, struct error *error)
{
    int r = make_with_parents(path);
    AUTO_CLOSE int fd = r < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) {
        r = r ?: -errno;
        return error_set(error, r, "cannot keep history in %s: %s; give --state-dir a directory", path,
                         strerror(-r));
    }
    if (is_taken(fd))
        return error_set(error, -EBUSY,
                         "another faultd keeps its history in %s; stop it, or give another --state-dir",
                         path);
    *out = take_fd(&fd);
    return 0;
}
