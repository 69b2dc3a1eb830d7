/* The parts of a trace.dat that we read ourselves: its options, chunks and pages. */
#include "fuzz.h"
#include "recordings/formats/dat_records.h"

#include <sys/mman.h>

static int touch_record(void *sum, struct tep_record *record)
{
    for (int i = 0; i < record->size; i++)
        *(unsigned *)sum += ((const uint8_t *)record->data)[i];
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(tally_free) struct tally *tally = NULL;
    const struct tally_setup setup = {.options = &(struct recording_options){0}};
    struct dat_options options = {0};
    unsigned sum = 0;

    FUZZ_CHECK(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    FUZZ_CHECK(profile_new(&profile) == 0 &&
               tally_new(profile, &setup, (struct tally_traits){0}, &tally) == 0);
    if (dat_options_read(fd, tally, &options) >= 0)
        dat_records_read(fd, &options, size & 1 ? 4 : 8, touch_record, &sum, &(struct progress){0});
    buffer_release(&options.cpus);
    return 0;
}
