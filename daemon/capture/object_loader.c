/*
 * libbpf makes the maps and relocates the programs. As it is about to load each one, we keep the instructions
 * and hand it a stub. Threads then load the real programs, and each takes over its stub's descriptor.
 */
#include "capture/object_loader.h"

#include "capture/refusal.h"
#include "capture/used_types.h"
#include "loading.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#define STUB_TYPE BPF_PROG_TYPE_RAW_TRACEPOINT /* for which libbpf need not read the kernel's types */
#define MAX_PROGRAMS 64
#define MAX_THREADS 4 /* each verifier takes megabytes, and two programs are half of the work */
#define FIRST_LOG_SIZE (16U << 20)
#define LARGEST_LOG_SIZE (512U << 20)

static const struct section {
    const char *name;
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
} sections[] = {
    {TRACEPOINT_SECTION, BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP},
    {"iter/task", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER},
    {"raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT, 0},
    {"perf_event", BPF_PROG_TYPE_PERF_EVENT, 0},
};

struct job {
    const struct bpf_program *program;
    enum bpf_prog_type type;
    struct bpf_prog_load_opts options;
    struct bpf_insn *instructions;
    size_t count;
    int result;
};

struct object_loader {
    const struct kernel *kernel;
    int types_fd;
    int handlers[ARRAY_SIZE(sections)];
    size_t handler_count;
    struct job jobs[MAX_PROGRAMS];
    size_t job_count, next_job;
    pthread_t threads[MAX_THREADS];
    int thread_count;
};

static void fill_placeholders(struct job *job, const struct kernel *kernel)
{
    for (struct bpf_insn *at = job->instructions; at < job->instructions + job->count; at++) {
        bool is_move = at->code == (BPF_ALU | BPF_MOV | BPF_K) || at->code == (BPF_ALU64 | BPF_MOV | BPF_K);

        if (is_move && at->imm == WORDS_TYPE_PLACEHOLDER)
            at->imm = (int32_t)kernel->words_type;
        if (at->code == (BPF_JMP | BPF_CALL) && at->imm == CAST_PLACEHOLDER && kernel->cast_function) {
            at->src_reg = BPF_PSEUDO_KFUNC_CALL;
            at->imm = (int32_t)kernel->cast_function;
        }
    }
}

static void name_hook(struct job *job, const struct kernel *kernel)
{
    const char *name = bpf_program__section_name(job->program);

    for (const struct section *section = sections; section < sections + ARRAY_SIZE(sections); section++)
        if (starts_with(name, section->name))
            job->type = section->type;
    if (job->options.expected_attach_type == BPF_TRACE_RAW_TP)
        job->options.attach_btf_id = kernel_tracepoint(kernel, name + strlen(TRACEPOINT_SECTION));
    else if (job->options.expected_attach_type == BPF_TRACE_ITER)
        job->options.attach_btf_id = kernel->task_iterator_type;
}

static int swap_for_stub(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
    struct bpf_insn stub[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    struct object_loader *loader = (struct object_loader *)cookie; /* NOLINT(performance-no-int-to-ptr) */
    size_t count = bpf_program__insn_cnt(program), size = count * sizeof(struct bpf_insn);

    ASSERT(loader->job_count < MAX_PROGRAMS);
    struct job *job = &loader->jobs[loader->job_count++];
    *job = (struct job){.program = program, .instructions = malloc(size), .count = count};
    if (!job->instructions)
        return -ENOMEM;
    memcpy(job->instructions, bpf_program__insns(program), size);
    fill_placeholders(job, loader->kernel);
    /* The library may be older or newer than its header. */
    memcpy(&job->options, options, MIN(options->sz, sizeof(job->options)));
    job->options.sz = MIN(options->sz, sizeof(job->options));
    name_hook(job, loader->kernel);

    options->expected_attach_type = 0;
    options->func_info = options->line_info = NULL;
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, stub, ARRAY_SIZE(stub));
}

int object_loader_new(const struct kernel *kernel, struct object_loader **out)
{
    AUTO(object_loader_free) struct object_loader *loader = calloc(1, sizeof(*loader));

    if (!loader)
        return -ENOMEM;
    loader->kernel = kernel;
    loader->types_fd = memfd_create("faultd-types", MFD_CLOEXEC);
    if (loader->types_fd < 0)
        return -errno;
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)loader,
                    .prog_prepare_load_fn = swap_for_stub);
        int handler =
            libbpf_register_prog_handler(sections[i].name, STUB_TYPE, sections[i].attach_type, &options);

        if (handler < 0)
            return handler;
        loader->handlers[loader->handler_count++] = handler;
    }
    *out = TAKE(loader);
    return 0;
}

