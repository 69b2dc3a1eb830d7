#include "serve/listener.h"

#include "wire/address.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct listener {
    int fd;
    struct sockaddr_un address;
    struct stat file;
};

int listener_check(const char *path, struct error *error)
{
    struct sockaddr_un address;
    struct stat file;
    int r = socket_address_of(path, &address, error);

    if (r < 0 || lstat(path, &file) < 0)
        return r;
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, -ENOTSOCK, "%s exists and is not a socket; choose another path with --socket",
                         path);
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 && errno == ECONNREFUSED)
        return 0;
    return error_set(error, -EADDRINUSE,
                     "another faultd is already running at %s; stop it, or choose another path with --socket",
                     path);
}

/* Held while the socket is replaced, so that of two daemons that start together only one gets it. */
static int lock_folder(const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    const char *folder = copy ? dirname(copy) : ".";

    mkdir(folder, 0755);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; fd >= 0 && attempt < 100 && flock(fd, LOCK_EX | LOCK_NB) < 0; attempt++)
        usleep(10000);
    return fd;
}

int listener_new(const char *path, struct listener **out, struct error *error)
{
    AUTO_FREE struct listener *listener = calloc(1, sizeof(*listener));
    AUTO_CLOSE int lock = lock_folder(path);
    int r = listener ? listener_check(path, error) : error_set(error, -ENOMEM, "out of memory");

    if (r < 0)
        return r;
    socket_address_of(path, &listener->address, NULL);
    unlink(path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0111); /* Rights go by who connects. */
    r = fd < 0 ? -1 : bind(fd, (struct sockaddr *)&listener->address, sizeof(listener->address));
    umask(mask);
    if (r < 0 || listen(fd, SOMAXCONN) < 0 || stat(path, &listener->file) < 0)
        return error_set(error, -errno, "cannot listen at %s: %s; choose another path with --socket", path,
                         strerror(errno));
    listener->fd = take_fd(&fd);
    *out = TAKE(listener);
    return 0;
}

void listener_free(struct listener *listener)
{
    struct stat file;

    if (!listener)
        return;
    if (stat(listener->address.sun_path, &file) == 0 && file.st_ino == listener->file.st_ino &&
        file.st_dev == listener->file.st_dev)
        unlink(listener->address.sun_path);
    close(listener->fd);
    free(listener);
}

int listener_fd(const struct listener *listener)
{
    return listener->fd;
}
