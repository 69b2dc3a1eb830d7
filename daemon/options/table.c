#include "options/table.h"

#include "options/tcp_address.h"
#include "wire/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysinfo.h>
#include <syslog.h>

#define MEGABYTE (UINT64_C(1) << 20)
#define DEFAULT_MAX_MEMORY (32 * MEGABYTE)
#define DEFAULT_MAX_HISTORY (256 * MEGABYTE)
#define LARGEST_DEFAULT_RING (4 * MEGABYTE)
#define DEFAULT_RING_TOTAL (32 * MEGABYTE)

#define FIELD(option_type, field) \
    .type = (option_type), .offset = offsetof(struct options, field), \
    .size = sizeof(((struct options *)NULL)->field)
#define TASK(task) .type = OPTION_TASK, .least = (task)

/* clang-format off */
const struct option_entry option_table[] = {
    {"socket", FIELD(OPTION_TEXT, socket), NEEDS_RESTART, "PATH", .least = 1, .expected = "a path",
     .help = "listen here, unless systemd passes a socket (default: $FAULTD_SOCKET, else "
             "/run/faultd/faultd.sock)",
     .example = "/run/faultd/faultd.sock"},
    {"pid", 'p', FIELD(OPTION_NUMBER, pid), COMMAND_LINE_ONLY, "PID", 1, INT32_MAX, "a process ID",
     .help = "watch only this process and its descendants"},
    {"from-exec", FIELD(OPTION_FLAG, from_exec),
     .help = "with --pid: start counting at its next exec"},
    {"cgroup", FIELD(OPTION_TEXT, cgroup), NEEDS_RESTART, "CGROUP", .least = 1, .expected = "a cgroup's path",
     .help = "watch only this subtree of cgroup v2, or of v1's memory controller (default: the whole "
             "host)",
     .example = "/"},
    {"capture", FIELD(OPTION_CAPTURE, capture), NEEDS_RESTART, "LEVEL", .expected = "sites, timing or stacks",
     .help = "sites, timing or stacks (default: the highest that works)",
     .example = "stacks"},
    {"budget", FIELD(OPTION_PERCENT, budget_percent), RELOADS, "PERCENT",
     .expected = "a percentage from 0 to 100",
     .help = "the share of a watched CPU that faultd may cost beyond counting; 0 measures "
             "every fault (default: 1)",
     .example = "1"},
    {"ring-size", FIELD(OPTION_SIZE, ring_size), NEEDS_RESTART, "SIZE", 4096, 1024 * MEGABYTE,
     "a size from 64K to 1G",
     .help = "each of a CPU's two rings, 64K to 1G (default: 2M, or 4M with a budget of 0; less on many "
             "CPUs)",
     .example = "2M"},
    {"max-memory", FIELD(OPTION_SIZE, max_memory), NEEDS_RESTART, "SIZE", MEGABYTE, INT64_MAX,
     "a size of at least 1M",
     .help = "give up detail to stay under this, at least 1M (default: 32M)",
     .example = "32M"},
    {"state-dir", FIELD(OPTION_TEXT, state_dir), NEEDS_RESTART, "DIR", .expected = "a path",
     .help = "keep a week of history here; an empty DIR turns that off (default: $STATE_DIRECTORY, else "
             "history stays in memory)",
     .example = "/var/lib/faultd"},
    {"max-history", FIELD(OPTION_SIZE, max_history), RELOADS, "SIZE", MEGABYTE, INT64_MAX,
     "a size of at least 1M",
     .help = "give up detail, and then the oldest history, to stay under this on disk (default: 256M)",
     .example = "256M"},
    {"metrics-listen", FIELD(OPTION_TEXT, metrics_listen), NEEDS_RESTART, "ADDR:PORT",
     .help = "serve Prometheus metrics at /metrics, to anyone who can connect (default: off)",
     .example = ""},
    {"metrics-pprof", FIELD(OPTION_FLAG, metrics_pprof), NEEDS_RESTART,
     .help = "with --metrics-listen: also serve the stacks of all processes at /debug/pprof/faults",
     .example = "no"},
    {"hook-syscalls", FIELD(OPTION_FLAG, hook_syscalls), NEEDS_RESTART,
     .help = "time munmap and madvise from entry to return, which slows every system call on the host",
     .example = "no"},
    {"no-kvm", FIELD(OPTION_FLAG, no_kvm), NEEDS_RESTART,
     .help = "leave the kvm module alone",
     .example = "no"},
    {"log-level", FIELD(OPTION_LOG_LEVEL, log_level), RELOADS, "LEVEL",
     .expected = "err, warning, notice, info or debug",
     .help = "log only what is at least this urgent: err, warning, notice, info or debug (default: info)",
     .example = "info"},
    {"config", FIELD(OPTION_TEXT, config), COMMAND_LINE_ONLY, "FILE", .least = 1, .expected = "a path",
     .help = "read settings from FILE, and again on SIGHUP (default: faultd.conf in "
             "$CONFIGURATION_DIRECTORY, if it is there)"},
    {"supervisor-fd", FIELD(OPTION_NUMBER, supervisor_fd), COMMAND_LINE_ONLY, "N", 0, INT32_MAX,
     "an open descriptor",
     .help = "write \"ready\" to this socket, and exit when it closes"},
    {"check", TASK(TASK_CHECK), .help = "tell what this kernel allows and what to change, and exit"},
    {"check-config", TASK(TASK_CHECK_CONFIG),
     .help = "check the configuration file, print the settings that would apply, and exit"},
    {"print-config", TASK(TASK_PRINT_CONFIG), .help = "print a configuration file that explains every setting"},
    {"help", 'h', TASK(TASK_HELP), .help = "show this help"},
    {"version", 'V', TASK(TASK_VERSION), .help = "show the version"},
    {0},
};
/* clang-format on */

