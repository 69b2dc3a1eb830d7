/* A tiny JIT: for each NAME, puts code at one address, lists it in its perf map, and writes to 100 pages. */
#include "../../workloads/workload.h"

#include <string.h>

int main(int argc, char **argv)
{
    static const unsigned char poke[] = {0xc6, 0x07, 0x01, 0xc3}; /* mov byte ptr [rdi], 1; ret */
    char *code = fresh_pages(1), path[64];

    MUST(mprotect(code, page_size(), PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    (void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");

    MUST(map != NULL);
    step("ready");
    for (int i = 1; i < argc; i++) {
        char *pages = fresh_pages(100);

        memcpy(code, poke, sizeof(poke));
        MUST(fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(poke), argv[i]) > 0 &&
             fflush(map) == 0);
        step("compiled");
        for (size_t page = 0; page < 100; page++)
            ((void (*)(char *))code)(pages + page * page_size());
        step("filled");
    }
    return fclose(map);
}
