/* Opens and finishes a call's output. */
#include "output/destination.h"

#include "base/output_file.h"
#include "base/parse.h"
#include "cli/verb.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* Opening a pipe twice would end its reader, so none is tried. */
int destination_check(struct call *call, const char *path)
{
    AUTO(output_file_free) struct output_file *file = NULL;
    struct stat status;

    if (!path || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return 0;
    return output_file_open(path, &file, &call->error);
}

int destination_open(struct call *call, struct destination *out)
{
    *out = (struct destination){.stream = call->verb->takes_command ? stderr : stdout};

    int r = call->output ? output_file_open(call->output, &out->file, &call->error) : 0;
    if (r < 0)
        return r;
    if (out->file)
        out->stream = output_file_stream(out->file);
    if (call->format->is_binary && isatty(fileno(out->stream)))
        return call_misuse(call, "%s is a binary format; name a file with -o", call->format->name);
    return 0;
}

int destination_write(struct call *call, struct destination *destination, struct buffer *text)
{
    if (text->error)
        return text->error;
    if (text->size && fwrite(text->data, 1, text->size, destination->stream) != text->size)
        return error_set(&call->error, -EIO, "cannot write %s: %s", call->output ?: "the output",
                         strerror(errno));
    buffer_clear(text);
    return 0;
}

size_t destination_width(const struct destination *destination)
{
    const char *variable = destination->file ? NULL : getenv("COLUMNS");
    struct winsize size;
    uint64_t columns;

    if (ioctl(fileno(destination->stream), TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    if (variable && parse_unsigned(variable, UINT16_MAX, &columns) >= 0 && columns)
        return columns;
    return SIZE_MAX;
}

int destination_commit(struct call *call, struct destination *destination)
{
    if (destination->file)
        return output_file_commit(destination->file, &call->error);
    if (fflush(destination->stream) != 0 || ferror(destination->stream))
        return error_set(&call->error, -EIO, "cannot write the output: %s", strerror(errno));
    return 0;
}

void destination_release(struct destination *destination)
{
    output_file_free(TAKE(destination->file));
}
