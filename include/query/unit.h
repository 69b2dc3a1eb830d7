/* The systemd unit that a cgroup belongs to. */
#pragma once

#include "model/profile.h"

/* The innermost unit in the cgroup's path; 0 if there is none. */
text_id unit_of_cgroup(struct profile *profile, text_id cgroup);
