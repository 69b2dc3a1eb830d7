/*
 * inih, as its authors configure it, misreads files that are valid here. It cuts a line at 199 bytes, which
 * the cgroup of a Kubernetes container exceeds; ends a quoted value at " ;"; keeps " # comment" in the value;
 * and joins an indented setting to the one before. Only Debian's build of it can be told otherwise.
 */
#include "options/config_file.h"

#include "base/buffer.h"
#include "options/table.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#define MAX_FILE_SIZE (256 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *trim(char *text)
{
    while (isspace((unsigned char)*text) || starts_with(text, NO_BREAK_SPACE))
        text += isspace((unsigned char)*text) ? 1 : strlen(NO_BREAK_SPACE);
    for (size_t size = strlen(text); size; text[size] = '\0') {
        if (isspace((unsigned char)text[size - 1]))
            size--;
        else if (ends_with(text, NO_BREAK_SPACE))
            size -= strlen(NO_BREAK_SPACE);
        else
            break;
    }
    return text;
}

/* A comment starts a line, or follows a space outside quotes. */
static void cut_comment(char *line)
{
    char quote = 0;

    for (char *at = line; *at; at++) {
        bool starts_word = at == line || isspace((unsigned char)at[-1]);

        if (*at == quote && at[1] == quote) {
            at++;
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || *at == '\'') && (starts_word || at[-1] == '=')) {
            quote = *at;
        } else if (!quote && (*at == '#' || *at == ';') && starts_word) {
            *at = '\0';
            return;
        }
    }
}

/* Inside quotes, two of them stand for one. NULL if they are not closed at the end. */
static char *unquote(char *value)
{
    char quote = *value, *to = value;

    if (quote != '"' && quote != '\'')
        return value;
    for (const char *from = value + 1; *from; *to++ = *from++)
        if (*from == quote && *++from != quote) {
            *to = '\0';
            return *from ? NULL : value;
        }
    return NULL;
}

/* Also takes --max-memory, max_memory and MAX_MEMORY. */
static const struct option_entry *find_entry(const char *name)
{
    name += starts_with(name, "--") ? 2 : 0;
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        size_t i = 0;

        while (name[i] && entry->name[i] == (name[i] == '_' ? '-' : tolower((unsigned char)name[i])))
            i++;
        if (!name[i] && !entry->name[i])
            return entry;
    }
    return NULL;
}

static int apply_line(char *line, struct options *options, struct error *error)
{
    line = trim(line);
    cut_comment(line);

    const char *name = trim(strsep(&line, "="));
    const struct option_entry *entry = find_entry(name);
    if (!*name && !line)
        return 0;
    if (!*name || (!line && !(entry && entry->type == OPTION_FLAG)))
        return error_set(error, -EINVAL, "cannot read '%.80s'; write NAME = VALUE, or # before a comment",
                         *name ? name : "=");
    if (!entry)
        return error_set(error, -EINVAL, "there is no setting '%.80s'; 'faultd --print-config' lists them",
                         name);
    if (entry->place == COMMAND_LINE_ONLY)
        return error_set(error, -EINVAL, "%s is only for the command line; remove it", entry->name);

    const char *value = line ? unquote(trim(line)) : "yes";
    if (!value)
        return error_set(error, -EINVAL, "the value of %s must end with its closing quote", entry->name);
    if (option_set(entry, value, options) < 0)
        return error_set(error, -EINVAL, "%s does not take '%.80s'; give %s", entry->name, value,
                         option_expected(entry));
    return 0;
}

/* Lines end in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    *rest = *end ? end + 1 + starts_with(end, "\r\n") : NULL;
    *end = '\0';
    return line + (starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

static int read_text(const char *path, char **out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    /* A reload must not wait for a FIFO's writer. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t size = fd < 0 ? -errno : 1;

    while (size > 0 && text.size <= MAX_FILE_SIZE)
        size = buffer_read(&text, fd, MAX_FILE_SIZE);
    if (size < 0)
        return error_set(error, -EINVAL, "cannot read the configuration file %s: %s", path,
                         strerror((int)-size));
    if (text.size && memchr(text.data, '\0', text.size))
        return error_set(error, -EINVAL, "%s is UTF-16 or not text; save it as UTF-8", path);
    if (text.size > MAX_FILE_SIZE)
        return error_set(error, -EINVAL, "%s is over 256K, too large for a configuration file", path);
    *out = text.size ? TAKE(text.data) : NULL;
    return 0;
}

int config_file_read(const char *path, struct options *options, struct error *error)
{
    int r = read_text(path, &options->config_text, error);
    char *rest = options->config_text;

    for (unsigned number = 1; r == 0 && rest; number++) {
        struct error cause;

        r = apply_line(take_line(&rest), options, &cause);
        if (r < 0)
            error_format(error, "%s:%u: %s", path, number, cause.text);
    }
    return r;
}
