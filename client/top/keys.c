/* What each key does. */
#include "base/clock.h"
#include "top/top.h"

#include <limits.h>
#include <math.h>
#include <wchar.h>

static void select_row(struct top *top, ssize_t index)
{
    ssize_t count = (ssize_t)top->rows.count;

    top->index = MAX(MIN(index, count - 1), 0);
    row_unref(top->selected);
    top->selected = row_ref(row_list_at(&top->rows, top->index));
}

/* Takes over `selected`. */
static enum top_refresh show_level(struct top *top, const struct level *level, struct row *selected)
{
    answer_free(TAKE(top->answer));
    row_list_release(&top->rows);
    row_list_release(&top->by_total);
    row_unref(top->selected);
    top->selected = selected;
    top->level = level;
    top->index = top->scroll = 0;
    top->search[0] = '\0';
    return REFRESH_ALL;
}

static enum top_refresh go_in(struct top *top)
{
    struct row *row = row_list_at(&top->rows, top->index);

    if (row && top->level->has_stacks) {
        select_row(top, (ssize_t)top->index);
        top->expanded = true;
        top->expanded_scroll = 0;
    }
    if (!row || !top->level->inner || top->depth == MAX_DEPTH)
        return REFRESH_NOTHING;
    top->path[top->depth++] = (struct choice){top->level, top->tab, row_ref(row)};
    return show_level(top, top->level->inner, NULL);
}

static enum top_refresh go_back(struct top *top)
{
    if (top->search[0]) {
        top->search[0] = '\0';
        return REFRESH_ROWS;
    }
    if (!top->depth)
        return REFRESH_NOTHING;

    struct choice *choice = &top->path[--top->depth];
    top->tab = choice->tab;
    return show_level(top, choice->level, choice->row);
}

static enum top_refresh show_tab(struct top *top, size_t tab)
{
    while (top->depth && !top->path[top->depth - 1].level->is_scope)
        row_unref(top->path[--top->depth].row);
    top->tab = tab % TAB_COUNT;
    if (top->tab)
        return show_level(top, tabs[top->tab].level, NULL);
    return show_level(top, top->depth ? top->path[top->depth - 1].level->inner : top->root, NULL);
}

static enum top_refresh toggle_units(struct top *top)
{
    while (top->depth)
        row_unref(top->path[--top->depth].row);
    top->root = top->root == &level_units ? &level_processes : &level_units;
    return show_tab(top, 0);
}

static enum top_refresh sort_by(struct top *top, enum query_sort sort)
{
    select_row(top, (ssize_t)top->index);
    top->sort = sort;
    return REFRESH_ROWS;
}

