/* A place is an instruction's file and offset, whichever process ran it. These find the place of an address.
 */
#pragma once

#include "capture/capture.h"
#include "record/jvms.h"
#include "record/tasks.h"

/* What a lookup needs besides the process. */
struct place_finder {
    struct live_profile *live;
    struct files *files;
    struct capture *capture;
    struct jvms *jvms;
    bool may_wait; /* for a worker; otherwise what is known must do */
};

struct code_address {
    uint64_t ip;
    bool is_return;
    uint64_t time;
    const struct piece *piece; /* that holds it, or NULL */
};

/* The piece whose file and origin the code in `piece` comes from, usually itself. NULL for generated code. */
const struct piece *program_of_code(const struct address_space *space, const struct piece *piece);

/*
 * `*place` is 0 where no code is mapped. Returns 0, or -EAGAIN while a worker is being asked. Lowers
 * `valid_until_ns` for generated code, whose name can change.
 */
int place_of_user_code(const struct place_finder *finder, const struct process *process,
                       struct code_address code, uint32_t *place, int64_t *valid_until_ns);
uint32_t place_of_kernel_code(const struct place_finder *finder, uint64_t ip, bool is_return);
