#include "daemon.h"

#include "base/clock.h"
#include "budget/steering.h"
#include "capture/scope.h"
#include "confine/confine.h"
#include "history/history.h"
#include "kvm/kvm.h"
#include "log.h"
#include "metrics/metrics.h"
#include "serve/listener.h"
#include "serve/server.h"
#include "service/check.h"
#include "service/late_attach.h"
#include "service/manager.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#define MMAP_THRESHOLD (256 << 10)
#define TRIM_THRESHOLD (4 << 20) /* or deferred rows would fault their pages in again and again */
#define DRAIN_NICENESS (-10)

struct daemon {
    struct options *options;
    sd_event *event;
    struct service service;
    struct listener *listener;
    struct server *server;
    struct metrics *metrics;
    struct manager *manager;
    bool ends_with_terminal; /* SIGHUP then means a hang-up, not a reload */
    bool is_stopping;
    bool has_given_up;
};

static void daemon_release(struct daemon *daemon)
{
    manager_free(daemon->manager);
    metrics_free(daemon->metrics);
    server_free(daemon->server);
    listener_free(daemon->listener);
    history_free(daemon->service.history);
    steering_free(daemon->service.steering);
    recorder_free(daemon->service.recorder);
    kvm_free(daemon->service.kvm);
    capture_free(daemon->service.capture);
    /* Whoever closes a perf event last waits for the kernel. That is then the helper, and not we. */
    helper_free(daemon->service.helper);
    sd_event_unref(daemon->event);
}

static void on_foreign_record(void *context, const struct record *record, size_t size, uint32_t cpu)
{
    const struct daemon *daemon = context;
    struct hypercall_log_row call;

    if (kvm_take_record(daemon->service.kvm, daemon->service.recorder, record, size, &call))
        server_push_hypercall(daemon->server, &call, cpu);
}

static void on_fault(void *context, const struct single_fault *fault)
{
    server_push_fault(((struct daemon *)context)->server, fault);
}

static void on_drained(void *context)
{
    const struct service *service = &((struct daemon *)context)->service;

    steering_step(service->steering, history_cpu_ns(service->history));
}

static void on_progress(void *context)
{
    history_progress(((struct daemon *)context)->service.history);
    server_progress(((struct daemon *)context)->server);
    metrics_progress(((struct daemon *)context)->metrics);
}

static bool before_folding(void *context)
{
    server_flush_events(((struct daemon *)context)->server);
    metrics_before_folding(((struct daemon *)context)->metrics);
    return history_before_folding(((struct daemon *)context)->service.history);
}

static void after_folding(void *context)
{
    history_after_folding(((struct daemon *)context)->service.history);
    metrics_after_folding(((struct daemon *)context)->metrics);
}

static void visit_roots(void *context, root_visitor *visitor, void *state)
{
    kvm_visit_roots(((struct daemon *)context)->service.kvm, visitor, state);
}

static void prepare_process(void)
{
    struct rlimit files;
    sigset_t handled;

    /* The helper inherits the mask, and so ends with us and not on Ctrl-C. */
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGCHLD);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* Every way of stopping comes through here. */
static void stop(struct daemon *daemon)
{
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    manager_stopping(daemon->manager);
    history_stop(daemon->service.history, daemon->event);
}

static void give_up(void *context)
{
    struct daemon *daemon = context;

    daemon->has_given_up = true;
    stop(daemon);
}

static void reload(struct daemon *daemon)
{
    AUTO_BUFFER struct buffer changed = {0}, waiting = {0};
    struct error error, caveat = {""};

    manager_reloading();
    if (options_reload(daemon->options, &changed, &waiting, &error) < 0) {
        error_format(&caveat, "not reloaded: %s", error.text);
        log_message(LOG_ERR, "%s", caveat.text);
    } else {
        log_set_level(daemon->options->log_level);
        steering_set_budget(daemon->service.steering, daemon->options->budget_percent);
        if (waiting.size)
            error_format(&caveat, "restart faultd to apply: %s", waiting.data);
        log_message(waiting.size ? LOG_WARNING : LOG_INFO, "reloaded; applied: %s%s%s",
                    changed.data ?: "nothing new", waiting.size ? "; " : "", caveat.text);
    }
    manager_reloaded(daemon->manager, caveat.text);
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
    struct daemon *daemon = context;

    if (signal->ssi_signo != SIGHUP || daemon->ends_with_terminal)
        stop(daemon);
    else if (!daemon->is_stopping)
        reload(daemon);
    return 0;
}

