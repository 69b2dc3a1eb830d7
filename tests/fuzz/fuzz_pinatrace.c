/* Pin's accesses. */
#include "fuzz.h"
#include "recordings/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(&pinatrace_reader, data, size);
    return 0;
}
