/* Who is at the other end of a connection, as the kernel recorded it when they connected. */
#include "serve/client.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>

#define TRUSTED_GROUP "faultd"

/* Not for the event loop: a directory service may take its time. */
gid_t find_trusted_group(void)
{
    const struct group *group = getgrnam(TRUSTED_GROUP);

    return group ? group->gr_gid : (gid_t)-1;
}

static bool has_supplementary_group(int fd, gid_t wanted)
{
    socklen_t size = 0;

    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* It fails, and gives the size. */
    AUTO_FREE gid_t *groups = size ? malloc(size) : NULL;
    if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(*groups); i++)
        if (groups[i] == wanted)
            return true;
    return false;
}

int peer_identify(int fd, gid_t trusted_group, uint32_t *uid)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;
    *uid = peer.uid;
    if (peer.uid == 0 || peer.uid == geteuid())
        return 1;
    return trusted_group != (gid_t)-1 &&
           (peer.gid == trusted_group || has_supplementary_group(fd, trusted_group));
}
