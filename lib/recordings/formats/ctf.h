/*
 * CTF is the Common Trace Format, which LTTng writes. These wrap libbabeltrace2 for the reader in ctf.c.
 */
#pragma once

#include "base/error.h"
#include "recordings/formats/payload.h"

#include <babeltrace2/babeltrace.h>

/* Calls `take` for each message of every trace under `folder`, in time order, until it fails. */
int ctf_iterate(const char *folder, int (*take)(void *context, const bt_message *message), void *context,
                struct error *error);

/* The member of a structure; NULL if either is missing. */
const bt_field *ctf_member(const bt_field *structure, const char *name);
bool ctf_integer(const bt_field *structure, const char *name, uint64_t *out);
/* NULL if there is no such string. */
const char *ctf_string(const bt_field *structure, const char *name);
/* Decodes the bt_event in `source`. Nested members are named "outer.inner". */
void ctf_decode(const struct event *event, struct fields *out);
