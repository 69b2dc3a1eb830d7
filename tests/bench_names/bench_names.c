/* bench_names FILE...: the CPU time of unwind rules and names at random places in each file's .text. */
#include "base/clock.h"
#include "symbols/object_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define PLACES 20000

static int open_debug_file(void *context UNUSED, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static void look_up(struct object_file *file, uint64_t offset, bool wants_name)
{
    struct unwind_rule rule;
    struct code_name name;

    if (wants_name)
        object_file_name(file, offset, false, &name);
    else
        object_file_rule(file, offset, false, &rule);
}

static bool measure(const char *path, bool wants_name)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    int64_t began = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct object_section text = {.name = ""};
    uint64_t random = 1;

    if (object_file_open(open_debug_file(NULL, path), path, (struct debug_opener){open_debug_file, NULL},
                         &file) < 0)
        return false;
    for (unsigned i = 0; !streq(text.name, ".text"); i++)
        if (!object_file_section(file, i, &text))
            return false;
    look_up(file, text.offset + text.size / 2, wants_name);
    int64_t warm = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

    for (unsigned i = 0; i < PLACES; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        look_up(file, text.offset + (random >> 24) % text.size, wants_name);
    }
    printf("%s: first %s %.1f ms, then %.1f us each\n", path, wants_name ? "name" : "rule",
           (double)(warm - began) / MILLISECOND,
           (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - warm) / MICROSECOND / PLACES);
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!measure(argv[i], false) || !measure(argv[i], true)) {
            (void)fprintf(stderr, "%s is not an ELF file with a .text section\n", argv[i]);
            return EXIT_FAILURE;
        }
    return EXIT_SUCCESS;
}
