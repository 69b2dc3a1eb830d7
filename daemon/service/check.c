#include "service/check.h"

#include "base/text.h"
#include "capture/capture.h"
#include "capture/scope.h"
#include "confine/capabilities.h"
#include "confine/confine.h"
#include "kvm/kvm.h"
#include "log.h"
#include "model/words.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define SMALL_RING (64 << 10)

DEFINE_AUTO(struct kvm *, kvm_free)

static void print_result(const char *name, const char *gives, const char *why_not)
{
    AUTO_BUFFER struct buffer printable = {0};

    text_append_printable(&printable, why_not ?: gives);
    printf("%-4s%-16s%s\n", why_not ? "no" : "ok", name, printable.data ?: "");
}

/* The start of a small file, or "". */
static const char *read_start(const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

    text[MAX(length, 0)] = '\0';
    return text;
}

static bool has(cap_value_t capability)
{
    return capabilities_effective() & CAPABILITY(capability);
}

static void check_kernel(void)
{
    struct utsname kernel = {0};
    struct error name, too_old;
    char lockdown[128];

    uname(&kernel);
    error_format(&name, "Linux %s on %s", kernel.release, kernel.machine);
    error_format(&too_old, "Linux %s is older than faultd supports; use 6.1 or later", kernel.release);
    print_result("kernel", name.text, strverscmp(kernel.release, "6.1") < 0 ? too_old.text : NULL);
    print_result("BTF", "the kernel describes its types",
                 access("/sys/kernel/btf/vmlinux", R_OK) == 0
                     ? NULL
                     : "there is no /sys/kernel/btf/vmlinux; use a kernel built with CONFIG_DEBUG_INFO_BTF");
    if (!*read_start("/sys/kernel/security/lockdown", lockdown, sizeof(lockdown)))
        return;
    print_result("lockdown", "BPF programs may read the kernel's memory",
                 strstr(lockdown, "[confidentiality]")
                     ? "this mode forbids tracing; boot with lockdown=integrity"
                     : NULL);
}

static void check_kvm(const struct options *options, struct capture *capture)
{
    AUTO(kvm_free) struct kvm *kvm = NULL;

    print_result("kvm", "hypercalls and guest memory faults",
                 kvm_new(options, capture, &kvm) < 0 ? "out of memory" : kvm_why_not(kvm, true));
}

/* Really loads the programs, from the richest level down to the first that works. */
static int check_capture(const struct options *wanted, struct error *error)
{
    static const char *const gives[] = {
        [CAPTURE_SITES] = "exact counts by process, instruction and address",
        [CAPTURE_TIMING] = "durations, causes, major or minor",
        [CAPTURE_STACKS] = "call stacks",
    };
    AUTO(capture_free) struct capture *capture = NULL;
    struct options trial = *wanted;
    struct error reasons[ARRAY_SIZE(gives)];
    int level = CAPTURE_STACKS;

    trial.pid = getpid();
    trial.cgroup = NULL;
    trial.ring_size = SMALL_RING;
    trial.capture_was_chosen = true;
    for (; level >= CAPTURE_SITES; level--) {
        trial.capture = level;
        if ((scope_check(&trial, &reasons[level]) ?: capture_new(&trial, &capture, &reasons[level])) == 0)
            break;
    }
    print_result("sites", gives[CAPTURE_SITES], capture ? NULL : reasons[CAPTURE_SITES].text);
    if (!capture)
        return error_set(error, -ENOTSUP, "cannot record here: %s", reasons[CAPTURE_SITES].text);
    for (int richer = CAPTURE_TIMING; richer <= CAPTURE_STACKS; richer++)
        print_result(capture_word(richer), gives[richer], richer <= level ? NULL : reasons[richer].text);
    check_kvm(&trial, capture);
    print_result("kernel names", "the kernel names its own functions",
                 access("/proc/kallsyms", F_OK) == 0 ? NULL : "use a kernel built with CONFIG_KALLSYMS");
    if (wanted->capture_was_chosen && (int)wanted->capture > level)
        return error_set(error, -ENOTSUP, "cannot capture %s here: %s", capture_word(wanted->capture),
                         reasons[wanted->capture].text);
    return 0;
}

static const char *why_no_program_names(void)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC};
    AUTO_CLOSE int root = (int)syscall(SYS_openat2, AT_FDCWD, "/", &how, sizeof(how));

    if (root < 0)
        return "openat2 is refused; allow it in the container's or the unit's seccomp filter";
    /* Workers never parse files as root. */
    if (geteuid() == 0 && !has(CAP_SETUID))
        return "the workers that read symbols cannot give up root; grant CAP_SETUID, or run as another user";
    if (geteuid() == 0 && !has(CAP_SETGID))
        return "the workers that read symbols cannot give up root; grant CAP_SETGID, or run as another user";
    if (geteuid() == 0 && !has(CAP_KILL))
        return "a worker that hangs on a file cannot be stopped; grant CAP_KILL, or run as another user";
    if (!has(CAP_SYS_PTRACE))
        return "the files of other users' processes are closed; grant CAP_SYS_PTRACE";
    if (!has(CAP_DAC_READ_SEARCH))
        return "files that only their owner may read are closed; grant CAP_DAC_READ_SEARCH";
    if (!has(CAP_CHECKPOINT_RESTORE))
        return "deleted libraries stay unnamed; grant CAP_CHECKPOINT_RESTORE";
    return NULL;
}

void check_log_missing_names(void)
{
    const char *programs = why_no_program_names();

    if (programs)
        log_message(LOG_WARNING, "program names: %s", programs);
}

static bool can_confine(void)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0)
        _exit(confine_daemon(NULL) < 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int check_surroundings(const struct options *options, struct error *error)
{
    struct error reason;
    AUTO_CLOSE int cgroup = scope_open_cgroup(options->cgroup ?: "/", &(uint64_t){0}, &reason);
    bool confined = can_confine();

    print_result("program names", "files of other users and of containers", why_no_program_names());
    if (cgroup < 0 && !options->cgroup)
        error_format(&reason, "cgroup v2 is not mounted; boot with systemd.unified_cgroup_hierarchy=1");
    print_result("cgroups", "units, containers and --cgroup", cgroup < 0 ? reason.text : NULL);
    print_result("seccomp", "faultd can confine itself",
                 confined ? NULL : "filters are refused; use a kernel built with CONFIG_SECCOMP_FILTER");
    print_result("configuration", options->config ?: "no file; the defaults hold", NULL);
    if (cgroup < 0 && options->cgroup)
        return error_set(error, cgroup, "%s", reason.text);
    return confined ? 0 : error_set(error, -ENOTSUP, "cannot run here without seccomp filters");
}

int check_run(const struct options *options, struct error *error)
{
    check_kernel();

    int r = check_capture(options, error);
    int other = check_surroundings(options, r < 0 ? NULL : error);
    (void)fflush(stdout);
    return r ?: other;
}
