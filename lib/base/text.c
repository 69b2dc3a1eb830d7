#include "base/text.h"

#include <stdio.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (size == 0)
        return 0;
    uint32_t value = bytes[0];
    size_t length = 1;
    if (value >= 0x80) {
        length = __builtin_clz(~(value << 24));
        if (length < 2 || length > 4 || length > size)
            return 0;
        value &= 0x7fU >> length;
    }
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    if (code_point)
        *code_point = value;
    return length;
}

static bool is_nul(uint32_t c)
{
    return c == 0;
}

static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static size_t harmless_prefix(const char *text, size_t size, bool (*harmful)(uint32_t))
{
    size_t done = 0;

    for (;;) {
        uint32_t c = 0;
        size_t length = utf8_decode(text + done, size - done, &c);

        if (length == 0 || harmful(c))
            return done;
        done += length;
    }
}

static int append_escaped(struct buffer *out, const char *text, size_t size, bool (*harmful)(uint32_t))
{
    for (;;) {
        size_t plain = harmless_prefix(text, size, harmful);

        buffer_append(out, text, plain);
        if (plain == size)
            return out->error;
        buffer_printf(out, "\\x%02x", (unsigned char)text[plain]);
        text += plain + 1;
        size -= plain + 1;
    }
}

bool text_is_valid(const char *text, size_t size)
{
    return harmless_prefix(text, size, is_nul) == size;
}

int text_append_valid(struct buffer *out, const char *text, size_t size)
{
    return append_escaped(out, text, size, is_nul);
}

int text_append_printable(struct buffer *out, const char *text)
{
    return append_escaped(out, text, strlen(text), steers_terminal);
}

void text_print_message(const char *program, const char *message)
{
    AUTO_BUFFER struct buffer line = {0};
    bool ready = text_append_printable(&line, message) == 0;

    (void)fprintf(stderr, "%s: %s\n", program, ready ? line.data : "out of memory");
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
