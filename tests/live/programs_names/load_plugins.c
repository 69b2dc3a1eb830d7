/* For each LIBRARY FUNCTION pair: loads it, lets it write to 100 pages, and unloads it. */
#include "../../workloads/workload.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    char *pages = fresh_pages((size_t)argc * 100);

    step("ready");
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);

        MUST(library != NULL);
        void (*fill)(char *, size_t) = dlsym(library, argv[i + 1]);

        MUST(fill != NULL);
        fill(pages + (size_t)i * 100 * page_size(), 100);
        MUST(dlclose(library) == 0);
        step("%p", (void *)fill);
    }
    return 0;
}
