/* gzip, zstd, UTF-16, line ends and the detection of formats. */
#include "fuzz.h"
#include "recordings/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_recording(NULL, data, size);
    return 0;
}
