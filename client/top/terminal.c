/*
 * Runs top in a terminal: refreshes it, keeps the keys working while an answer is slow, and restores the
 * terminal at the end.
 */
#include "base/clock.h"
#include "top/screen.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>

#define ESCAPE_DELAY_MS 25
#define PATIENCE_FOR_A_KEY (150 * MILLISECOND)
#define PATIENCE_FOR_THE_TIMER (2 * SECOND)
#define WAIT_SLICE_MS 50
#define LONGEST_WAIT (5 * SECOND) /* between paints; a resize ends a wait at once */

struct session {
    struct top *top;
    struct frame frame;
    bool coloured;
    unsigned key;  /* read, and not yet pressed */
    bool is_timed; /* the timer, not a key, started the refresh under way */
    int64_t asked_ns;
    uint64_t painted_update;
};

static void paint(struct session *session)
{
    screen_paint(session->top, &session->frame, session->coloured);
    session->painted_update = session->top->updates;
}

static unsigned peek_key(struct session *session)
{
    return session->key = session->key ?: screen_read_key();
}

static enum top_refresh press_key(struct session *session)
{
    unsigned key = session->key;

    session->key = 0;
    return top_press(session->top, key);
}

/*
 * Any key cancels a refresh that the timer started. During one that a key started, later keys wait, because
 * they act on its rows.
 */
static bool should_cancel(struct session *session)
{
    struct top *top = session->top;
    bool is_late = clock_ns(CLOCK_MONOTONIC) - session->asked_ns >
                   (session->is_timed ? PATIENCE_FOR_THE_TIMER : PATIENCE_FOR_A_KEY);
    bool changed = is_late != top->is_waiting || (is_late && top->updates != session->painted_update);

    top->is_waiting = is_late;
    for (; session->is_timed && peek_key(session) && top_key_moves(top, session->key); changed = true)
        press_key(session);
    if (changed)
        paint(session);
    return peek_key(session) && (session->is_timed || (session->key == 'q' && !top->searching));
}

static int wait_for_daemon(void *context, int fd, int timeout_ms)
{
    struct session *session = context;
    int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + timeout_ms * MILLISECOND;

    while (clock_ns(CLOCK_MONOTONIC) < end_ns) {
        if (should_cancel(session))
            return -ECANCELED;

        struct pollfd inputs[] = {{fd, POLLIN, 0}, {STDIN_FILENO, session->key ? 0 : POLLIN, 0}};
        poll(inputs, ARRAY_SIZE(inputs), WAIT_SLICE_MS);
        if (inputs[0].revents)
            return 1;
        if (inputs[1].revents & (POLLHUP | POLLERR | POLLNVAL))
            return -ECANCELED;
    }
    return 0;
}

static int fetch(struct session *session, enum top_refresh what)
{
    session->is_timed = what == REFRESH_DUE;
    session->asked_ns = clock_ns(CLOCK_MONOTONIC);

    int r = top_refresh(session->top, what);
    session->top->is_waiting = false;
    return r;
}

/* Returns whether any had come. Of a run of steps through history, only the last is fetched. */
static bool take_keys(struct session *session)
{
    struct top *top = session->top;
    bool any = false;

    for (; !top->quit && peek_key(session); any = true) {
        bool steps = top_key_steps(top, session->key);
        enum top_refresh what = press_key(session);

        while (steps && top_key_steps(top, peek_key(session)))
            what |= press_key(session); /* Each gives REFRESH_ALL or REFRESH_NOTHING. */
        fetch(session, what);
    }
    return any;
}

static void leave_and_die(int number)
{
    endwin(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as ncurses's own handlers do */
    raise(number);
}

static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGSEGV, SIGBUS,
                                SIGABRT, SIGFPE,  SIGILL, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = leave_and_die, .sa_flags = SA_RESETHAND};

    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        sigaction(fatal[i], &action, NULL);
}

static void run_loop(struct session *session)
{
    struct top *top = session->top;

    while (!top->quit) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        bool follows = !top->source.profile && (top->stale || !(top->paused || top->in_history));

        if (follows && clock_ns(CLOCK_MONOTONIC) >= top->pace.rates_due_ns)
            fetch(session, REFRESH_DUE);
        paint(session);
        if (take_keys(session))
            continue;

        int64_t wait_ns = follows ? top->pace.rates_due_ns - clock_ns(CLOCK_MONOTONIC) : LONGEST_WAIT;
        poll(&input, 1, (int)(MIN(MAX(wait_ns, 0), LONGEST_WAIT) / MILLISECOND) + 1);
        take_keys(session);
        top->quit |= input.revents & (POLLHUP | POLLERR | POLLNVAL);
    }
}

int top_run_in_terminal(struct top *top)
{
    struct session session = {.top = top};

    /* First, or ncurses would install handlers that exit as if all were well. */
    catch_fatal_signals();
    /* ncurses would keep to these after a resize. */
    unsetenv("LINES");
    unsetenv("COLUMNS");

    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return error_set(&top->source.call->error, -ENOTTY,
                         "cannot drive the terminal '%s'; set TERM, or use -b for plain frames",
                         getenv("TERM") ?: "");
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    session.coloured = screen_start_colours();
    top->source.waiter = (struct waiter){wait_for_daemon, &session};
    run_loop(&session);
    top->source.waiter = (struct waiter){0};
    endwin();
    delscreen(screen);
    buffer_release(&session.frame.text);
    return 0;
}
