/* Turns a code address into a frame: the file that was mapped there, and the offset in it. */
#include "record/stacks.h"

#include <errno.h>

static struct file *generated_code_of(struct recorder *recorder, const struct process *process)
{
    struct jit_owner owner = {
        .process = process->started * 31 + process->pid,
        .visible_pid = process->visible_pid,
        .own_pid = process->own_pid,
        .uid = process->uid,
        .started_ns = recorder_unix_ns(recorder, process->started),
    };

    return files_generated(recorder->files, &owner);
}

int frame_of_user_code(struct recorder *recorder, struct process *process, struct code_address code,
                       uint32_t *frame, int64_t *valid_until_ns)
{
    const struct piece *piece = piece_at(process, code.ip - code.is_return);
    struct file *generated =
        piece && !piece->file && piece->flags & MAPPING_EXEC ? generated_code_of(recorder, process) : NULL;
    struct frame_row row = {.ip = code.ip};
    int r = 0;

    if (generated) {
        struct moment when = {(int64_t)code.time, recorder_unix_ns(recorder, code.time)};
        int64_t until_ns = 0;

        r = file_generated_place(recorder->files, generated, code.ip, code.is_return, when, &row.place,
                                 &until_ns);
        *valid_until_ns = MIN(*valid_until_ns, until_ns);
    } else if (piece && piece->file) {
        row.place = file_place(recorder->files, piece->file, code.ip - piece->file_origin, code.is_return);
    }
    if (r == -EAGAIN && !recorder->impatient)
        return r;
    *frame = profile_put_frame(recorder->profile, &row);
    return 0;
}

uint32_t frame_of_kernel_code(struct recorder *recorder, uint64_t ip, bool is_return)
{
    struct file *kernel = files_kernel(recorder->files, ip, capture_shared(recorder->capture)->module_loads);
    uint32_t place = kernel ? file_place(recorder->files, kernel, ip, is_return) : 0;

    return profile_put_frame(recorder->profile, &(struct frame_row){ip, place});
}
