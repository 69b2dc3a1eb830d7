/*
 * The state of the live view. Keys change it, top_refresh() fetches the answers that it needs, and
 * top_compose() draws it. Functions that return int give 0 or a negative errno.
 */
#pragma once

#include "top/levels.h"
#include "top/pace.h"
#include "top/source.h"

#define MAX_DEPTH 8
#define CHART_STEPS 120
#define TYPED_SIZE 64

/* A row that the user went into. */
struct choice {
    const struct level *level;
    size_t tab;
    struct row *row;
};

/* What the header shows. */
struct figures {
    struct answer *whole;                                       /* a report by cause, up to the time shown */
    struct daemon_status status;                                /* zeros for a file */
    double faults_per_second, majors_per_second, ns_per_second; /* negative: not known */
    double causes[CAUSE_FAILED + 1];
    bool is_sampled;           /* the time and the causes above */
    double steps[CHART_STEPS]; /* faults, oldest first */
    size_t step_count;
    size_t kept_steps; /* the first ones, which the last refresh did not ask for again */
    double first_step, step_seconds;
    struct query *steps_query; /* without times; while it stays the same, only new steps are asked for */
    bool approximate; /* its rates: some faults were counted in buckets that reach across their seconds */
};

struct top {
    struct source source;
    struct pace pace;
    int64_t own_cpu_ns; /* this process's, at the end of the latest refresh */
    size_t row_limit;   /* 0: as many as are worth fetching */

    struct choice path[MAX_DEPTH];
    size_t depth;
    size_t tab;
    const struct level *level;
    const struct level *root; /* of the first tab */
    enum query_sort sort;
    char search[TYPED_SIZE];
    char typed_time[TYPED_SIZE]; /* the time to go to, as far as it is typed */
    bool searching, typing_time, paused, helping, quit;
    bool in_history;
    int64_t shown_ns;  /* the time that the view is of */
    int64_t bucket_ns; /* the length of the buckets in which faults are kept at that time */
    bool is_waiting;   /* for an answer that is slow to come */

    struct figures figures;
    struct answer *answer;
    struct row_list by_total; /* its rows as they were fetched, before the rates reordered them */
    int64_t totals_ns;        /* the time that the totals are of */
    bool totals_lag;          /* they are older than the rates */
    bool lacks_timing;        /* which the level's view needs */
    struct row_list rows;     /* the answer's that match the search */
    struct row *selected;     /* NULL until the user has picked one */
    size_t index, scroll, page;
    bool expanded; /* the selected row's details fill the screen */
    size_t expanded_scroll;
    uint64_t updates; /* counts the changes of `rows` */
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
    REFRESH_DUE, /* no key: whatever the pace says */
};

void top_release(struct top *top);
enum top_refresh top_press(struct top *top, unsigned key);
/* Whether the key only moves within the rows at hand, or only steps through history. */
bool top_key_moves(const struct top *top, unsigned key);
bool top_key_steps(const struct top *top, unsigned key);
/* On failure the old rows stay, marked stale, and the call's error says why. -ECANCELED changes nothing. */
int top_refresh(struct top *top, enum top_refresh what);
/* Applies the search to the rows at hand, and finds the selected one among them. */
void top_filter_rows(struct top *top);

/* The user's filters, the time shown, and the choices on the path: all of them, or just a unit and process.
 */
int top_query(const struct top *top, bool scope_only, const enum query_key *by, struct query **out);
bool process_has_exited(uint32_t pid);

/* Whether rates are of the seconds before the time shown, and not of a whole file. */
bool top_shows_a_moment(const struct top *top);
/* Those seconds lie between these two. */
int64_t top_recent_start(const struct top *top);
int64_t top_recent_end(const struct top *top);
double top_recent_seconds(const struct top *top);
/* Where the sparkline starts. */
int64_t top_chart_start(const struct top *top);
/* Whether totals start there too. */
bool top_totals_are_recent(const struct top *top);
/* Narrows the query to the time shown, or to what follows `since_ns`. */
void top_set_window(const struct top *top, struct query *query);
void top_set_since(struct query *query, int64_t since_ns);
/* Finds `bucket_ns`. */
int top_find_bucket_size(struct top *top);
enum top_refresh top_step(struct top *top, int64_t step_ns);
enum top_refresh top_go_to(struct top *top, const char *time);

/* The reports behind one frame. They are asked for together. */
enum top_question {
    ASK_LIST_TOTALS,
    ASK_LIST_RATES,    /* the same rows, of the last seconds */
    ASK_TOP_CAUSES,    /* what each process faults on */
    ASK_HEADER_TOTALS, /* by cause */
    ASK_HEADER_STEPS,  /* by time and cause */
    ASK_COUNT,
};

/* The list and the header each prepare the queries that they need, and are then updated from the answers. */
int rows_prepare(const struct top *top, bool with_totals, struct question *questions);
int rows_update(struct top *top, bool with_totals, struct question *questions);
int figures_prepare(const struct top *top, bool with_totals, struct question *questions);
int figures_update(struct top *top, struct question *questions);

int top_run_in_terminal(struct top *top);
