#include "wire/address.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

int socket_address_of(const char *path, struct sockaddr_un *out, struct error *error)
{
    size_t length = strlen(path);

    if (length == 0 || length >= sizeof(out->sun_path))
        return error_set(error, -ENAMETOOLONG,
                         "the socket path '%s' must have 1 to %zu bytes; choose another with --socket", path,
                         sizeof(out->sun_path) - 1);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path, path, length + 1);
    return 0;
}

uint32_t own_pid_namespace(void)
{
    struct stat namespace;

    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}
