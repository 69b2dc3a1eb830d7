/* A perf-PID.map, read as it grows: one half, then the other. */
#include "fuzz.h"
#include "symbols/code_name.h"
#include "symbols/jit_map.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("map", MFD_CLOEXEC);
    AUTO(jit_map_free) struct jit_map *map = NULL;
    const size_t borders[] = {0, size / 2, size};

    FUZZ_CHECK(fd >= 0 && jit_map_open(dup(fd), &map) == 0);
    for (int half = 0; half < 2; half++) {
        size_t part = borders[half + 1] - borders[half];

        FUZZ_CHECK(write(fd, data + borders[half], part) == (ssize_t)part && jit_map_refresh(map) == 0);
        for (uint64_t address = 0x1000; address < 0x1100; address += 0x10) {
            const char *name = jit_map_find(map, address, half ? INT64_MAX : 0);

            FUZZ_CHECK(!name || (*name && strlen(name) < CODE_NAME_MAX_TEXT));
        }
    }
    return 0;
}
