/* Sends a thread's user stack as its difference from the last one that this CPU sent. The daemon unwinds it.
 */
#pragma once

#include "goroutines.h"
#include "page_tables.h"
#include "threads.h"
#include "vma.h"

#define LINE_SIZE 64
#define LINE_WORDS (LINE_SIZE / sizeof(__u64))
#define PAGE_LINES (SHADOW_PAGE_SIZE / LINE_SIZE)
#define WINDOW_PAGES 5
#define RED_ZONE 128
#define SHORT_STACK_BYTES 2048
#define MAIN_STACK_GAP (128ULL << 20) /* the kernel maps nothing else this close below it */

struct shadow_page {
    __u64 words[SHADOW_PAGE_SIZE / sizeof(__u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* SHADOW_PAGES for each CPU, and one more for the verifier's bounds */
    __type(key, __u32);
    __type(value, struct shadow_page);
} shadows SEC(".maps");

/* A read of user memory costs mostly for being a read, so several pages come at once. */
struct window {
    struct record room_for_head;
    struct shadow_page pages[WINDOW_PAGES];
    struct shadow_page verifier_slack;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOT_CALL + 1);
    __type(key, __u32);
    __type(value, struct window);
} windows SEC(".maps");

/* Several programs that can be preempted share the shadow and the window of SLOT_CALL. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} call_slot_in_use SEC(".maps");

/* False if another program on this CPU is in the middle of a stack. */
static __always_inline bool stack_slot_take(__u32 slot)
{
    __u64 *in_use = slot == SLOT_FAULT ? NULL : bpf_map_lookup_elem(&call_slot_in_use, &(__u32){0});

    return !in_use || !__sync_lock_test_and_set(in_use, true);
}

static __always_inline void stack_slot_give_back(__u32 slot)
{
    __u64 *in_use = slot == SLOT_FAULT ? NULL : bpf_map_lookup_elem(&call_slot_in_use, &(__u32){0});

    KEEP_ORDER();
    if (in_use)
        *in_use = false;
}

static __always_inline __u64 line_difference(const __u64 *x, const __u64 *y)
{
    return (x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]) | (x[4] ^ y[4]) | (x[5] ^ y[5]) |
           (x[6] ^ y[6]) | (x[7] ^ y[7]);
}

static __always_inline bool line_differs(const struct shadow_page *a, const struct shadow_page *b, __u64 line)
{
    OPAQUE(line);
    const __u64 *x = &a->words[(line & (PAGE_LINES - 1)) * LINE_WORDS];
    const __u64 *y = &b->words[(line & (PAGE_LINES - 1)) * LINE_WORDS];

    return line_difference(x, y);
}

/* How many of `count` lines are equal, going from `line` by `step`. */
__noinline int count_equal_lines(const struct shadow_page *a, const struct shadow_page *b, __u64 line,
                                 __u64 count, __s64 step)
{
    __u64 equal = 0;

    if (!a || !b)
        return 0;
    while (equal < PAGE_LINES && equal != count && !line_differs(a, b, line)) {
        equal++;
        line += step;
    }
    return equal;
}

__noinline int copy_lines(struct shadow_page *to, const struct shadow_page *from, __u64 line, __u64 count)
{
    if (!to || !from)
        return 0;
    for (__u64 done = 0; done < PAGE_LINES && done != count; done++, line++) {
        OPAQUE(line);
        __u64 word = (line & (PAGE_LINES - 1)) * LINE_WORDS;
        __builtin_memcpy(&to->words[word], &from->words[word], LINE_SIZE);
    }
    return 0;
}

/* Compares part of one page of the stack with its shadow where it lies, which saves copying it first. */
__noinline int page_is_unchanged(__u64 address, __u64 end, __u32 shadow_key)
{
    struct shadow_page *shadow = bpf_map_lookup_elem(&shadows, &shadow_key);
    __u64 bytes = resident_byte_at(address);

    /* Linux 6.1 verifies even a function that is never called. */
    if (!DIRECT_READS || !shadow || !bytes)
        return false;
    for (int line = 0; line < SHORT_STACK_BYTES / LINE_SIZE && address != end; line++) {
        OPAQUE(address);
        const __u64 *x = kernel_words_at((void *)bytes);
        const __u64 *y = (void *)shadow + (address & (SHADOW_PAGE_SIZE - LINE_SIZE));

        if (line_difference(x, y))
            return false;
        address += LINE_SIZE;
        bytes += LINE_SIZE;
    }
    return address == end;
}

struct segment_copy {
    __u64 address; /* rises from the segment's low end */
    __u64 high;
    __u64 time;
    __u32 page;       /* the shadow page for `address` */
    __u32 first_page; /* of this CPU's shadow */
    __u32 slot;
    __u32 sent_bytes;
    bool page_by_page; /* since a longer read has failed */
    bool ends_at_hole;
    bool failed;
};