static void join_threads(struct object_loader *loader)
{
    while (loader->thread_count)
        pthread_join(loader->threads[--loader->thread_count], NULL);
}

void object_loader_free(struct object_loader *loader)
{
    if (!loader)
        return;
    join_threads(loader);
    for (size_t i = 0; i < loader->handler_count; i++)
        libbpf_unregister_prog_handler(loader->handlers[i]);
    for (size_t i = 0; i < loader->job_count; i++)
        free(loader->jobs[i].instructions);
    close_at_exit(&loader->types_fd);
    free(loader);
}

int object_loader_open(struct object_loader *loader, struct bpf_object_skeleton *skeleton)
{
    char types_path[32];

    snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", loader->types_fd);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_path);
    return bpf_object__open_skeleton(skeleton, &options)
               ?: used_types_write(loader->kernel->btf, bpf_object__btf(*skeleton->obj), loader->types_fd);
}

static int load_program(struct job *job)
{
    AUTO_CLOSE int fd = bpf_prog_load(job->type, bpf_program__name(job->program), PROGRAM_LICENCE,
                                      job->instructions, job->count, &job->options);

    if (fd < 0)
        return fd;
    return dup3(fd, bpf_program__fd(job->program), O_CLOEXEC) < 0 ? -errno : 0;
}

static void *take_jobs(void *context)
{
    struct object_loader *loader = context;

    for (size_t i; (i = __atomic_fetch_add(&loader->next_job, 1, __ATOMIC_RELAXED)) < loader->job_count;)
        loader->jobs[i].result = load_program(&loader->jobs[i]);
    return NULL;
}

static int longest_first(const void *a, const void *b)
{
    return (int)((const struct job *)b)->count - (int)((const struct job *)a)->count;
}

int object_loader_begin(struct object_loader *loader, struct bpf_object_skeleton *skeleton)
{
    cpu_set_t cpus;
    int wanted = sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? MAX_THREADS : CPU_COUNT(&cpus);
    int r = bpf_object__load_skeleton(skeleton);

    if (r < 0)
        return r;
    qsort(loader->jobs, loader->job_count, sizeof(struct job), longest_first);
    while (loader->thread_count < MIN(wanted, MAX_THREADS) &&
           pthread_create(&loader->threads[loader->thread_count], NULL, take_jobs, loader) == 0)
        loader->thread_count++;
    return 0;
}

/* A log slows the verifier, so only a program that has failed gets one. */
static int load_with_log(struct job *job)
{
    for (uint32_t size = FIRST_LOG_SIZE;; size *= 2) {
        AUTO_FREE char *log = calloc(1, size);

        if (!log)
            return -ENOMEM;
        job->options.log_buf = log;
        job->options.log_size = size;
        job->options.log_level = 1;

        int r = load_program(job);
        if (r == -ENOSPC && size < LARGEST_LOG_SIZE)
            continue;
        if (r < 0)
            refusal_hear_verifier(bpf_program__name(job->program), log);
        return r;
    }
}

int object_loader_finish(struct object_loader *loader)
{
    int r = 0;

    join_threads(loader);
    take_jobs(loader); /* There are some left only if no thread could be started. */
    for (size_t i = 0; r == 0 && i < loader->job_count; i++)
        r = loader->jobs[i].result < 0 ? load_with_log(&loader->jobs[i]) : 0;
    return r;
}
