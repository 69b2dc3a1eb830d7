/* What each key does. */
#include "base/clock.h"
#include "output/cells.h"
#include "top/top.h"

#include <limits.h>
#include <math.h>
#include <wchar.h>

#define MINUTE (60 * SECOND)

static void select_row(struct top *top, ssize_t index)
{
    ssize_t count = (ssize_t)json_array_size(top->rows);

    top->index = MAX(MIN(index, count - 1), 0);
    json_decref(top->selected);
    top->selected = json_incref(json_array_get(top->rows, top->index));
}

/* Takes over `selected`. */
static enum top_refresh show_level(struct top *top, const struct level *level, json_t *selected)
{
    json_decref(TAKE(top->answer));
    json_decref(TAKE(top->rows));
    json_decref(top->selected);
    top->selected = selected;
    top->level = level;
    top->index = top->scroll = 0;
    top->search[0] = '\0';
    return REFRESH_ALL;
}

static enum top_refresh go_in(struct top *top)
{
    json_t *row = json_array_get(top->rows, top->index);

    if (row && top->level->has_stacks) {
        select_row(top, (ssize_t)top->index);
        top->expanded = true;
        top->expanded_scroll = 0;
    }
    if (!row || !top->level->inner || top->depth == MAX_DEPTH)
        return REFRESH_NOTHING;
    top->path[top->depth++] = (struct choice){top->level, top->tab, json_incref(row)};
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
        json_decref(top->path[--top->depth].row);
    top->tab = tab % TAB_COUNT;
    if (top->tab)
        return show_level(top, tabs[top->tab].level, NULL);
    return show_level(top, top->depth ? top->path[top->depth - 1].level->inner : top->root, NULL);
}

static enum top_refresh toggle_units(struct top *top)
{
    while (top->depth)
        json_decref(top->path[--top->depth].row);
    top->root = top->root == &level_units ? &level_processes : &level_units;
    return show_tab(top, 0);
}

static enum top_refresh sort_by(struct top *top, enum query_sort sort)
{
    select_row(top, (ssize_t)top->index);
    top->sort = sort;
    return REFRESH_ROWS;
}

/* Where stepping forward ends: the present, or the second after a file's last fault. */
static int64_t end_of_history(const struct top *top)
{
    int64_t end = top->source.profile ? 0 : clock_ns(CLOCK_REALTIME);

    for (uint32_t id = 1; top->source.profile && id <= profile_count(top->source.profile, TABLE_FAULTS); id++)
        end = MAX(end, MIN(profile_fault(top->source.profile, id)->span.last_ns, INT64_MAX - MINUTE * 2));
    return end - end % SECOND + (top->source.profile ? SECOND : 0);
}

static enum top_refresh step_history(struct top *top, int64_t step_ns)
{
    int64_t end = end_of_history(top);

    step_ns -= step_ns % SECOND;
    if (top->in_history)
        top->shown_ns = MAX(top->shown_ns + step_ns, SECOND);
    else if (step_ns < 0)
        top->shown_ns = MAX(end + step_ns + SECOND, SECOND);
    else
        return REFRESH_NOTHING;
    top->in_history = top->shown_ns <= end;
    return REFRESH_ALL;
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
    present.in_history = present.paused = false;

    int r = top_query(&present, true, "pid", &query) ?: source_save(&top->source, query, path);
    if (r < 0)
        error_format(&top->message, "%s", error->text[0] ? error->text : strerror(-r));
    else
        error_format(&top->message, "Saved %s", path);
}

static enum top_refresh edit_search(struct top *top, unsigned key)
{
    size_t length = strlen(top->search);
    bool was_empty = length == 0;

    if (key == '\n' || key == TOP_KEY_ESCAPE) {
        top->searching = false;
        length = key == '\n' ? length : 0;
    } else if (key == TOP_KEY_BACKSPACE) {
        while (length && (top->search[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && length + MB_LEN_MAX < sizeof(top->search)) {
        size_t size = wcrtomb(top->search + length, (wchar_t)key, &(mbstate_t){0});

        length += size == (size_t)-1 ? 0 : size;
    }
    top->search[length] = '\0';
    top_filter_rows(top);
    return was_empty && length ? REFRESH_ROWS : REFRESH_NOTHING;
}

/* Where the key moves to from `position`, not yet limited at the end; -1 for any other key. */
static ssize_t moved(const struct top *top, ssize_t position, unsigned key)
{
    ssize_t page = (ssize_t)MAX(top->page, 1);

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
    int64_t step = MAX(top->interval_ns, SECOND);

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
    case '[':
    case TOP_KEY_LEFT:
        return step_history(top, -step);
    case ']':
    case TOP_KEY_RIGHT:
        return step_history(top, step);
    case '{':
    case '}':
        return step_history(top, key == '{' ? -MINUTE : MINUTE);
    case 'l':
        top->in_history = top->paused = false;
        return REFRESH_ALL;
    case 'p':
    case ' ':
        top->paused = !top->paused;
        return top->paused ? REFRESH_NOTHING : REFRESH_ALL;
    case 's':
        save_snapshot(top);
        return REFRESH_NOTHING;
    default:
        top->searching = key == '/';
        top->helping = key == '?' || key == 'h';
        top->quit = key == 'q';
        return REFRESH_NOTHING;
    }
}

enum top_refresh top_press(struct top *top, unsigned key)
{
    top->message.text[0] = '\0';
    if (top->helping) {
        top->helping = false;
        return REFRESH_NOTHING;
    }
    if (!top->searching && (key == 'j' || key == 'k'))
        key = key == 'j' ? TOP_KEY_DOWN : TOP_KEY_UP;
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
        return key < TOP_KEY_UP || key == TOP_KEY_BACKSPACE ? edit_search(top, key) : REFRESH_NOTHING;
    return press_command(top, key);
}