/* Sends `count` lines from `line`, which has changed, short of those at the end that have not. */
__noinline int send_changed_lines(struct segment_copy *copy, __u64 index, __u64 line, __u64 count)
{
    struct ring ring;

    if (!copy)
        return false;
    __u32 key = copy->first_page + copy->page, slot = copy->slot;
    struct shadow_page *shadow = bpf_map_lookup_elem(&shadows, &key);
    struct window *window = bpf_map_lookup_elem(&windows, &slot);
    if (!shadow || !window || index >= WINDOW_PAGES || !ring_open(&ring))
        return false;

    struct shadow_page *page = &window->pages[index];
    count -= count_equal_lines(page, shadow, line + count - 1, count, -1);
    __u64 offset = (line & (PAGE_LINES - 1)) * LINE_SIZE, size = count * LINE_SIZE;
    OPAQUE(size);
    /* The head goes over bytes that are not sent, or have been. */
    struct record *head = (void *)page + offset - sizeof(*head);
    *head = (struct record){RECORD_STACK_BYTES, copy->page, offset, 0, copy->time};
    if (size > SHADOW_PAGE_SIZE || !ring_has_room_for_detail(&ring, size) ||
        !ring_send(&ring, head, sizeof(*head) + size))
        return false;
    copy_lines(shadow, page, line, count);
    copy->sent_bytes += size;
    return true;
}

/* Sends what changed in the segment's next pages. False once there is no more to do. */
__noinline int send_stack_window(struct segment_copy *copy)
{
    if (!copy)
        return false;
    __u32 slot = copy->slot;
    struct window *window = bpf_map_lookup_elem(&windows, &slot);
    __u64 offset = copy->address & (SHADOW_PAGE_SIZE - LINE_SIZE);
    __u64 size =
        MIN(copy->high - copy->address, (copy->page_by_page ? 1 : WINDOW_PAGES) * SHADOW_PAGE_SIZE - offset);
    OPAQUE(size);
    if (!window || size > WINDOW_PAGES * SHADOW_PAGE_SIZE)
        return false;

    /* A page that is not there reads as zeros, in which the unwinder finds no caller. */
    if (bpf_probe_read_user((void *)window->pages + offset, size, (void *)copy->address) < 0) {
        if (!copy->page_by_page)
            return copy->page_by_page = true;
        __u64 hidden = hidden_byte_at(copy->address);
        if (hidden)
            bpf_probe_read_kernel((void *)window->pages + offset, size, (void *)hidden);
        else if (copy->ends_at_hole)
            return false;
    }
    copy->address += size;

    __u64 line = offset / LINE_SIZE, left = size / LINE_SIZE;
    for (__u64 index = 0; index < WINDOW_PAGES && left; index++, line = 0, copy->page--) {
        __u32 key = copy->first_page + copy->page;
        __u64 count = MIN(left, PAGE_LINES - line);
        __u64 equal =
            count_equal_lines(&window->pages[index], bpf_map_lookup_elem(&shadows, &key), line, count, 1);

        if (equal != count && !send_changed_lines(copy, index, line + equal, count - equal)) {
            copy->failed = true;
            return false;
        }
        left -= count;
    }
    return copy->address < copy->high;
}

static long segment_step(__u32 index __attribute__((unused)), struct segment_copy *copy)
{
    return STOP_LOOP_IF(!send_stack_window(copy));
}

/* Each direct read is guarded, so for a long stack one copy is cheaper. */
static __always_inline bool short_segment_is_unchanged(const struct segment_copy *copy)
{
    __u64 page_end = MIN((copy->address | (SHADOW_PAGE_SIZE - 1)) + 1, copy->high);
    __u32 key = copy->first_page + copy->page;

    return DIRECT_READS && copy->high - copy->address <= SHORT_STACK_BYTES &&
           page_is_unchanged(copy->address, page_end, key) &&
           (page_end == copy->high || page_is_unchanged(page_end, copy->high, key - 1));
}

/* Sends from `sp` up to `high`, or as much as `pages` shadow pages from `copy->page` on can hold. */
static __always_inline bool send_segment(struct stack_segment *segment, struct segment_copy *copy, __u64 sp,
                                         __u64 pages)
{
    __u64 low_page = sp & ~(SHADOW_PAGE_SIZE - 1);

    /* An epilogue's rules still point at the registers that it has popped. */
    copy->address = MAX(sp - RED_ZONE, low_page) & ~(__u64)(LINE_SIZE - 1);
    copy->high =
        MIN((copy->high + LINE_SIZE - 1) & ~(__u64)(LINE_SIZE - 1), low_page + pages * SHADOW_PAGE_SIZE);
    if (copy->high <= copy->address)
        return true;
    copy->page += (copy->high - 1 - low_page) >> SHADOW_PAGE_SHIFT;
    segment->low = copy->address;
    segment->low_page = copy->page;
    if (short_segment_is_unchanged(copy))
        copy->address = copy->high;
    else if (send_stack_window(copy))
        bpf_loop(SHADOW_STACK_PAGES, segment_step, copy, 0);
    segment->size = copy->address - segment->low;
    return !copy->failed;
}

