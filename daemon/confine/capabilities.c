#include "confine/capabilities.h"

#include "base/macros.h"

#include <errno.h>
#include <sys/prctl.h>

#define MASK_BITS 64

DEFINE_AUTO(cap_t, cap_free)

static uint64_t own_set(cap_flag_t set)
{
    AUTO(cap_free) cap_t own = cap_get_proc();
    uint64_t mask = 0;

    for (cap_value_t name = 0; own && name < MASK_BITS; name++) {
        cap_flag_value_t value = CAP_CLEAR;

        if (cap_get_flag(own, name, set, &value) == 0 && value == CAP_SET)
            mask |= CAPABILITY(name);
    }
    return mask;
}

uint64_t capabilities_effective(void)
{
    return own_set(CAP_EFFECTIVE);
}

/* The inheritable set becomes empty, and the ambient set with it. */
int capabilities_keep(uint64_t active, uint64_t reserve)
{
    AUTO(cap_free) cap_t wanted = cap_init();
    uint64_t permitted = own_set(CAP_PERMITTED) & (active | reserve);

    if (!wanted)
        return -ENOMEM;
    for (cap_value_t name = 0; name < MASK_BITS; name++) {
        if (permitted & CAPABILITY(name))
            cap_set_flag(wanted, CAP_PERMITTED, 1, &name, CAP_SET);
        if (permitted & active & CAPABILITY(name))
            cap_set_flag(wanted, CAP_EFFECTIVE, 1, &name, CAP_SET);
    }
    return cap_set_proc(wanted) < 0 ? -errno : 0;
}

int capabilities_bound(uint64_t kept)
{
    /* This needs CAP_SETPCAP, which only root has; no_new_privs alone does the job. */
    for (cap_value_t name = 0; name < MASK_BITS; name++)
        if (!(kept & CAPABILITY(name)))
            cap_drop_bound(name);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}
