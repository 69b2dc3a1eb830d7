/* The start hook, the only one that every fault passes. A fault is counted here, whatever becomes of its
 * detail. */
#pragma once

#include "accounts.h"
#include "fault_event.h"
#include "growth_samples.h"
#include "process_settings.h"
#include "rare_sites.h"
#include "runs.h"
#include "swap_ins.h"

#define FAULTS_A_MEASUREMENT 16
#define RUNS_A_MEASUREMENT 64
#define STORM_FAULTS 4096
#define ERROR_CODE_USER 0x4

/*
 * With no budget to keep, a short copy is timed only now and then: a longer one would show in the fault's
 * duration. Returns how many faults this one's measurement stands for, or 0.
 */
static __always_inline __u64 measurement_weight(const struct thread *thread, struct task_struct *task)
{
    if (is_sampling() || thread->fault.flags & FAULT_IN_KERNEL || may_be_jvm(task) ||
        (settings.stacks && thread->stack_bytes > SHORT_STACK_BYTES))
        return 1;
    return task->min_flt % FAULTS_A_MEASUREMENT ? 0 : FAULTS_A_MEASUREMENT;
}

static __always_inline bool send_detail(void *context, const struct fault_ring *ring, struct thread *thread,
                                        struct task_struct *task, struct fault_record *record, bool is_rare)
{
    bool sent = settings.stacks && send_fault_with_stack(context, ring, thread, task, record);

    if (!sent)
        describe_java_site(task, record->ip, record->head.time);
    /* Where estimates are allowed, a count is worth more than a sample that lacks its stack. */
    if (!sent && ((settings.stacks && is_sampling()) || !fault_ring_send(ring, record)))
        return false;
    thread->fault.progress = FAULT_DETAILED;
    look_before(thread, false);
    send_settings_once(thread, task, record->head.time);

    __u64 weight = measurement_weight(thread, task), done = weight ? record_clock() : 0;
    if (done <= record->head.time)
        return true;
    __u64 cost = done - record->head.time;
    thread->fault.started = done; /* Its duration leaves our own work out. */
    ring->cpu->costs.stacks_ns += cost * weight;
    if (is_rare)
        charge_rare_sample(thread, cost);
    else if (is_sampling())
        charge_fault_sample(thread, FAULT_ODDS(record->head.flags), cost);
    return true;
}

/* A sample tells a scattered run's mapping apart from its neighbours. Reads of files are sparse, and each is
 * wanted to tell a later reread. */
static __always_inline bool run_may_scatter(const struct thread *thread)
{
    return is_sampling() &&
           (thread->fault.error_code & ACCESS_WRITE || !(fault_mapping_flags(thread) & MAPPING_FILE));
}

/* A short storm would fall between the end hook's windows, so it asks for one, ever more seldom as it goes
 * on. */
static __always_inline void ask_for_timing(const struct fault_ring *ring, const struct shared_state *state,
                                           __u64 faults)
{
    if (faults < STORM_FAULTS || faults & (faults - 1) || !state->can_afford_timing)
        return;
    ring->cpu->costs.new_storms++;
    wake_daemon();
}

/* Sends the fault as a sample or counts it in a run. False if it is lost. */
static __always_inline bool send_fault(void *context, const struct fault_ring *ring, struct thread *thread,
                                       struct task_struct *task, struct fault_record *record)
{
    const struct shared_state *state = shared_state();
    struct cpu_sampling *cpu = is_sampling() ? cpu_sampling() : NULL;
    __u64 now = record->head.time, key = 0;

    if (!state)
        return false;
    ask_for_timing(ring, state, task->min_flt);
    __u64 odds = cpu ? sampling_odds(thread, cpu, state, SAMPLE_FAULT) : 0;
    struct open_run *run = odds || !settings.timing ? run_slot(thread, state, record->head.tid, &key) : NULL;
    bool is_rare = cpu && run && run->key != key && fault_site_is_rare(thread, now);
    if (settings.timing && (!cpu || is_rare || draw_sample(cpu, odds, now))) {
        record->head.flags |= is_rare ? 0 : FAULT_ODDS_FLAGS(odds);
        if (send_detail(context, ring, thread, task, record, is_rare))
            return true;
        if (!cpu)
            return false;
        run = run_slot(thread, state, record->head.tid, &key);
    }
    if (!run)
        return false;
    bool has_grown = run->key == key && FAULT_MAPPING(record->head.flags) && !state->is_followed &&
                     run_extend(ring, &thread->fault, run->position, run_may_scatter(thread));
    if (!has_grown)
        describe_java_site(task, record->ip, now);
    if (!has_grown && !run_start(run, key, record))
        return false;
    thread->fault.progress = settings.timing ? FAULT_IN_RUN : FAULT_NONE;
    /* It may yet prove major, and by then nothing shows where its page was. */
    if (settings.timing && may_have_hidden_pages(task->mm))
        look_before(thread, false);
    if (ring->cpu->costs.hook_runs % RUNS_A_MEASUREMENT == 0)
        ring->cpu->costs.counting_ns += MAX((__s64)(record_clock() - now), 0) * RUNS_A_MEASUREMENT;
    return true;
}

