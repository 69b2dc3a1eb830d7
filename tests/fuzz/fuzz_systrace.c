/* The sections of a systrace page. */
#include "fuzz.h"
#include "recordings/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(&systrace_reader, data, size);
    return 0;
}
