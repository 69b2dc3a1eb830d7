#include "record/places.h"

#include <errno.h>

int place_of_user_code(const struct place_finder *finder, const struct process *process,
                       struct code_address code, uint32_t *place, int64_t *valid_until_ns)
{
    const struct piece *piece = space_piece_at(&process->space, code.ip - code.is_return);
    struct file *generated = piece && !piece->file && piece->flags & MAPPING_EXEC
                                 ? files_generated(finder->files, &process->owner)
                                 : NULL;
    int r = 0;

    *place = 0;
    if (generated) {
        struct moment when = {(int64_t)code.time, live_unix_ns(finder->live, code.time)};
        int64_t until_ns = 0;

        r = file_generated_place(finder->files, generated, code.ip, code.is_return, when, place, &until_ns);
        *valid_until_ns = MIN(*valid_until_ns, until_ns);
    } else if (piece && piece->file) {
        *place = file_place(finder->files, piece->file, code.ip - piece->file_origin, code.is_return);
    }
    return r == -EAGAIN && finder->may_wait ? r : 0;
}

uint32_t place_of_kernel_code(const struct place_finder *finder, uint64_t ip, bool is_return)
{
    struct file *kernel = files_kernel(finder->files, ip, finder->shared->module_loads);

    return kernel ? file_place(finder->files, kernel, ip, is_return) : 0;
}
