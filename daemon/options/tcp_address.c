#include "options/tcp_address.h"

#include "base/parse.h"

#include <stdio.h>

int tcp_address_parse(const char *address, struct tcp_address *out, struct error *error)
{
    const char *colon = strrchr(address, ':');
    size_t length = colon ? colon - address : 0;
    bool is_bracketed = length > 2 && address[0] == '[' && address[length - 1] == ']';
    uint64_t port = 0;

    if (!colon || length >= sizeof(out->host) || (!is_bracketed && strcspn(address, ":[]") < length) ||
        parse_unsigned(colon + 1, UINT16_MAX, &port) < 0)
        return error_set(error, -EINVAL,
                         "--metrics-listen does not take '%s'; give ADDR:PORT, such as 127.0.0.1:9787, "
                         "[::1]:9787, or :9787 for every address",
                         address);
    snprintf(out->host, sizeof(out->host), "%.*s", (int)length - 2 * is_bracketed, address + is_bracketed);
    out->port = colon + 1;
    return 0;
}
