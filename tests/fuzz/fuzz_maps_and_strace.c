/* Lines of /proc/PID/maps, then after an empty line those of strace. */
#include "fuzz.h"
#include "recordings/tally/address_space.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(stream_free) struct stream *stream = NULL;
    struct address_space space = {0};
    struct strace_reader strace = {.space = &space};

    FUZZ_CHECK(profile_new(&profile) == 0 && stream_from_memory(data, size, &stream) == 0);
    struct lines lines = {.stream = stream, .name = "input"};
    while (lines_next(&lines) > 0 && lines.size)
        maps_read_line(&space, profile, &lines);
    address_space_seal(&space);
    while (lines_next(&lines) > 0)
        strace_read_line(&strace, &lines);
    for (size_t i = 0; i < space.count; i++) {
        FUZZ_CHECK(address_space_find(&space, space.regions[i].start) == &space.regions[i]);
        FUZZ_CHECK(address_space_find(&space, space.regions[i].end) != &space.regions[i]);
    }
    address_space_release(&space);
    lines_release(&lines);
    return 0;
}
