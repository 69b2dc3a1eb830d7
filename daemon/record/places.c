#include "record/places.h"

#include "symbols/demangle.h"

#include <errno.h>

/* Loaders map programs privately. A JIT maps its code shared so that it can write through a second mapping.
 */
static bool is_from_program(const struct piece *piece)
{
    return piece && piece->file && !(piece->flags & MAPPING_SHARED) && !file_is_not_elf(piece->file);
}

/*
 * To get huge pages, a program may replace its code with a copy. If that was not seen, what is left around
 * the copy tells its place in the file: either more of the code, or parts on both sides that lie as they do
 * in the file.
 */
static const struct piece *original_of(const struct address_space *space, const struct piece *copy)
{
    const struct piece *below = space_piece_at(space, copy->range.start - 1);
    const struct piece *above = space_piece_at(space, copy->range.end);

    if (is_from_program(above) && above->flags & MAPPING_EXEC && above->file_origin <= copy->range.start)
        return above;
    if (!is_from_program(below) || below->flags & MAPPING_VDSO)
        return NULL;
    return below->flags & MAPPING_EXEC ||
                   (above && above->file == below->file && above->file_origin == below->file_origin)
               ? below
               : NULL;
}

const struct piece *program_of_code(const struct address_space *space, const struct piece *piece)
{
    return is_from_program(piece) || !(piece->flags & MAPPING_EXEC) ? piece : original_of(space, piece);
}

static int generated_place(const struct place_finder *finder, const struct process *process,
                           const struct piece *piece, struct code_address code, uint32_t *place,
                           int64_t *valid_until_ns)
{
    struct file *generated = files_generated(finder->files, &process->owner);
    struct moment when = {(int64_t)code.time, live_unix_ns(finder->live, code.time)};
    int64_t until_ns = 0;

    if (!generated)
        return 0;
    int r = file_generated_place(finder->files, generated, code.ip, code.is_return, when, place, &until_ns);
    *valid_until_ns = MIN(*valid_until_ns, until_ns);
    /* Without a name, a file and an offset in it say more than an address. */
    if (piece->file && !(piece->flags & MAPPING_PATHLESS) &&
        !profile_place(live_rows(finder->live), *place)->symbol)
        *place = file_unlisted_place(finder->files, generated, code.ip, code.is_return, piece->file,
                                     code.ip - piece->file_origin);
    return r == -EAGAIN && finder->may_wait ? r : 0;
}

int place_of_user_code(const struct place_finder *finder, const struct process *process,
                       struct code_address code, uint32_t *place, int64_t *valid_until_ns)
{
    const struct piece *piece = code.piece;
    const struct piece *program = piece ? program_of_code(&process->space, piece) : NULL;

    *place = 0;
    if (piece && !program && jvms_find_site(finder->jvms, process, code.ip, place))
        *valid_until_ns = (int64_t)code.time;
    else if (piece && !program)
        return generated_place(finder, process, piece, code, place, valid_until_ns);
    if (program && program->file)
        *place = file_place(finder->files, program->file, code.ip - program->file_origin, code.is_return);
    return 0;
}

uint32_t place_of_kernel_code(const struct place_finder *finder, uint64_t ip, bool is_return)
{
    struct profile *profile = live_rows(finder->live);
    struct file *kernel = files_kernel(finder->files, ip, capture_shared(finder->capture)->module_loads);
    uint32_t known_count = profile_count(profile, TABLE_PLACES);
    uint32_t place = kernel ? file_place(finder->files, kernel, ip, is_return) : 0;
    const char *symbol =
        place > known_count ? capture_kernel_function(finder->capture, ip - is_return) : NULL;
    char demangled[CODE_NAME_MAX_TEXT];

    if (symbol && is_mangled(symbol)) {
        demangle(symbol, demangled);
        symbol = demangled;
    }
    if (symbol)
        profile_name_place(profile, place, &(struct code_name){.level_count = 1, .levels = {{symbol, NULL}}});
    return place;
}
