/* The state of the live view. Keys change it, top_refresh() fetches what it asks for, top_compose() draws it.
 */
#pragma once

#include "top/levels.h"
#include "top/source.h"

#define MAX_DEPTH 8
#define PULSE_STEPS 120

/* A row that the user went into. */
struct choice {
    const struct level *level;
    size_t tab;
    json_t *row;
};

/* What the header shows. */
struct pulse {
    json_t *whole;                                              /* a report by cause, up to the time shown */
    json_t *status;                                             /* the daemon's */
    double faults_per_second, majors_per_second, ns_per_second; /* negative: not known */
    double causes[CAUSE_FAILED + 1];
    double steps[PULSE_STEPS]; /* faults, oldest first */
    size_t step_count;
    double first_step, step_seconds;
    double own_cpu_percent;
    int64_t status_at_ns;
    bool approximate;
};

struct top {
    struct source source;
    int64_t interval_ns;
    size_t row_limit; /* 0: as many as are worth fetching */

    struct choice path[MAX_DEPTH];
    size_t depth;
    size_t tab;
    const struct level *level;
    const struct level *root; /* of the first tab */
    enum query_sort sort;
    char search[64];
    bool searching, paused, helping, quit;
    bool in_history;
    int64_t shown_ns; /* the time that the view is of */

    struct pulse pulse;
    json_t *answer;
    json_t *rows;     /* the answer's that match the search */
    json_t *selected; /* NULL until the user has picked one */
    size_t index, scroll, page;
    bool expanded; /* the selected row's details fill the screen */
    size_t expanded_scroll;
    uint32_t exited_pid;
    bool stale;
    struct error trouble; /* why it is stale */
    struct error message; /* shown until the next key */
};

enum top_key {
    TOP_KEY_ESCAPE = 27,
    TOP_KEY_UP = 0x110000, /* above all characters */
    TOP_KEY_DOWN,
    TOP_KEY_LEFT,
    TOP_KEY_RIGHT,
    TOP_KEY_PAGE_UP,
    TOP_KEY_PAGE_DOWN,
    TOP_KEY_HOME,
    TOP_KEY_END,
    TOP_KEY_BACKSPACE,
    TOP_KEY_BACK_TAB,
};

/* What a key made out of date. */
enum top_refresh {
    REFRESH_NOTHING,
    REFRESH_ROWS,
    REFRESH_ALL,
};

void top_release(struct top *top);
enum top_refresh top_press(struct top *top, unsigned key);
/* On failure the old rows stay, marked stale, and the call's error says why. */
int top_refresh(struct top *top, enum top_refresh what);
/* Applies the search to the rows at hand, and finds the selected one among them. */
void top_filter_rows(struct top *top);

/* The user's filters, the time shown, and the choices on the path: all of them, or just a unit and process.
 */
int top_query(const struct top *top, bool scope_only, const char *by, struct query **out);
/* Whether rates are of the seconds before the time shown, and not of a whole file. */
bool top_has_present(const struct top *top);
/* Those seconds start here. */
int64_t top_recent_start(const struct top *top);
double top_recent_seconds(const struct top *top);
void top_set_since(struct query *query, int64_t since_ns);
int pulse_refresh(struct top *top);

/* The list's questions. The header is fetched while the daemon works on them. */
struct list_request {
    struct question whole;
    struct question recent; /* without a query where there are no rates */
};

int rows_ask(struct top *top, struct list_request *request);
int rows_refresh(struct top *top, struct list_request *request);

int top_run_in_terminal(struct top *top);
