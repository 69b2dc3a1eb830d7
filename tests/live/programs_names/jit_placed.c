/*
 * jit_placed WHERE WHEN: runs generated code that writes to 100 pages. WHERE is "anonymous", "twice" (a memfd
 * with a view to write and a view to run) or a file's path. The perf map is written "before" or "after".
 */
#include "../../workloads/workload.h"

#include <fcntl.h>
#include <string.h>

/* push rbp; mov rbp, rsp; mov byte ptr [rdi], 1; pop rbp; ret */
static const unsigned char poke[] = {0x55, 0x48, 0x89, 0xe5, 0xc6, 0x07, 0x01, 0x5d, 0xc3};

static char *map_page(int protection, int flags, int fd)
{
    char *page = mmap(NULL, page_size(), protection, flags, fd, 0);

    MUST(page != MAP_FAILED);
    return page;
}

static char *place_code(const char *where)
{
    if (strcmp(where, "anonymous") == 0)
        return memcpy(map_page(PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1), poke,
                      sizeof(poke));
    if (strcmp(where, "twice") == 0) {
        int fd = memfd_create("code", 0);

        MUST(ftruncate(fd, (off_t)page_size()) == 0);
        memcpy(map_page(PROT_READ | PROT_WRITE, MAP_SHARED, fd), poke, sizeof(poke));
        return map_page(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
    }
    int fd = open(where, O_RDWR | O_CREAT, 0700);

    MUST(write(fd, poke, sizeof(poke)) == sizeof(poke));
    return map_page(PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);
}

static void write_map(const char *code)
{
    char path[64];

    (void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");

    MUST(map && fprintf(map, "%lx %zx generated_poke\n", (unsigned long)code, sizeof(poke)) > 0 &&
         fclose(map) == 0);
}

static SITE void run_code(const char *code)
{
    char *pages = fresh_pages(100);

    for (size_t page = 0; page < 100; page++)
        ((void (*)(char *))code)(pages + page * page_size());
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    step("ready");
    const char *code = place_code(argv[1]);

    if (strcmp(argv[2], "before") == 0)
        write_map(code);
    run_code(code);
    step("filled");
    if (strcmp(argv[2], "after") == 0)
        write_map(code);
    step("listed");
    return 0;
}
