#include "recordings/symbol_file.h"

#include "base/text.h"
#include "recordings/input/lines.h"

static int gather_line(void *context, struct lines *lines)
{
    struct buffer *text = context;

    if (!symbol_list_knows_line(lines->text))
        return lines_reject(lines, "it is not 'ADDRESS TYPE NAME'");
    buffer_append(text, lines->text, lines->size);
    if (buffer_append(text, "\n", 1) < 0)
        return lines_fail(lines, "the list is too large to hold in memory");
    return 0;
}

int symbol_file_read(const char *path, bool strict, struct symbol_list **out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {.limit = SYMBOL_LIST_MAX_BYTES};
    struct error cause = {0};
    int r = lines_read_file(path, strict, gather_line, &text, error);

    if (r < 0)
        return r;
    r = symbol_list_parse(text.data, text.size, out, &cause);
    if (r < 0)
        return error_set(error, r, "%s: %s", path, cause.text);
    if (!symbol_list_count(*out)) {
        error_format(&cause, "%s gives no addresses; read /proc/kallsyms as root", path);
        text_print_message("faultctl", cause.text);
    }
    return 0;
}