/* Without a budget every fault sends records, and with one only a few do. */
static uint64_t default_ring_size(bool has_budget)
{
    uint64_t size = has_budget ? LARGEST_DEFAULT_RING / 2 : LARGEST_DEFAULT_RING;

    while (size > (has_budget ? MEGABYTE / 4 : MEGABYTE) && size * get_nprocs_conf() > DEFAULT_RING_TOTAL)
        size /= 2;
    return size;
}

/* systemd joins several directories with colons. */
static const char *default_state_dir(void)
{
    const char *list = getenv("STATE_DIRECTORY"), *colon = list ? strrchr(list, ':') : NULL;

    return colon ? colon + 1 : list;
}

struct options options_defaults(void)
{
    return (struct options){
        .socket = connection_socket_path(NULL),
        .capture = CAPTURE_STACKS,
        .budget_percent = 1,
        .max_memory = DEFAULT_MAX_MEMORY,
        .state_dir = default_state_dir(),
        .max_history = DEFAULT_MAX_HISTORY,
        .log_level = LOG_INFO,
        .supervisor_fd = -1,
    };
}

int options_finish(struct options *options, struct error *error)
{
    if (options->from_exec && !options->pid)
        return error_set(error, -EINVAL, "--from-exec needs --pid");
    if (options->metrics_pprof && !options->metrics_listen)
        return error_set(error, -EINVAL, "--metrics-pprof needs --metrics-listen");
    if (options->metrics_listen &&
        tcp_address_parse(options->metrics_listen, &(struct tcp_address){0}, error) < 0)
        return -EINVAL;
    if (options->supervisor_fd >= 0 && fcntl(options->supervisor_fd, F_SETFD, FD_CLOEXEC) < 0)
        return error_set(error, -EINVAL, "--supervisor-fd does not take '%d'; give an open descriptor",
                         options->supervisor_fd);
    if (options->state_dir && !options->state_dir[0])
        options->state_dir = NULL;
    options->ring_size = options->ring_size ?: default_ring_size(options->budget_percent > 0);
    /* The kernel wants a power of two. */
    options->ring_size = UINT64_C(1) << (64 - __builtin_clzll(options->ring_size - 1));
    return 0;
}
