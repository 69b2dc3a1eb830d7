#include "helper/packets.h"

#include <errno.h>
#include <sys/socket.h>

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int packet_send(int socket, const void *data, size_t size, int fd, int flags)
{
    union fd_control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

    if (fd >= 0) {
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

ssize_t packet_receive(int socket, void *data, size_t size, int *fd)
{
    union fd_control control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = fd ? CMSG_LEN(sizeof(int)) : 0,
    };
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

    if (fd)
        *fd = -1;
    if (received < 0)
        return -errno;
    if (fd && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return received;
}

int packet_socket_pair(int *ours, int *theirs)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    *ours = pair[0];
    *theirs = pair[1];
    return 0;
}
