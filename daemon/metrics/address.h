/* The listening socket at the address that --metrics-listen names. */
#pragma once

#include "base/error.h"

#define ADDRESS_TEXT_SIZE 80

/* Returns the socket or a negative errno. `bound` gets its address, in which port 0 has become a real one. */
int address_listen(const char *address, char bound[ADDRESS_TEXT_SIZE], struct error *error);
