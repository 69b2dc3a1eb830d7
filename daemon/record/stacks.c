#include "record/stacks.h"

#include "live/unwind.h"

#include <errno.h>
#include <sys/mman.h>

#define MIRROR_SIZE ((size_t)SHADOW_PAGES * SHADOW_PAGE_SIZE)
#define MAX_USER_FRAMES (PROFILE_MAX_STACK_DEPTH - RECORD_MAX_KERNEL_FRAMES)
#define MEMO_WORDS 512
#define MEMO_COUNT 64
#define LOOKAHEAD_WORDS 2048
#define LOOKAHEAD_REQUESTS 64

/* An unwound stack, with all that the unwinding depended on. It holds for whichever stack agrees on those. */
struct memo {
    uint64_t code_version; /* 0: empty */
    int64_t valid_until_ns;
    struct user_stack user;
    unsigned registers_used;
    uint32_t stack;
    uint32_t word_count;
    struct {
        uint32_t offset; /* in the mirror */
        uint64_t value;
    } words[MEMO_WORDS];
};

struct stacks {
    char *mirrors;
    uint32_t cpu_count;
    struct kernel_stack_record *kernel_frames; /* each CPU's latest */
    struct memo memos[MEMO_COUNT];
    uint32_t frames[MAX_USER_FRAMES];
};

struct walk {
    struct recorder *recorder;
    struct process *process;
    const struct stack_request *request;
    const char *mirror;
    struct memo *memo;
    bool in_call; /* the thread is in the kernel */
    bool is_repeatable;
    bool is_waiting;
};

int stacks_new(uint32_t cpu_count, struct stacks **out)
{
    AUTO_FREE struct stacks *stacks = calloc(1, sizeof(*stacks));
    AUTO_FREE struct kernel_stack_record *kernel_frames = calloc(cpu_count, sizeof(*kernel_frames));

    if (!stacks || !kernel_frames)
        return -ENOMEM;
    stacks->mirrors =
        mmap(NULL, cpu_count * MIRROR_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stacks->mirrors == MAP_FAILED)
        return -errno;
    madvise(stacks->mirrors, cpu_count * MIRROR_SIZE, MADV_NOHUGEPAGE);
    stacks->cpu_count = cpu_count;
    stacks->kernel_frames = TAKE(kernel_frames);
    *out = TAKE(stacks);
    return 0;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    munmap(stacks->mirrors, stacks->cpu_count * MIRROR_SIZE);
    free(stacks->kernel_frames);
    free(stacks);
}

void stacks_take_bytes(struct stacks *stacks, const struct record *record, size_t size, uint32_t cpu)
{
    memcpy(stacks->mirrors + cpu * MIRROR_SIZE + record->detail * SHADOW_PAGE_SIZE + record->flags,
           record + 1, size - sizeof(*record));
}

void stacks_take_kernel_frames(struct stacks *stacks, const struct kernel_stack_record *record, uint32_t cpu)
{
    stacks->kernel_frames[cpu] = *record;
}

void stacks_forget_rows(struct stacks *stacks)
{
    for (int i = 0; i < MEMO_COUNT; i++)
        stacks->memos[i].code_version = 0;
}

static uint64_t mirror_word(const char *mirror, uint32_t offset)
{
    uint64_t word = 0;

    memcpy(&word, mirror + offset, sizeof(word));
    return word;
}

/* Where an address is in the mirror, or -1. */
static int64_t mirror_offset(const struct user_stack *user, uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(user->segments) && address % sizeof(uint64_t) == 0; i++) {
        const struct stack_segment *segment = &user->segments[i];
        uint64_t pages_up = address / SHADOW_PAGE_SIZE - segment->low / SHADOW_PAGE_SIZE;

        if (address - segment->low < segment->size)
            return (int64_t)((segment->low_page - pages_up) * SHADOW_PAGE_SIZE + address % SHADOW_PAGE_SIZE);
    }
    return -1;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
    struct walk *walk = context;
    struct memo *memo = walk->memo;
    int64_t offset = mirror_offset(walk->request->user, address);

    if (offset < 0)
        return false;
    *word = mirror_word(walk->mirror, offset);
    walk->is_repeatable &= memo->word_count < MEMO_WORDS;
    if (walk->is_repeatable) {
        memo->words[memo->word_count].offset = offset;
        memo->words[memo->word_count++].value = *word;
    }
    return true;
}

static bool memo_holds(const struct walk *walk)
{
    const struct user_stack *user = walk->request->user;
    const struct memo *memo = walk->memo;
    uint64_t difference = 0;

    if (memo->code_version != walk->process->code_version || memo->user.ip != user->ip ||
        memo->valid_until_ns < (int64_t)walk->request->head->time ||
        memcmp(memo->user.segments, user->segments, sizeof(user->segments)) != 0)
        return false;
    for (unsigned used = memo->registers_used; used; used &= used - 1)
        difference |= memo->user.registers[__builtin_ctz(used)] ^ user->registers[__builtin_ctz(used)];
    for (uint32_t i = 0; i < memo->word_count; i++)
        difference |= memo->words[i].value ^ mirror_word(walk->mirror, memo->words[i].offset);
    return difference == 0;
}

static const struct piece *code_at(const struct process *process, uint64_t address)
{
    const struct piece *piece = piece_at(process, address);

    return piece && piece->flags & MAPPING_EXEC ? piece : NULL;
}

