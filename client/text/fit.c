/* Fits text into a number of terminal columns. */
#include "base/text.h"
#include "text/words.h"

#include <langinfo.h>
#include <wchar.h>

#define LONGEST_CPP_NAME 60
#define LEAST_CUT_WORD 100 /* a narrower terminal wraps a long word itself */

bool locale_is_utf8(void)
{
    return streq(nl_langinfo(CODESET), "UTF-8");
}

static const char *cut_mark(void)
{
    return locale_is_utf8() ? "…" : "~";
}

/* Steps over one character and returns its width. */
static size_t next_character(const char **text)
{
    uint32_t code_point = 0;
    size_t size = (unsigned char)**text < 0x80 ? 0 : utf8_decode(*text, strnlen(*text, 4), &code_point);
    int width = size ? wcwidth((wchar_t)code_point) : 1;

    *text += size ?: 1;
    return width < 0 ? 1 : width;
}

size_t text_width(const char *text)
{
    size_t width = 0;

    while (*text)
        width += next_character(&text);
    return width;
}

void append_start(struct buffer *out, const char *text, size_t width)
{
    const char *end = text, *next = text;

    if (text_width(text) <= width) {
        buffer_append(out, text, strlen(text));
        return;
    }
    for (size_t used = next_character(&next); used < width; used += next_character(&next))
        end = next;
    buffer_printf(out, "%.*s%s", (int)(end - text), text, width ? cut_mark() : "");
}

void append_end(struct buffer *out, const char *text, size_t width)
{
    size_t left = text_width(text);
    bool cut = left > width;

    while (cut && *text && left >= width)
        left -= next_character(&text);
    buffer_printf(out, "%s%s", cut && width ? cut_mark() : "", text);
}

/* The length of "operator<<", "operator()" and the like at `text`, whose brackets open nothing. */
static size_t operator_length(const char *text)
{
    const size_t word = strlen("operator");

    if (!starts_with(text, "operator"))
        return 0;
    return word + (starts_with(text + word, "()") ? 2 : strspn(text + word, "<>=-"));
}

/* Empties each outermost pair of these brackets, but for Go's "(*Type)" and Rust's "<Type as Trait>". */
static void empty_brackets(char *name, char open, char close)
{
    char *to = name;
    size_t depth = 0;

    for (const char *from = name; *from; from++) {
        size_t skipped = operator_length(from);
        bool names_type = from == name || from[-1] == '.';

        if (skipped) {
            if (!depth)
                to = (char *)memmove(to, from, skipped) + skipped;
            from += skipped - 1;
            continue;
        }
        if (*from == close && depth)
            depth--;
        if (!depth)
            *to++ = *from;
        if (*from == open && (depth || !names_type))
            depth++;
    }
    *to = '\0';
}

static void drop_empty_brackets(char *name)
{
    char *to = name;

    while (*name) {
        size_t kept = operator_length(name) ?: !starts_with(name, "<>") && !starts_with(name, "()");

        to = (char *)memmove(to, name, kept) + kept;
        name += kept ?: 2;
    }
    *to = '\0';
}

/* Makes "Type::method" of Rust's "<Type as Trait>::method". */
static void drop_trait(char *name)
{
    char *type_end = NULL, *end = name;

    for (int depth = *name == '<'; depth && *++end;) {
        if (depth == 1 && !type_end && starts_with(end, " as "))
            type_end = end;
        depth += (*end == '<') - (*end == '>' && end[-1] != '-');
    }
    if (!starts_with(end, ">::"))
        return;
    memmove(type_end ?: end, end + 1, strlen(end + 1) + 1);
    memmove(name, name + 1, strlen(name + 1) + 1);
}

size_t function_width(const char *name)
{
    /* Names of other languages have a dot before any bracket, or start with the bracket. */
    const char *mark = strpbrk(name, "(<.");
    bool is_cpp_or_rust = strstr(name, "::") || (mark && mark != name && *mark != '.');

    return is_cpp_or_rust ? MIN(text_width(name), LONGEST_CPP_NAME) : text_width(name);
}

void append_function(struct buffer *out, const char *name, size_t width)
{
    /* No terminal is this wide, so there is no limit but the name's own. */
    if (width > UINT16_MAX)
        width = function_width(name);

    AUTO_FREE char *copy = text_width(name) > width ? strdup(name) : NULL;
    const char *rest = copy, *scope;

    if (!copy) {
        append_start(out, name, width);
        return;
    }
    drop_trait(copy);
    empty_brackets(copy, '(', ')');
    if (text_width(copy) > width)
        empty_brackets(copy, '<', '>');
    while (text_width(rest) + (rest != copy) > width && (scope = strstr(rest, "::")) &&
           strstr(scope + 2, "::"))
        rest = scope + 2;
    /* The class says more than empty brackets do. */
    if (text_width(rest) + (rest != copy) > width)
        drop_empty_brackets(copy + (rest - copy));
    while (text_width(rest) + (rest != copy) > width && (scope = strstr(rest, "::")))
        rest = scope + 2;
    if (rest != copy && width) {
        buffer_printf(out, "%s", cut_mark());
        width--;
    }
    /* In object+0xoffset, and in a Go package path, the end tells more. */
    if (strstr(rest, "+0x") || strchr(rest, '/'))
        append_end(out, rest, width);
    else
        append_start(out, rest, width);
}

void append_wrapped(struct buffer *out, const char *text, size_t column, size_t indent, size_t width)
{
    for (bool first = true; *(text += strspn(text, " ")); first = false) {
        const char *start = text;
        size_t length = 0;

        while (*text && *text != ' ')
            length += next_character(&text);
        if (!first && column + 1 + length > width) {
            buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (!first) {
            buffer_append(out, " ", 1);
            column++;
        }
        if (length > width - indent && width >= indent + LEAST_CUT_WORD) {
            AUTO_FREE char *word = strndup(start, text - start);

            append_end(out, word ?: "", width - indent);
        } else {
            buffer_append(out, start, text - start);
        }
        column += length;
    }
}
