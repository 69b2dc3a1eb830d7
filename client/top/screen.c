#include "top/screen.h"

#include "base/text.h"

#include <curses.h>
#include <wchar.h>

enum {
    PAIR_FIRST_HUE = 1,
    PAIR_BAR = PAIR_FIRST_HUE + HUE_COUNT,
    PAIR_TITLES,
    PAIR_CHOSEN,
    PAIR_ACCENT,
    PAIR_ALARM,
};

bool screen_start_colours(void)
{
    static const short hues[HUE_COUNT] = {COLOR_GREEN, COLOR_BLUE,    COLOR_YELLOW,
                                          COLOR_RED,   COLOR_MAGENTA, COLOR_CYAN};
    const char *refused = getenv("NO_COLOR");

    if ((refused && *refused) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
        return false;
    for (short i = 0; i < HUE_COUNT; i++)
        init_pair(PAIR_FIRST_HUE + i, hues[i], -1);
    init_pair(PAIR_BAR, COLOR_WHITE, COLOR_BLUE);
    init_pair(PAIR_TITLES, COLOR_BLACK, COLOR_GREEN);
    init_pair(PAIR_CHOSEN, COLOR_BLACK, COLOR_CYAN);
    init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
    init_pair(PAIR_ALARM, COLOR_RED, -1);
    return true;
}

static attr_t attributes_of(char style, bool coloured)
{
    static const struct {
        const char *style;
        attr_t coloured, plain;
    } looks[] = {
        {BOLD, A_BOLD, A_BOLD},
        {FAINT, A_DIM, A_DIM},
        {BAR, COLOR_PAIR(PAIR_BAR) | A_BOLD, A_BOLD},
        {TITLES, COLOR_PAIR(PAIR_TITLES), A_UNDERLINE},
        {CHOSEN, COLOR_PAIR(PAIR_CHOSEN), A_REVERSE},
        {ACTIVE, COLOR_PAIR(PAIR_ACCENT) | A_BOLD, A_BOLD},
        {ACCENT, COLOR_PAIR(PAIR_ACCENT), A_BOLD},
        {ALARM, COLOR_PAIR(PAIR_ALARM) | A_BOLD, A_BOLD},
    };

    for (size_t i = 0; i < ARRAY_SIZE(looks); i++)
        if (looks[i].style[1] == style)
            return coloured ? looks[i].coloured : looks[i].plain;
    return coloured && style >= '0' && style < '0' + HUE_COUNT ? COLOR_PAIR(PAIR_FIRST_HUE + style - '0')
                                                               : A_NORMAL;
}

static void paint_line(int y, const char *text, bool coloured)
{
    bool fills = starts_with(text, BAR) || starts_with(text, TITLES) || starts_with(text, CHOSEN);
    int x = 0;

    attrset(A_NORMAL);
    move(y, 0);
    while (*text) {
        uint32_t character = '?';

        if (text[0] == STYLE_MARK && text[1]) {
            attrset(attributes_of(text[1], coloured));
            text += 2;
            continue;
        }
        text += utf8_decode(text, strnlen(text, 4), &character) ?: 1;

        int width = wcwidth((wchar_t)character);
        x += width < 0 ? 1 : width;
        if (x > COLS)
            break;
        addnwstr(&(wchar_t){width < 0 ? '?' : (wchar_t)character}, 1);
    }
    for (; fills && x < COLS; x++)
        addch(' ');
}

void screen_paint(struct top *top, struct frame *frame, bool coloured)
{
    frame->width = MAX(COLS, 1);
    frame->height = MAX(LINES, 1);
    top_compose(top, frame);
    erase();

    char *rest = frame->text.data;
    for (int y = 0; rest && y < LINES; y++)
        paint_line(y, strsep(&rest, "\n"), coloured);
    refresh();
}

static unsigned translate(wint_t key, bool is_special)
{
    static const unsigned special[][2] = {
        {KEY_UP, TOP_KEY_UP},
        {KEY_DOWN, TOP_KEY_DOWN},
        {KEY_LEFT, TOP_KEY_LEFT},
        {KEY_RIGHT, TOP_KEY_RIGHT},
        {KEY_PPAGE, TOP_KEY_PAGE_UP},
        {KEY_NPAGE, TOP_KEY_PAGE_DOWN},
        {KEY_HOME, TOP_KEY_HOME},
        {KEY_END, TOP_KEY_END},
        {KEY_BACKSPACE, TOP_KEY_BACKSPACE},
        {KEY_BTAB, TOP_KEY_BACK_TAB},
        {KEY_ENTER, '\n'},
        {KEY_F(1), '?'},
    };

    if (!is_special)
        return key == 0x7f || key == '\b' ? TOP_KEY_BACKSPACE : key;
    for (size_t i = 0; i < ARRAY_SIZE(special); i++)
        if (special[i][0] == key)
            return special[i][1];
    return 0;
}

unsigned screen_read_key(void)
{
    wint_t key;

    for (int kind; (kind = get_wch(&key)) != ERR;) {
        unsigned translated = translate(key, kind == KEY_CODE_YES);

        if (translated == ('L' & 0x1f))
            clearok(curscr, true);
        else if (translated)
            return translated;
    }
    return 0;
}
