/* The latest single hypercalls. They stay outside the profile, so that folding need not copy them. */
#pragma once

#include "model/profile.h"

struct window;

/* Its memory is touched only as it fills. Returns 0 or -ENOMEM. */
int window_new(size_t bytes, struct window **out);
void window_free(struct window *window);

/* Returns true if that pushed the oldest one out, and gives its time. `sequence` is the window's to set. */
bool window_add(struct window *window, const struct hypercall_log_row *call, int64_t *dropped_ns);
void window_visit_roots(struct window *window, root_visitor *visitor, void *state);
void window_export(const struct window *window, struct profile *profile);
