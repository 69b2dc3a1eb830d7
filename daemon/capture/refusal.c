#include "capture/refusal.h"

#include "confine/capabilities.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define LOG_START "-- BEGIN PROG LOAD LOG --\n"
#define LOG_END "-- END PROG LOAD LOG --"
#define VERIFIER_LINES 3
#define LONGEST_LINE 200
#define INITIAL_USER_NAMESPACE 0xeffffffd /* the kernel's fixed inode number */

/* libbpf's callback takes no context. */
static struct {
    char program[64];                                   /* the one that the verifier refused */
    char verifier[VERIFIER_LINES * (LONGEST_LINE + 4)]; /* its last lines */
    char warning[256];                                  /* the last one about a program or a map */
} heard;

int refusal_check_capabilities(struct error *error)
{
    uint64_t own = capabilities_effective();
    bool has_bpf = own & CAPABILITY(CAP_BPF), has_perfmon = own & CAPABILITY(CAP_PERFMON);

    if (own & CAPABILITY(CAP_SYS_ADMIN) || (has_bpf && has_perfmon))
        return 0;
    const char *missing = has_bpf ? "CAP_PERFMON" : has_perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
    if (geteuid() == 0)
        return error_set(error, -EPERM,
                         "cannot load BPF programs without %s; grant that to the container or the unit",
                         missing);
    return error_set(error, -EPERM, "loading BPF programs needs root, or %s; run it with sudo", missing);
}

/* The verifier ends with statistics, which say nothing of the cause. */
static void keep_last_lines(char *log)
{
    const char *lines[VERIFIER_LINES] = {0};
    size_t count = 0, size = 0;

    for (const char *line; (line = strsep(&log, "\n")) && !starts_with(line, LOG_END);)
        if (*line && !starts_with(line, "processed "))
            lines[count++ % VERIFIER_LINES] = line;
    for (size_t i = count - MIN(count, VERIFIER_LINES); i < count; i++)
        size += snprintf(heard.verifier + size, sizeof(heard.verifier) - size, "%s%.*s", size ? " | " : "",
                         LONGEST_LINE, lines[i % VERIFIER_LINES]);
}

void refusal_hear_verifier(const char *program, char *log)
{
    if (getenv("FAULTD_BPF_LOG"))
        (void)fprintf(stderr, "%s: " LOG_START "%s" LOG_END "\n", program, log);
    snprintf(heard.program, sizeof(heard.program), "%s", program);
    keep_last_lines(log);
}

__attribute__((format(printf, 2, 0))) static int on_libbpf_message(enum libbpf_print_level level,
                                                                   const char *format, va_list arguments)
{
    bool prints = getenv("FAULTD_BPF_LOG");
    AUTO_FREE char *message = NULL;

    if (level == LIBBPF_DEBUG)
        return 0;
    if (vasprintf(&message, format, arguments) < 0) {
        message = NULL;
        return 0;
    }
    if (prints)
        (void)fputs(message, stderr);

    char *log = strstr(message, LOG_START);
    if (log && sscanf(message, "libbpf: prog '%63[^']", heard.program) == 1)
        keep_last_lines(log + strlen(LOG_START));
    else if (level == LIBBPF_WARN && !strstr(message, "failed to load object") &&
             !strstr(message, "skeleton"))
        (void)sscanf(message, "libbpf: %255[^\n]", heard.warning);
    return 0;
}

void refusal_listen(void)
{
    memset(&heard, 0, sizeof(heard));
    libbpf_set_print(on_libbpf_message);
}

/* Loads a tracing program that does nothing, or that only reads a word of the kernel's memory. */
static int try_program(bool reads_kernel)
{
    static const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    size_t count = reads_kernel ? ARRAY_SIZE(program) : 2;
    AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL v2",
                                      program + ARRAY_SIZE(program) - count, count, NULL);

    return MIN(fd, 0);
}

/* NULL if the host allows tracing. A container seldom shows securityfs, so lockdown is known by its effect.
 */
static const char *host_obstacle(void)
{
    struct stat namespace;
    int r = try_program(false);

    if (r == 0 && try_program(true) == -EINVAL)
        return "the kernel's lockdown=confidentiality forbids tracing; boot with lockdown=integrity";
    if (r == 0 || r == -ENOMEM || r == -EMFILE)
        return NULL;
    if (stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino != INITIAL_USER_NAMESPACE)
        return "root in a user namespace may not load BPF programs; run faultd as the host's root";
    if (r == -EINVAL)
        return "this kernel has no BPF tracing; use one built with CONFIG_BPF_EVENTS";
    if (prctl(PR_GET_SECCOMP) > 0)
        return "the bpf system call is refused; allow it in the container's or the unit's seccomp filter";
    if (r == -ENOSYS)
        return "this kernel has no BPF; use one built with CONFIG_BPF_SYSCALL";
    return "a security module refuses BPF programs; look for SELinux's or AppArmor's denial in the audit log";
}

int refusal_explain(int code, struct error *error)
{
    if (refusal_check_capabilities(error) < 0)
        return code;

    const char *obstacle = host_obstacle();
    if (obstacle)
        return error_set(error, code, "%s", obstacle);
    if (code == -ENOMEM)
        return error_set(error, code,
                         "the kernel has no memory for the BPF maps; try a smaller --ring-size, or raise the "
                         "cgroup's memory limit");
    if (code == -EMFILE)
        return error_errno(error, code, "cannot start the BPF programs: %m; raise the limit with ulimit -n");
    if (*heard.program)
        return error_errno(
            error, code,
            "the kernel's verifier refused the BPF program %s (%m): %s; please report this, with "
            "what FAULTD_BPF_LOG=1 prints",
            heard.program, heard.verifier);
    return error_errno(error, code, "cannot start the BPF programs: %m%s%s; FAULTD_BPF_LOG=1 prints more",
                       *heard.warning ? "; libbpf says: " : "", heard.warning);
}