/* Go keeps its goroutine in a register, and a goroutine starts with its stack's bounds. */
static __always_inline __u64 goroutine_stack_top(__u64 goroutine, __u64 sp)
{
    __u64 bounds[2] = {};

    if (goroutine < PAGE_SIZE || goroutine % sizeof(__u64) ||
        bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine) < 0)
        return 0;
    __u64 size = bounds[1] - bounds[0];
    return sp - bounds[0] < size && !(size & (size - 1)) ? bounds[1] : 0;
}

/* Sets where the stack at `sp` ends. A coroutine's end is not known: the copy runs until memory does. */
__noinline int find_stack_top(struct segment_copy *copy, struct thread *thread, __u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!copy || !thread)
        return 0;
    struct vm_area_struct *vma = vma_at(sp);
    __u64 end = vma ? BPF_CORE_READ(vma, vm_end) : sp + (SHADOW_STACK_PAGES << SHADOW_PAGE_SHIFT);
    /* For a thread older than we are: the C library keeps its control block above its stack. */
    __u64 own_top = thread->stack_top ?: thread_pointer(task);
    if (vma && sp <= own_top && own_top <= end) {
        thread->stack_low = BPF_CORE_READ(vma, vm_start);
        thread->stack_top = MIN(own_top, end - LINE_SIZE);
        copy->high = thread->stack_top + LINE_SIZE;
        return 0;
    }
    copy->high = goroutine_stack_top(((struct pt_regs *)bpf_task_pt_regs(task))->REG_GOROUTINE, sp);
    copy->page_by_page = copy->ends_at_hole = !copy->high;
    copy->high = copy->high ?: end;
    return 0;
}

/* 0 for any but the main stack and the thread's own. */
static __always_inline __u64 known_stack_top(const struct thread *thread, struct task_struct *task, __u64 sp)
{
    __u64 main_top = task->mm->start_stack;

    if (main_top - sp < MAIN_STACK_GAP)
        return main_top + sizeof(__u64);
    return thread->stack_low && sp >= thread->stack_low && sp <= thread->stack_top
               ? thread->stack_top + LINE_SIZE
               : 0;
}

/* Of the current thread. Leaves `stack->ip` 0 if the ring had no room. */
__noinline int send_user_stack(struct user_stack *stack, struct thread *thread, __u64 now, __u32 slot)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

    if (!stack || !thread)
        return 0;
    *stack = (struct user_stack){regs->REG_IP, {UNWIND_REGISTERS(regs)}, {}, 0};

    __u32 first = slot == SLOT_FAULT ? 0 : SHADOW_CALL_START;
    __u32 pages = slot == SLOT_FAULT ? SHADOW_STACK_PAGES : SHADOW_CALL_STACK_PAGES;
    struct segment_copy copy = {
        .time = now, .first_page = bpf_get_smp_processor_id() * SHADOW_PAGES, .slot = slot};
    __u64 sp = regs->sp;
    bool sent = true;
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        copy.high = task->sas_ss_sp + task->sas_ss_size;
        copy.page = first + pages;
        sent = send_segment(&stack->segments[1], &copy, sp, SHADOW_SIGNAL_PAGES);
        sp = thread->interrupted_sp;
    } else if (FOLLOWS_GO_SWITCHES && (copy.high = find_stopped_goroutine(stack, thread))) {
        copy.page = first + pages;
        sent = send_segment(&stack->segments[1], &copy, stack->registers[RECORD_GOROUTINE_SP],
                            SHADOW_SIGNAL_PAGES);
    }
    if (sent && sp) {
        copy.page = first;
        copy.high = known_stack_top(thread, task, sp);
        if (!copy.high)
            find_stack_top(&copy, thread, sp);
        sent = send_segment(&stack->segments[0], &copy, sp, pages);
    }
    thread->stack_bytes = stack->segments[0].size;
    thread->new_stack_bytes = copy.sent_bytes;
    if (!sent)
        stack->ip = 0;
    return 0;
}

SEC("tp_btf/signal_deliver")
int stacks_signal_deliver(void *context __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = task->sas_ss_size ? thread_find(task) : NULL;
    __u64 sp = ((struct pt_regs *)bpf_task_pt_regs(task))->sp;

    if (thread && sp - task->sas_ss_sp >= task->sas_ss_size)
        thread->interrupted_sp = sp;
    return 0;
}