static void save_snapshot(struct top *top)
{
    AUTO(query_free) struct query *query = NULL;
    struct error *error = &top->source.call->error;
    struct top present = *top;
    char stem[32], path[64];
    struct tm now;

    strftime(stem, sizeof(stem), "faultd-%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    snprintf(path, sizeof(path), "%s.faultd", stem);
    for (unsigned copy = 2; access(path, F_OK) == 0; copy++)
        snprintf(path, sizeof(path), "%s-%u.faultd", stem, copy);
    error->text[0] = '\0';
    present.source.waiter = (struct waiter){0}; /* No key cancels a save. */
    /* The present is saved whole, and a moment of the daemon's history with the time that its totals cover.
     */
    present.paused = false;
    present.in_history &= !top->source.profile;

    int r = top_query(&present, true, KEYS(KEY_PID), &query) ?: source_save(&present.source, query, path);
    if (r < 0)
        error_format(&top->message, "%s", error->text[0] ? error->text : strerror(-r));
    else
        error_format(&top->message, "Saved %s", path);
}

/* Returns whether the typing goes on. */
static bool edit_text(char text[TYPED_SIZE], unsigned key)
{
    size_t length = key == TOP_KEY_ESCAPE ? 0 : strlen(text);

    if (key == TOP_KEY_BACKSPACE) {
        while (length && (text[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < TOP_KEY_UP && length + MB_LEN_MAX < TYPED_SIZE) {
        size_t size = wcrtomb(text + length, (wchar_t)key, &(mbstate_t){0});

        length += size == (size_t)-1 ? 0 : size;
    }
    text[length] = '\0';
    return key != '\n' && key != TOP_KEY_ESCAPE;
}

static enum top_refresh edit_search(struct top *top, unsigned key)
{
    bool was_empty = !top->search[0];

    top->searching = edit_text(top->search, key);
    top_filter_rows(top);
    return was_empty && top->search[0] ? REFRESH_ROWS : REFRESH_NOTHING;
}

static enum top_refresh edit_typed_time(struct top *top, unsigned key)
{
    top->typing_time = edit_text(top->typed_time, key);
    return top->typing_time || !top->typed_time[0] ? REFRESH_NOTHING : top_go_to(top, top->typed_time);
}

/* How far the key steps through history; 0 for any other key. */
static int64_t step_of(const struct top *top, unsigned key)
{
    if (key == '[' || key == TOP_KEY_LEFT || key == ']' || key == TOP_KEY_RIGHT)
        return key == '[' || key == TOP_KEY_LEFT ? -top->pace.interval_ns : top->pace.interval_ns;
    if (key == '{' || key == '}')
        return key == '{' ? -MINUTE : MINUTE;
    if (key == '<' || key == '>')
        return key == '<' ? -HOUR : HOUR;
    return 0;
}

/* Where the key moves to from `position`, not yet limited at the end; -1 for any other key. */
static ssize_t moved(const struct top *top, ssize_t position, unsigned key)
{
    ssize_t page = (ssize_t)MAX(top->page, 1);

    if (!top->searching && !top->typing_time && (key == 'j' || key == 'k'))
        key = key == 'j' ? TOP_KEY_DOWN : TOP_KEY_UP;
    if (key == TOP_KEY_UP || key == TOP_KEY_PAGE_UP)
        return MAX(position - (key == TOP_KEY_UP ? 1 : page), 0);
    if (key == TOP_KEY_DOWN || key == TOP_KEY_PAGE_DOWN)
        return position + (key == TOP_KEY_DOWN ? 1 : page);
    if (key == TOP_KEY_HOME || key == TOP_KEY_END)
        return key == TOP_KEY_HOME ? 0 : INT_MAX;
    return -1;
}

static enum top_refresh press_command(struct top *top, unsigned key)
{
    if (step_of(top, key))
        return top_step(top, step_of(top, key));
    switch (key) {
    case '\n':
        return go_in(top);
    case TOP_KEY_ESCAPE:
    case TOP_KEY_BACKSPACE:
        return go_back(top);
    case '\t':
    case TOP_KEY_BACK_TAB:
        return show_tab(top, top->tab + (key == '\t' ? 1 : TAB_COUNT - 1));
    case '1' ... '0' + TAB_COUNT:
        return show_tab(top, key - '1');
    case 'u':
        return toggle_units(top);
    case 'c':
        return sort_by(top, SORT_COUNT);
    case 't':
        return sort_by(top, SORT_TIME);
    case 'm':
        return sort_by(top, SORT_MAJOR);
    case 'l':
        top->in_history = top->paused = false;
        return REFRESH_ALL;
    case 'p':
    case ' ':
        top->paused = !top->paused;
        return top->paused && !top->totals_lag ? REFRESH_NOTHING : REFRESH_ALL;
    case 's':
        save_snapshot(top);
        return REFRESH_NOTHING;
    default:
        top->searching = key == '/';
        top->typing_time = key == 'g';
        top->typed_time[0] = '\0';
        top->helping = key == '?' || key == 'h';
        top->quit = key == 'q';
        return REFRESH_NOTHING;
    }
}

bool top_key_moves(const struct top *top, unsigned key)
{
    return moved(top, 0, key) >= 0;
}

bool top_key_steps(const struct top *top, unsigned key)
{
    return step_of(top, key) && !top->searching && !top->typing_time;
}

enum top_refresh top_press(struct top *top, unsigned key)
{
    top->message.text[0] = '\0';
    if (top->helping) {
        top->helping = false;
        return REFRESH_NOTHING;
    }
    ssize_t position = moved(top, (ssize_t)(top->expanded ? top->expanded_scroll : top->index), key);
    if (position >= 0 && top->expanded)
        top->expanded_scroll = position;
    else if (position >= 0)
        select_row(top, position);
    if (position >= 0)
        return REFRESH_NOTHING;
    if (top->expanded) {
        top->expanded = false;
        if (key == '\n' || key == TOP_KEY_ESCAPE || key == TOP_KEY_BACKSPACE)
            return REFRESH_NOTHING;
    }
    if (top->searching)
        return edit_search(top, key);
    return top->typing_time ? edit_typed_time(top, key) : press_command(top, key);
}
