#include "probe.h"

#include "python_code.h"
#include "symbols/object_file.h"

#define TYPE_BASIC_SIZE_OFFSET 32
#define RELEASE_CANDIDATE 0xc /* from then on a version's structures are frozen */
#define MAX_LOOP_SIZE (1 << 20)
#define MAX_JUMPS 4096
#define FEWEST_JUMPS 8
#define JUMP_SIZE 6

static uint64_t number_at(struct object_file *file, const char *name, size_t offset, size_t size)
{
    struct object_symbol symbol;
    size_t available = 0;
    uint64_t value = 0;
    const uint8_t *bytes = object_file_export(file, name, &symbol)
                               ? object_file_bytes(file, symbol.address + offset, &available)
                               : NULL;

    if (bytes && available >= size)
        memcpy(&value, bytes, size);
    return value;
}

/* Before 3.11 no symbol holds the version, but each brought functions of its own. */
static uint32_t version_of(struct object_file *file)
{
    uint64_t number = number_at(file, "Py_Version", 0, sizeof(uint32_t));
    struct object_symbol symbol;

    if (number)
        return number >> 24 == 3 && (number >> 4 & 0xf) >= RELEASE_CANDIDATE ? number >> 16 & 0xff : 0;
    if (object_file_export(file, "Py_NewRef", &symbol))
        return 10;
    return object_file_export(file, "PyFrame_GetBack", &symbol) ? 9 : 0;
}

/* A free-threaded build, one that traces references, and most forks have code objects of another size. */
static bool is_regular_build(struct object_file *file, uint32_t version)
{
    static const uint8_t code_sizes[PYTHON_NEWEST - PYTHON_OLDEST + 1] = {176, 176, 184, 192, 200, 208};

    return version >= PYTHON_OLDEST && version <= PYTHON_NEWEST &&
           number_at(file, "PyCode_Type", TYPE_BASIC_SIZE_OFFSET, sizeof(uint64_t)) ==
               code_sizes[version - PYTHON_OLDEST];
}

static int compare_addresses(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The targets of what look like x86's conditional jumps, from the function to other code. */
static size_t find_jumps_out(struct object_file *file, struct object_symbol function, uint64_t *targets)
{
    size_t size = 0, count = 0, available = 0;
    const uint8_t *code = object_file_bytes(file, function.address, &size);

    size = MIN(size, MIN(function.size, MAX_LOOP_SIZE));
    for (size_t at = 0; at + JUMP_SIZE <= size && count < MAX_JUMPS; at++) {
        int32_t distance = 0;

        if (code[at] != 0x0f || (code[at + 1] & 0xf0) != 0x80)
            continue;
        memcpy(&distance, code + at + 2, sizeof(distance));
        uint64_t target = function.address + at + JUMP_SIZE + distance;
        if (target - function.address >= function.size && object_file_bytes(file, target, &available))
            targets[count++] = target;
    }
    return count;
}

/*
 * GCC moves a function's rare paths to a ".cold" part, whose name stripping removes. Nearly all jumps out of
 * the function lead there. The others are bytes that only look like jumps.
 */
static struct object_symbol find_cold_part(struct object_file *file, struct object_symbol function)
{
    uint64_t targets[MAX_JUMPS], start = UINT64_MAX, end = 0;
    size_t count = find_jumps_out(file, function, targets);

    if (count < FEWEST_JUMPS)
        return (struct object_symbol){0};
    qsort(targets, count, sizeof(*targets), compare_addresses);
    for (size_t i = 0; i < count; i++) {
        struct object_symbol span;

        if (targets[i] - targets[count / 2] + function.size < 2 * function.size &&
            object_file_unwind_span(file, targets[i], &span)) {
            start = MIN(start, span.address);
            end = MAX(end, span.address + span.size);
        }
    }
    if (start >= end)
        return (struct object_symbol){0};
    return (struct object_symbol){start, end - start, start - function.address + function.offset};
}

bool python_probe(struct object_file *file, struct runtime_build *out)
{
    struct object_symbol loop;

    if (!object_file_export(file, "_PyEval_EvalFrameDefault", &loop))
        return false;
    uint32_t version = version_of(file);

    out->version = is_regular_build(file, version) ? version : 0;
    if (out->version != 9) /* From 3.10 the frames themselves say which native call runs them. */
        return true;
    struct object_symbol cold = find_cold_part(file, loop);
    out->loop[0] = (struct file_span){loop.offset, loop.size};
    out->loop[1] = (struct file_span){cold.offset, cold.size};
    return true;
}
