/* The TCP address that --metrics-listen names. */
#pragma once

#include "base/error.h"

#include <netdb.h>

#define ADDRESS_TEXT_SIZE 80

/* Takes HOST:PORT, [IPV6]:PORT, or :PORT for every address. It looks no name up. */
int address_check(const char *address, struct error *error);
/* Returns the listening socket, and what it is bound to: port 0 has become a real one. */
int address_listen(const char *address, char bound[ADDRESS_TEXT_SIZE], struct error *error);
