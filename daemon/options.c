#include "options.h"

#include "base/parse.h"
#include "model/words.h"
#include "wire/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#define MEGABYTE (UINT64_C(1) << 20)
#define DEFAULT_MAX_MEMORY (32 * MEGABYTE)
#define SMALLEST_RING (64 << 10) /* holds a new process's mappings and its first stack */
#define LARGEST_DEFAULT_RING (8 * MEGABYTE)
#define DEFAULT_RING_TOTAL (64 * MEGABYTE)

static const char help[] =
    "Usage: faultd [OPTION...]\n"
    "Records page faults and answers faultctl. It needs root and stays in the foreground.\n"
    "\n"
    "  --socket PATH        listen here (default: $FAULTD_SOCKET, else /run/faultd/faultd.sock)\n"
    "  --pid PID            watch only this process and its descendants\n"
    "  --from-exec          with --pid: start counting at its next exec\n"
    "  --cgroup PATH        watch only this cgroup v2 subtree\n"
    "  --capture LEVEL      sites, timing or stacks (default: the richest that works)\n"
    "  --budget PERCENT     accepted and not enforced: every fault gets its detail\n"
    "  --ring-size SIZE     each CPU's ring buffer, 64K to 1G (default: 8M, less above 8 CPUs)\n"
    "  --max-memory SIZE    fold cold rows to stay under this, at least 1M (default: 32M)\n"
    "  --no-kvm             leave the kvm module alone\n"
    "  --supervisor-fd N    write \"ready\" to this socket, and exit when it closes\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  sudo faultd                                  the whole host; then: sudo faultctl top\n"
    "  sudo faultd --pid 4242 --capture sites       one process tree, at the lowest cost\n"
    "  sudo faultd --cgroup /system.slice/redis-server.service\n";

static const struct option long_options[] = {
    {"socket", required_argument, NULL, 's'},
    {"pid", required_argument, NULL, 'p'},
    {"from-exec", no_argument, NULL, 'x'},
    {"cgroup", required_argument, NULL, 'g'},
    {"capture", required_argument, NULL, 'c'},
    {"budget", required_argument, NULL, 'b'},
    {"ring-size", required_argument, NULL, 'r'},
    {"max-memory", required_argument, NULL, 'm'},
    {"no-kvm", no_argument, NULL, 'k'},
    {"supervisor-fd", required_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static uint64_t default_ring_size(void)
{
    uint64_t size = LARGEST_DEFAULT_RING;

    while (size > MEGABYTE && size * get_nprocs_conf() > DEFAULT_RING_TOTAL)
        size /= 2;
    return size;
}

static int wrong_value(const char *option, const char *expected, struct error *error)
{
    return error_set(error, -EINVAL, "%s does not take '%s'; give %s", option, optarg, expected);
}

static int apply_number(int option, struct options *options, struct error *error)
{
    uint64_t number = 0;
    char *end = NULL;

    switch (option) {
    case 'p':
        if (parse_unsigned(optarg, INT32_MAX, &number) < 0 || number == 0)
            return wrong_value("--pid", "a process ID", error);
        options->pid = number;
        return 0;
    case 'b':
        options->budget_percent = strtod(optarg, &end);
        if (end == optarg || (*end && !streq(end, "%")) ||
            !(options->budget_percent >= 0 && options->budget_percent <= 100))
            return wrong_value("--budget", "a percentage from 0 to 100", error);
        return 0;
    case 'r':
        if (parse_size(optarg, &number) < 0 || number < 4096 || number > 1024 * MEGABYTE)
            return wrong_value("--ring-size", "a size from 64K to 1G", error);
        options->ring_size = UINT64_C(1)
                             << (64 - __builtin_clzll(number - 1)); /* The kernel wants a power of two. */
        return 0;
    case 'm':
        if (parse_size(optarg, &options->max_memory) < 0 || options->max_memory < MEGABYTE)
            return wrong_value("--max-memory", "a size of at least 1M", error);
        return 0;
    default:
        if (parse_unsigned(optarg, INT32_MAX, &number) < 0 || fcntl((int)number, F_SETFD, FD_CLOEXEC) < 0)
            return wrong_value("--supervisor-fd", "an open descriptor", error);
        options->supervisor_fd = (int)number;
        return 0;
    }
}

static int apply(int option, const char *word, struct options *options, struct error *error)
{
    switch (option) {
    case 's':
        options->socket = optarg;
        return 0;
    case 'g':
        options->cgroup = optarg;
        return 0;
    case 'x':
        options->from_exec = true;
        return 0;
    case 'k':
        options->no_kvm = true;
        return 0;
    case 'c':
        if (word_value(capture_word, optarg) < 0)
            return wrong_value("--capture", "sites, timing or stacks", error);
        options->capture = word_value(capture_word, optarg);
        options->capture_was_chosen = true;
        return 0;
    case 'h':
    case 'V':
        fputs(option == 'h' ? help : "faultd " FAULTD_VERSION "\n", stdout);
        return 1;
    case ':':
        return error_set(error, -EINVAL, "%s needs a value; see 'faultd --help'", word);
    case '?':
        return error_set(error, -EINVAL, "unknown option '%s'; see 'faultd --help'", word);
    default:
        return apply_number(option, options, error);
    }
}

int options_parse(int argc, char **argv, struct options *out, struct error *error)
{
    struct options options = {
        .socket = connection_socket_path(NULL),
        .capture = CAPTURE_STACKS,
        .budget_percent = 1,
        .ring_size = default_ring_size(),
        .max_memory = DEFAULT_MAX_MEMORY,
        .supervisor_fd = -1,
    };

    for (int option; (option = getopt_long(argc, argv, ":p:h", long_options, NULL)) != -1;) {
        int r = apply(option, argv[optind - 1], &options, error);

        if (r != 0)
            return r;
    }
    if (optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s'; to profile a command use 'faultctl run'",
                         argv[optind]);
    if (options.from_exec && !options.pid)
        return error_set(error, -EINVAL, "--from-exec needs --pid");
    *out = options;
    return 0;
}
