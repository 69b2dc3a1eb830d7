/* faultd.conf. What --check-config prints of a file must read back as the same settings. */
#include "base/text.h"
#include "fuzz.h"
#include "options/config_file.h"
#include "options/table.h"

#include <stdio.h>
#include <sys/mman.h>

static int read_config(const void *data, size_t size, struct options *options)
{
    AUTO_CLOSE int fd = memfd_create("config", MFD_CLOEXEC);
    struct error error = {0};
    char path[32];

    FUZZ_CHECK(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int r = config_file_read(path, options, &error);
    FUZZ_CHECK(r == 0 || strstr(error.text, path));
    return r;
}

/* Any other text is printed with escapes, which the file does not have. */
static bool is_printable(const char *text)
{
    AUTO_BUFFER struct buffer shown = {0};

    text_append_printable(&shown, text);
    return streq(shown.data ?: "", text);
}

static void check_reads_back(const struct option_entry *entry, const struct options *options)
{
    const char *text = entry->type == OPTION_TEXT ? *(const char **)((char *)options + entry->offset) : NULL;
    AUTO_OPTIONS struct options again = options_defaults();
    AUTO_BUFFER struct buffer line = {0};

    if (option_is_equal(entry, options, &again) || (text && !is_printable(text)))
        return;
    buffer_printf(&line, "%s = ", entry->name);
    option_format(entry, options, &line);
    FUZZ_CHECK(read_config(line.data, line.size, &again) == 0 && option_is_equal(entry, options, &again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_OPTIONS struct options options = options_defaults();

    if (read_config(data, size, &options) < 0)
        return 0;
    for (const struct option_entry *entry = option_table; entry->name; entry++)
        check_reads_back(entry, &options);
    options_finish(&options, NULL);
    return 0;
}