static __always_inline void begin_fault(struct thread *thread, struct task_struct *task,
                                        struct fault_record *record)
{
    struct fault_state *fault = &thread->fault;
    __u64 distance = (record->address >> PAGE_SHIFT) - (fault->address >> PAGE_SHIFT);

    record->head.flags |= distance == 1 || distance == -1ULL ? FAULT_ON_NEXT_PAGE : 0;
    fault->address = record->address;
    fault->ip = record->ip;
    fault->started = record->head.time;
    fault->error_code = record->head.detail;
    fault->flags = record->head.flags;
    fault->evidence = 0;
    fault->has_looked = false;
    fault->added_pages = 0;
    thread->waits.has_waited = false;
    if (!(fault->flags & FAULT_IN_KERNEL)) {
        thread->is_loading = false;
        thread->accounts.untraced_allowed = UNTRACED_NONE;
    } else if (settings.timing) {
        fault->call_stamp = call_stamp(task);
    }
}

/* False if the fault is lost. */
static __always_inline bool take_fault(void *context, const struct fault_ring *ring, struct thread *thread,
                                       struct task_struct *task, struct fault_record *record)
{
    __u64 now = record->head.time;

    settle_accounts(thread, task, now);
    bool is_known = thread_is_current(thread, task) || thread_catch_up(thread, now, SLOT_FAULT);
    __u32 previous = FAULT_MAPPING(thread->fault.flags);
    begin_fault(thread, task, record);
    int number = is_known ? describe_fault_mappings(thread, task, previous, now) : -1;
    if (number < 0) {
        if (record->ip == record->address) /* This code will run without another fault. */
            process_missed_change(task);
        return false;
    }
    thread->fault.flags = record->head.flags |= FAULT_MAPPING_FLAGS(number);
    return send_fault(context, ring, thread, task, record);
}

static __always_inline void describe_fault(struct fault_record *record, void *context, bool from_event)
{
    const struct fault_event *event = context;
    const __u64 *arguments = context;

    if (from_event) {
        record->head.flags = event_is_in_kernel(event) ? FAULT_IN_KERNEL : 0;
        record->ip = event->ip;
        record->address = event->address;
    } else {
        record->head.flags = arguments[2] & ERROR_CODE_USER ? 0 : FAULT_IN_KERNEL;
        record->head.detail = arguments[2];
        record->ip = read_kernel_word(&((struct pt_regs *)arguments[1])->REG_IP);
        record->address = arguments[0];
    }
}

static __always_inline int on_fault(void *context, bool from_event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool no_memory = false;
    struct fault_ring ring;

    /* Such a fault is a probe that is meant to fail, and ours are among them. */
    if (task->pagefault_disabled || !task->mm || !fault_ring_open(&ring))
        return 0;
    ring.cpu->costs.hook_runs++;
    struct thread *thread = thread_watched(task, &no_memory);
    if (!thread && !no_memory)
        return 0;

    struct fault_record record = {.head.type = RECORD_FAULT};
    describe_fault(&record, context, from_event);
    bool in_kernel = record.head.flags & FAULT_IN_KERNEL;
    if (in_kernel && (__s64)record.address < 0)
        return 0;
    if (from_event)
        record.head.detail = access_of_event(record.ip, record.address, in_kernel);
    __u64 previous = ring.cpu->last_time;
    record.head.tid = task->pid;
    record.head.time = fault_ring_clock(&ring);
    ring.cpu->costs.busy_ticks += (previous ^ record.head.time) >= BUSY_TICK_NS;
    if (thread && take_fault(context, &ring, thread, task, &record)) {
        if (settings.timing && thread->fault.evidence & EVIDENCE_SWAP_ENTRY)
            note_swap_in(thread);
        return 0;
    }
    __sync_fetch_and_add(&ring.cpu->lost[RECORD_LOSS_FAULTS], 1);
    if (thread && settings.timing)
        thread->fault.progress = FAULT_LOST;
    return 0;
}

/* On the software event for a fault's start, where the kernel lacks the two tracepoints. */
SEC("perf_event")
int start_on_event(void *context)
{
    return on_fault(context, true);
}

/* On both page_fault_user and page_fault_kernel. A typed program would have to be verified once for each. */
SEC("raw_tp")
int start_on_tracepoint(void *context)
{
    return on_fault(context, false);
}
