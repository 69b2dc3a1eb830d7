/*
 * other_tracer GROUP/NAME...: a BPF tracer that is not faultd. It counts the hits of each tracepoint, as a
 * classic and as a raw one, and of the software events for faults. At each step it prints the count.
 */
#include "workload.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
    int result = (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));

    MUST(result >= 0);
    return result;
}

#define BPF(command, ...) \
    ({ \
        union bpf_attr attributes; \
        memset(&attributes, 0, sizeof(attributes)); \
        __VA_ARGS__; \
        bpf(command, &attributes); \
    })

/* Adds one to the map's only value, and returns 0. */
static int load_counter(enum bpf_prog_type type, int map)
{
    const struct bpf_insn code[] = {
        {.code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_1, .src_reg = BPF_PSEUDO_MAP_VALUE, .imm = map},
        {0},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 1},
        {.code = BPF_STX | BPF_DW | BPF_ATOMIC, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_2, .imm = BPF_ADD},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };

    return BPF(BPF_PROG_LOAD, attributes.prog_type = type, attributes.insns = (uintptr_t)code,
               attributes.insn_cnt = sizeof(code) / sizeof(*code), attributes.license = (uintptr_t) "GPL");
}

static void attach_to_event(int program, uint32_t type, uint64_t config, int cpu)
{
    struct perf_event_attr event = {
        .type = type, .size = sizeof(event), .config = config, .sample_period = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0);

    MUST(fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0);
}

static uint64_t tracepoint_id(const char *name)
{
    char text[256];

    snprintf(text, sizeof(text), "/sys/kernel/tracing/events/%s/id", name);
    FILE *file = fopen(text, "re");
    MUST(file && fgets(text, sizeof(text), file));
    fclose(file);
    return strtoull(text, NULL, 10);
}

int main(int argc, char **argv)
{
    uint32_t key = 0;
    uint64_t hits = 0;
    int map = BPF(BPF_MAP_CREATE, attributes.map_type = BPF_MAP_TYPE_ARRAY, attributes.key_size = sizeof(key),
                  attributes.value_size = sizeof(hits), attributes.max_entries = 1);

    for (int i = 1; i < argc; i++) {
        int raw = load_counter(BPF_PROG_TYPE_RAW_TRACEPOINT, map);

        attach_to_event(load_counter(BPF_PROG_TYPE_TRACEPOINT, map), PERF_TYPE_TRACEPOINT,
                        tracepoint_id(argv[i]), 0);
        BPF(BPF_RAW_TRACEPOINT_OPEN, attributes.raw_tracepoint.name = (uintptr_t)basename(argv[i]),
            attributes.raw_tracepoint.prog_fd = raw);
    }
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        int program = load_counter(BPF_PROG_TYPE_PERF_EVENT, map);

        attach_to_event(program, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, cpu);
        attach_to_event(program, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, cpu);
    }
    while (!ferror(stdout)) {
        BPF(BPF_MAP_LOOKUP_ELEM, attributes.map_fd = map, attributes.key = (uintptr_t)&key,
            attributes.value = (uintptr_t)&hits);
        step("%llu", (unsigned long long)hits);
    }
    return 0;
}
