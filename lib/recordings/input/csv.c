#include "recordings/input/csv.h"

#include <errno.h>

#define MAX_DIGITS 40

/* Undoubles the quotes of the cell that opens at `start`. Returns what follows its closing quote. */
static char *unquote(char *start, struct slice *cell)
{
    char *to = start;

    for (char *from = start + 1; *from; *to++ = *from++) {
        if (*from == '"' && *++from != '"') {
            *cell = slice_between(start, to);
            return from;
        }
    }
    return NULL;
}

int csv_split(char *line, char separator, struct slice *cells, size_t most)
{
    size_t count = 0;

    for (char *at = line;; count++) {
        struct slice cell = {0};

        while (is_blank(*at) && *at != separator)
            at++;
        if (*at == '"' && !(at = unquote(at, &cell)))
            return -EINVAL;
        char *end = strchrnul(at, separator);
        bool last = !*end;

        cell = slice_trim(cell.text ? cell : slice_between(at, end));
        line[slice_end(cell) - line] = '\0';
        if (count < most)
            cells[count] = cell;
        if (last)
            return (int)count + 1;
        at = end + 1;
    }
}

struct numeral {
    char digits[MAX_DIGITS];
    int count;
    int point; /* how many of the digits stand before the decimal mark */
};

static size_t mark_size(const char *at)
{
    if (*at == '.' || *at == ',' || *at == ' ' || *at == '\'')
        return 1;
    if (starts_with(at, "\xc2\xa0"))
        return 2;
    return starts_with(at, "\xe2\x80\xaf") ? 3 : 0;
}

/* The last point or comma is the decimal mark, unless it repeats. */
static const char *find_decimal_mark(struct slice cell)
{
    for (const char *at = slice_end(cell); at-- > cell.text;)
        if (*at == '.' || *at == ',')
            return memchr(cell.text, *at, cell.size) == at ? at : NULL;
    return NULL;
}

static bool scan_numeral(const char **cursor, const char *decimal_mark, struct numeral *numeral)
{
    const char *at = *cursor;

    numeral->point = -1;
    for (size_t size; *at; at += size) {
        size = is_digit(*at) ? 1 : mark_size(at);
        if (size == 0)
            break;
        if (is_digit(*at) && numeral->count < MAX_DIGITS)
            numeral->digits[numeral->count++] = *at;
        else if (at == decimal_mark)
            numeral->point = numeral->count;
        else if (is_digit(*at) || numeral->point >= 0 || skip_digits(at + size) - (at + size) != 3)
            return false;
    }
    if (numeral->point < 0)
        numeral->point = numeral->count;
    *cursor = at;
    return numeral->count > 0;
}

static bool scan_exponent(const char **at, int *out)
{
    int32_t exponent = 0;

    if (!scan_char(at, 'e') && !scan_char(at, 'E'))
        return true;
    bool negative = scan_char(at, '-');
    if (!negative)
        scan_char(at, '+');
    if (!scan_id(at, &exponent) || exponent > MAX_DIGITS)
        return false;
    *out = negative ? -exponent : exponent;
    return true;
}

int csv_number(struct slice cell, int scale, bool prefer_fraction, uint64_t *out, bool *whole)
{
    const char *at = cell.text, *mark = find_decimal_mark(cell);
    struct numeral numeral = {0};
    uint64_t value = 0;
    int exponent = 0;

    if (!scan_numeral(&at, mark, &numeral) || !scan_exponent(&at, &exponent) || *at)
        return -EINVAL;
    if (!prefer_fraction && mark && slice_end(cell) - mark == 4 && mark - cell.text <= 3 && exponent == 0)
        return -EDOM;
    int point = numeral.point + exponent;
    for (int i = 0; i < point + scale; i++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, i < numeral.count ? numeral.digits[i] - '0' : 0, &value))
            return -EINVAL;
    *whole = true;
    for (int i = MAX(point, 0); i < numeral.count; i++)
        *whole = *whole && numeral.digits[i] == '0';
    *out = value;
    return 0;
}
