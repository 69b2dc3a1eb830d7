/*
 * A JVMTI agent that writes down the JVM's own account of its stacks: -agentpath:libjava_account.so=FILE.
 *
 * At sampled allocations it asks for the stack, and then faults once in probe(). At every other fault of a
 * Java thread it gets a signal, and asks AsyncGetCallTrace(), which does not always know. Each line of FILE
 * has the faulting ip, or 0 for a probe, and then the frames, innermost first.
 *
 * Once loaded, it prints a line and waits for the test.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <jvmti.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define MAX_DEPTH 1024
#define LOG_ENTRIES (8 << 20)
#define MAX_PROBES 65536
#define BYTES_A_PROBE 32768

/* As AsyncGetCallTrace() has them. In the log, an entry without a method starts a stack and holds its ip. */
struct frame {
    union {
        jint bytecode_index;
        uint64_t ip;
    };
    jmethodID method;
};

struct trace {
    JNIEnv *env;
    jint count;
    struct frame *frames;
};

static void (*async_get_call_trace)(struct trace *, jint, void *);
static JavaVM *vm;
static FILE *output;
static struct frame *log_entries;
static size_t log_size, probe_count;
static char *probe_pages;

static void log_stack(uint64_t ip, const struct frame *frames, size_t count)
{
    size_t start = __atomic_fetch_add(&log_size, count + 1, __ATOMIC_RELAXED);

    if (start + count >= LOG_ENTRIES)
        return;
    log_entries[start] = (struct frame){.ip = ip};
    memcpy(log_entries + start + 1, frames, count * sizeof(*frames));
}

/* The event is off until it is refreshed, so our own faults raise no signal. */
static void on_fault(int number __attribute__((unused)), siginfo_t *info, void *context)
{
    struct frame frames[MAX_DEPTH];
    struct trace trace = {.frames = frames};

    if ((*vm)->GetEnv(vm, (void **)&trace.env, JNI_VERSION_1_8) == JNI_OK)
        async_get_call_trace(&trace, MAX_DEPTH, context);
    if (trace.count > 0 && trace.count < MAX_DEPTH)
        log_stack(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], frames, trace.count);
    ioctl(info->si_fd, PERF_EVENT_IOC_REFRESH, 1);
}

static void signal_faults_of_this_thread(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_SW_PAGE_FAULTS,
                                    .sample_period = 1,
                                    .wakeup_events = 1,
                                    .disabled = 1,
                                    .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
    fcntl(fd, F_SETSIG, SIGPROF);
    fcntl(fd, F_SETFL, O_ASYNC);
    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
}

static __attribute__((noinline)) void probe(size_t index)
{
    ((volatile char *)probe_pages)[index * PAGE] = 1;
}

static void on_allocation(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jobject object, jclass type,
                          jlong size)
{
    jvmtiFrameInfo found[MAX_DEPTH];
    struct frame frames[MAX_DEPTH];
    size_t index = __atomic_fetch_add(&probe_count, 1, __ATOMIC_RELAXED);
    jint count = 0;

    (void)env, (void)thread, (void)object, (void)type, (void)size;
    (*jvmti)->GetStackTrace(jvmti, NULL, 0, MAX_DEPTH, found, &count);
    if (index >= MAX_PROBES || count <= 0 || count == MAX_DEPTH)
        return;
    for (int i = 0; i < count; i++)
        frames[i] = (struct frame){.bytecode_index = (jint)found[i].location, .method = found[i].method};
    log_stack(0, frames, count);
    probe(index);
}

/* AsyncGetCallTrace() knows only methods that have been asked for, and wants loads to be followed. */
static void on_class(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass type)
{
    jmethodID *methods = NULL;
    jint count = 0;

    (void)env, (void)thread;
    (*jvmti)->GetClassMethods(jvmti, type, &count, &methods);
    (*jvmti)->Deallocate(jvmti, (void *)methods);
}

static void on_start(jvmtiEnv *jvmti, JNIEnv *env, jthread thread)
{
    jclass *types = NULL;
    jint count = 0;

    (*jvmti)->GetLoadedClasses(jvmti, &count, &types);
    for (int i = 0; i < count; i++)
        on_class(jvmti, env, thread, types[i]);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
    signal_faults_of_this_thread();
}

static int line_of(jvmtiEnv *jvmti, struct frame frame)
{
    jvmtiLineNumberEntry *lines = NULL, best = {-1, 0};
    jint count = 0, index = frame.bytecode_index == -1 ? 0 : frame.bytecode_index;

    (*jvmti)->GetLineNumberTable(jvmti, frame.method, &count, &lines);
    for (int i = 0; i < count && best.start_location != index; i++)
        if (lines[i].start_location <= index && lines[i].start_location >= best.start_location)
            best = lines[i];
    (*jvmti)->Deallocate(jvmti, (void *)lines);
    return best.line_number;
}

static void write_frame(jvmtiEnv *jvmti, JNIEnv *env, struct frame frame)
{
    char *type_name = NULL, *name = NULL;
    jclass type = NULL;

    (*jvmti)->GetMethodDeclaringClass(jvmti, frame.method, &type);
    (*jvmti)->GetClassSignature(jvmti, type, &type_name, NULL);
    (*jvmti)->GetMethodName(jvmti, frame.method, &name, NULL, NULL);
    fprintf(output, " %s%s:%d", type_name ?: "", name ?: "", line_of(jvmti, frame));
    (*jvmti)->Deallocate(jvmti, (void *)type_name);
    (*jvmti)->Deallocate(jvmti, (void *)name);
    (*env)->DeleteLocalRef(env, type);
}

static void on_end(jvmtiEnv *jvmti, JNIEnv *env)
{
    signal(SIGPROF, SIG_IGN);
    for (size_t i = 0, size = log_size; i < size && i < LOG_ENTRIES; i++) {
        if (log_entries[i].method)
            write_frame(jvmti, env, log_entries[i]);
        else
            fprintf(output, "\n%llu", (unsigned long long)log_entries[i].ip);
    }
    fclose(output);
}

static void *reserve(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

JNIEXPORT jint Agent_OnLoad(JavaVM *loaded_vm, char *path, void *reserved __attribute__((unused)))
{
    static const jvmtiEvent events[] = {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_CLASS_LOAD,
                                        JVMTI_EVENT_CLASS_PREPARE};
    const jvmtiEventCallbacks callbacks = {.VMInit = on_start,
                                           .VMDeath = on_end,
                                           .ClassLoad = on_class,
                                           .ClassPrepare = on_class,
                                           .SampledObjectAlloc = on_allocation};
    const jvmtiCapabilities needs = {.can_get_line_numbers = 1,
                                     .can_generate_sampled_object_alloc_events = 1};
    jvmtiEnv *jvmti = NULL;

    vm = loaded_vm;
    async_get_call_trace = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace");
    output = fopen(path, "we");
    log_entries = reserve(LOG_ENTRIES * sizeof(*log_entries));
    probe_pages = reserve((size_t)MAX_PROBES * PAGE);
    if (!output || !async_get_call_trace || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_11) != JNI_OK ||
        (*jvmti)->AddCapabilities(jvmti, &needs) != JVMTI_ERROR_NONE)
        return JNI_ERR;
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    (*jvmti)->SetHeapSamplingInterval(jvmti, BYTES_A_PROBE);
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
    for (size_t i = 0; i < sizeof(events) / sizeof(events[0]); i++)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return write(STDOUT_FILENO, "ready\n", 6) > 0 && read(STDIN_FILENO, &(char){0}, 1) >= 0 ? JNI_OK
                                                                                            : JNI_ERR;
}
