#include "daemon.h"

#include "base/clock.h"
#include "capture/scope.h"
#include "kvm/kvm.h"
#include "serve/listener.h"
#include "serve/server.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#define MMAP_THRESHOLD (256 << 10)
#define DRAIN_NICENESS (-5)

struct daemon {
    sd_event *event;
    struct service service;
    struct listener *listener;
    struct server *server;
};

static void daemon_release(struct daemon *daemon)
{
    server_free(daemon->server);
    listener_free(daemon->listener);
    recorder_free(daemon->service.recorder);
    helper_free(daemon->service.helper);
    kvm_free(daemon->service.kvm);
    capture_free(daemon->service.capture);
    sd_event_unref(daemon->event);
}

static void on_foreign_record(void *context, const struct record *record, size_t size, uint32_t cpu)
{
    const struct daemon *daemon = context;

    kvm_take_record(daemon->service.kvm, daemon->service.recorder, daemon->server, record, size, cpu);
}

static void on_fault(void *context, const struct single_fault *fault)
{
    server_push_fault(((struct daemon *)context)->server, fault);
}

static void on_progress(void *context)
{
    server_progress(((struct daemon *)context)->server);
}

static void before_folding(void *context)
{
    server_flush_events(((struct daemon *)context)->server);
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

static int drop_privileges(void)
{
    cap_t none = cap_init();
    int r = cap_set_proc(none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;

    cap_free(none);
    return r;
}

static int add_exit_sources(sd_event *event, int supervisor_fd)
{
    int r = sd_event_add_signal(event, NULL, SIGTERM, NULL, NULL);

    if (r >= 0)
        r = sd_event_add_signal(event, NULL, SIGINT, NULL, NULL);
    if (r >= 0)
        r = sd_event_add_signal(event, NULL, SIGHUP, NULL, NULL);
    if (r >= 0 && supervisor_fd >= 0)
        r = sd_event_add_io(event, NULL, supervisor_fd, EPOLLRDHUP, NULL, NULL);
    return MIN(r, 0);
}

static int start_recording(struct daemon *daemon, const struct options *options)
{
    struct recorder_listener listener = {on_foreign_record,     on_fault, on_progress, before_folding,
                                         {visit_roots, daemon}, daemon,   NULL};
    struct service *service = &daemon->service;
    int r = kvm_new(options, service->capture, &service->kvm);

    malloc_trim(0);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD); /* Fixed, so that a folded profile's memory goes back. */
    r = r ?: helper_new((struct helper_chore){kvm_attach_if_loaded, service->kvm}, &service->helper);
    /* Programs that fault flat out on every CPU must not starve the drain. */
    setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS);
    r = r ?: MIN(sd_event_new(&daemon->event), 0);
    r = r ?: add_exit_sources(daemon->event, options->supervisor_fd);
    return r
               ?: recorder_new(daemon->event, service->capture, service->helper, options->max_memory,
                               listener, &service->recorder);
}

static void announce_readiness(const struct options *options)
{
    static const char ready[] = "ready\n";

    sd_notify(0, "READY=1");
    if (options->supervisor_fd >= 0 && write(options->supervisor_fd, ready, strlen(ready)) < 0)
        raise(SIGTERM);
}

int daemon_run(const struct options *options, struct error *error)
{
    __attribute__((cleanup(daemon_release))) struct daemon daemon = {
        .service = {.options = options, .started_ns = clock_ns(CLOCK_REALTIME)}};

    prepare_process();
    int r = scope_check(options, error) ?: listener_check(options->socket, error) ?: capture_new(options, &daemon.service.capture, error);
    if (r < 0)
        return r;
    r = start_recording(&daemon, options);
    if (r < 0)
        return error_set(error, r, "cannot start: %s", strerror(-r));
    r = listener_new(options->socket, &daemon.listener, error);
    if (r < 0)
        return r;
    r = server_new(daemon.event, listener_fd(daemon.listener), &daemon.service, &daemon.server)
            ?: drop_privileges();
    if (r < 0)
        return error_set(error, r, "cannot start serving: %s", strerror(-r));

    announce_readiness(options);
    r = sd_event_loop(daemon.event);
    sd_notify(0, "STOPPING=1");
    return r < 0 ? error_set(error, r, "the event loop failed: %s", strerror(-r)) : 0;
}
