/* The samples and call chains of perf script. */
#include "fuzz.h"
#include "recordings/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(&perf_script_reader, data, size);
    return 0;
}