/* Asks for the rules of what look like return addresses further up, to save a round trip for each. */
static void ask_ahead(const struct walk *walk, uint64_t sp)
{
    const struct unwind_rule *rule = NULL;
    int asked = 0;

    for (int i = 0; i < LOOKAHEAD_WORDS && asked < LOOKAHEAD_REQUESTS; i++) {
        int64_t offset = mirror_offset(walk->request->user, sp + i * sizeof(uint64_t));

        if (offset < 0)
            break;
        uint64_t word = mirror_word(walk->mirror, offset);
        const struct piece *piece = code_at(walk->process, word);
        if (piece && piece->file)
            asked += file_rule(walk->recorder->files, piece->file, word - piece->file_origin, true, &rule) ==
                     -EAGAIN;
    }
}

/* NULL if the walk ends here. */
static const struct unwind_rule *rule_for(struct walk *walk, const struct unwinder *unwinder)
{
    static const struct unwind_rule no_data = {.step = UNWIND_NO_DATA};
    const struct piece *piece = code_at(walk->process, unwinder->ip - unwinder->is_return);
    const struct fault_record *fault = walk->request->fault;
    const struct unwind_rule *rule = &no_data;

    if (!piece) { /* A call through a bad pointer has just pushed its return address. */
        walk->is_repeatable = false;
        return fault && fault->address == unwinder->ip && walk->process->known_up_to > unwinder->ip
                   ? unwind_rule_at_entry()
                   : NULL;
    }
    int r = piece->file ? file_rule(walk->recorder->files, piece->file, unwinder->ip - piece->file_origin,
                                    unwinder->is_return, &rule)
                        : 0;
    if (r == -EAGAIN && !walk->recorder->impatient) {
        walk->is_waiting = true;
        ask_ahead(walk, unwinder->registers[UNWIND_SP].value);
    }
    walk->is_repeatable &= r == 0;
    return r == 0 ? rule : NULL;
}

static int unwind_user_stack(struct walk *walk)
{
    const struct user_stack *user = walk->request->user;
    uint32_t *frames = walk->recorder->stacks->frames;
    const struct unwind_rule *rule = NULL;
    struct memo *memo = walk->memo;
    struct unwinder unwinder;
    size_t count = 0;

    memo->code_version = memo->word_count = 0;
    memo->valid_until_ns = INT64_MAX;
    unwinder_start(&unwinder, user->ip, (const uint64_t *)user->registers, read_word, walk);
    /* In a system call the saved ip is past the instruction, as a return address is. */
    unwinder.is_return = walk->in_call;
    do {
        struct code_address code = {unwinder.ip, unwinder.is_return, walk->request->head->time};

        if (frame_of_user_code(walk->recorder, walk->process, code, &frames[count], &memo->valid_until_ns) <
            0)
            walk->is_waiting = true;
        rule = rule_for(walk, &unwinder);
        unwinder.is_return &= count > 0; /* No call has pushed anything for the first frame. */
    } while (++count < MAX_USER_FRAMES && rule && unwinder_step(&unwinder, rule) &&
             code_at(walk->process, unwinder.ip - unwinder.is_return));
    if (walk->is_waiting)
        return -EAGAIN;

    memo->stack =
        profile_stack_of(walk->recorder->profile, frames, count, rule && rule->step == UNWIND_OUTERMOST);
    memo->user = *user;
    memo->registers_used = unwinder.initial_used;
    memo->code_version = walk->is_repeatable ? walk->process->code_version : 0;
    return 0;
}

/* Puts the kernel's frames, from the faulting one outwards, on top of `caller`. */
static uint32_t add_kernel_frames(struct recorder *recorder, const struct stack_request *request,
                                  uint32_t caller)
{
    const struct kernel_stack_record *kernel = &recorder->stacks->kernel_frames[request->cpu];
    size_t count = kernel->head.time == request->head->time ? kernel->head.detail : 0, first = 0;
    struct stack_row row = {0, caller,
                            (request->head->flags & FAULT_WITHOUT_USER_STACK) ||
                                profile_stack(recorder->profile, caller)->complete};

    while (first < count && kernel->ips[first] != request->fault->ip)
        first++;
    if (first == count || count == RECORD_MAX_KERNEL_FRAMES) /* Frames are missing before the user's. */
        row = (struct stack_row){0};
    for (size_t i = count; i > first + 1; i--) {
        row.frame = frame_of_kernel_code(recorder, kernel->ips[i - 1], true);
        row.caller = profile_put_stack(recorder->profile, &row);
    }
    row.frame = frame_of_kernel_code(recorder, request->fault->ip, false);
    return profile_put_stack(recorder->profile, &row);
}

int stacks_resolve(struct recorder *recorder, struct process *process, const struct stack_request *request,
                   uint32_t *stack)
{
    const struct user_stack *user = request->user;
    uint64_t hash =
        (user->ip ^ user->registers[UNWIND_SP] << 8 ^ process->code_version) * UINT64_C(0x9e3779b97f4a7c15);
    bool in_kernel = request->fault && request->head->flags & FAULT_IN_KERNEL,
         in_call = in_kernel || !request->fault;
    struct walk walk = {
        .recorder = recorder,
        .process = process,
        .request = request,
        .mirror = recorder->stacks->mirrors + request->cpu * MIRROR_SIZE,
        /* An ip in a system call is named otherwise than the same ip at a fault, so the two share no memo. */
        .memo = &recorder->stacks->memos[(hash >> 32) % (MEMO_COUNT / 2) * 2 + in_call],
        .in_call = in_call,
        .is_repeatable = true,
    };

    if (user->ip && !memo_holds(&walk) && unwind_user_stack(&walk) == -EAGAIN)
        return -EAGAIN;
    *stack = user->ip ? walk.memo->stack : 0;
    if (in_kernel)
        *stack = add_kernel_frames(recorder, request, *stack);
    return 0;
}
