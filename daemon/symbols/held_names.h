/* Requests for most names are held for up to a second, since many at once cost far less than a few often. */
#pragma once

#include "symbols/files.h"

/* Sends them now. Whoever waits for names calls this each time that they are not there yet. */
void files_hurry_names(struct files *files);