static int on_supervisor_gone(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    stop(context);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int add_control_sources(struct daemon *daemon)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    int supervisor_fd = daemon->options->supervisor_fd, r = 0;

    daemon->ends_with_terminal = !daemon->options->config && isatty(STDERR_FILENO);
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(signals); i++)
        r = sd_event_add_signal(daemon->event, NULL, signals[i], on_signal, daemon);
    if (r >= 0 && supervisor_fd >= 0)
        r = sd_event_add_io(daemon->event, NULL, supervisor_fd, EPOLLRDHUP, on_supervisor_gone, daemon);
    return MIN(r, 0);
}

static int start_recording(struct daemon *daemon, const struct options *options, struct error *error)
{
    struct recorder_listener listener = {
        .foreign_record = on_foreign_record,
        .drained = on_drained,
        .progressed = on_progress,
        .before_folding = before_folding,
        .after_folding = after_folding,
        .context = daemon,
        .follower = {on_fault, daemon},
        .roots = {visit_roots, daemon},
    };
    struct service *service = &daemon->service;

    /* Before the next large block is made, which would keep the pages that loading has used. */
    malloc_trim(0);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD); /* Fixed, so that a folded profile's memory goes back. */
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);

    int r = kvm_new(options, service->capture, &service->kvm);
    if (r < 0)
        return error_errno(error, r, "cannot prepare KVM tracing: %m; try --no-kvm");
    r = sd_event_new(&daemon->event);
    if (r < 0)
        return error_errno(error, r, "cannot make the event loop: %m; check ulimit -n");
    r = helper_new(daemon->event, late_attach_chore(service), &service->helper);
    if (r < 0)
        return error_errno(error, r,
                           "cannot start the helper process: %m; check the limits on tasks and files");
    hooks_leave_events_to_helper(capture_hooks(service->capture));
    /* Programs that fault flat out on every CPU must not starve the drain. */
    setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS);
    r = add_control_sources(daemon);
    if (r < 0)
        return error_errno(error, r, "cannot listen for signals or on --supervisor-fd: %m");
    r = recorder_new(daemon->event, service->capture, service->helper, history_recorder_memory(options),
                     listener, &service->recorder);
    return r < 0 ? error_errno(error, r, "cannot start recording: %m; check the limits on memory and files")
                 : 0;
}

static int announce_readiness(struct daemon *daemon)
{
    static const char ready[] = "ready\n";
    int supervisor_fd = daemon->options->supervisor_fd;
    int r = manager_new(daemon->event, &daemon->service, give_up, daemon, &daemon->manager);

    if (r == 0 && supervisor_fd >= 0 && write(supervisor_fd, ready, strlen(ready)) < 0)
        raise(SIGTERM);
    return r;
}

int daemon_run(struct options *options, struct error *error)
{
    __attribute__((cleanup(daemon_release))) struct daemon daemon = {.options = options,
                                                                     .service = {.options = options}};
    AUTO_CLOSE int passed_socket = -1;

    prepare_process();
    int r = manager_take_socket(&passed_socket, error) ?: scope_check(options, error);
    if (r == 0 && passed_socket < 0)
        r = listener_check(options->socket, error);
    r = r ?: capture_new(options, &daemon.service.capture, error);
    if (r < 0)
        return r;
    r = start_recording(&daemon, options, error);
    if (r < 0)
        return r;
    if (steering_new(daemon.service.capture, daemon.service.helper, daemon.service.recorder,
                     options->budget_percent, &daemon.service.steering) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    r = history_new(daemon.event, options, daemon.service.recorder, daemon.service.kvm,
                    &daemon.service.history, error);
    r = r ?: metrics_new(daemon.event, &daemon.service, &daemon.metrics, error);
    if (r == 0 && passed_socket < 0)
        r = listener_new(options->socket, &daemon.listener, error);
    if (r < 0)
        return r;
    daemon.service.started_ns = clock_ns(CLOCK_REALTIME);
    daemon.service.metrics_address = metrics_address(daemon.metrics);
    r = server_new(daemon.event, daemon.listener ? listener_fd(daemon.listener) : passed_socket,
                   &daemon.service, &daemon.server);
    if (r < 0)
        return error_errno(error, r, "cannot accept clients at %s: %m", options->socket);
    check_log_missing_names();
    r = confine_daemon(error);
    if (r < 0)
        return r;
    r = announce_readiness(&daemon);
    if (r < 0)
        return error_errno(error, r,
                           "cannot start the status timer or the watchdog: %m; check WATCHDOG_USEC");

    r = sd_event_loop(daemon.event);
    if (r < 0)
        return error_set(error, r, "the event loop failed: %s", strerror(-r));
    return daemon.has_given_up ? error_set(error, -ECHILD, "stopped for a restart: the helper process died")
                               : 0;
}
