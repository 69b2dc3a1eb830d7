#include "metrics/address.h"

#include "options/tcp_address.h"

#include <errno.h>
#include <stdio.h>

DEFINE_AUTO(struct addrinfo *, freeaddrinfo)

static int listen_at(const struct addrinfo *address)
{
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){false}, sizeof(int));
    return bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ? -errno
                                                                                            : take_fd(&fd);
}

/* Without a host, IPv6 serves both families. A name means its IPv4 address, if it has one. */
static int listen_at_best(const struct addrinfo *addresses, bool has_host)
{
    int preferred = has_host ? AF_INET : AF_INET6, r = -EAFNOSUPPORT;

    for (int wants_preferred = true; wants_preferred >= false; wants_preferred--)
        for (const struct addrinfo *address = addresses; address; address = address->ai_next)
            if ((r == -EAFNOSUPPORT || r == -EADDRNOTAVAIL) &&
                (address->ai_family == preferred) == wants_preferred)
                r = listen_at(address);
    return r;
}

static void describe(int fd, char text[ADDRESS_TEXT_SIZE])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[64] = "", port[8] = "";

    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, ADDRESS_TEXT_SIZE, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int address_listen(const char *address, char bound[ADDRESS_TEXT_SIZE], struct error *error)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    AUTO(freeaddrinfo) struct addrinfo *found = NULL;
    struct tcp_address parts;
    int r = tcp_address_parse(address, &parts, error);

    if (r < 0)
        return r;
    r = getaddrinfo(*parts.host ? parts.host : NULL, parts.port, &hints, &found);
    int fd = r ? -EADDRNOTAVAIL : listen_at_best(found, *parts.host);
    if (fd < 0)
        return error_set(error, fd, "cannot listen at %s: %s; choose another address with --metrics-listen",
                         address, r ? gai_strerror(r) : strerror(-fd));
    describe(fd, bound);
    return fd;
}
