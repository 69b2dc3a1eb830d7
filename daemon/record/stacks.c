#include "record/stacks.h"

#include "live/unwind.h"
#include "record/runtime_frames.h"

#include <errno.h>
#include <sys/mman.h>

#define MIRROR_SIZE ((size_t)SHADOW_PAGES * SHADOW_PAGE_SIZE)
#define MAX_USER_FRAMES (PROFILE_MAX_STACK_DEPTH - RECORD_MAX_KERNEL_FRAMES)
#define MEMO_WORDS 512
#define MEMO_COUNT 64
#define KNOWN_CODE_BITS 12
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

/* What is known of one instruction in one process. Finding it again would take four searches. */
struct known_code {
    uint64_t code_version; /* 0: empty */
    uint64_t ip_and_is_return;
    uint32_t frame;
    struct unwind_rule rule;
};

/* The last stack, outermost frame first. The next usually starts the same way. */
struct path {
    bool complete;
    size_t count;
    struct {
        uint32_t frame, stack;
    } rows[MAX_USER_FRAMES];
};

struct stacks {
    const struct place_finder *finder;
    char *mirrors;
    uint32_t cpu_count;
    struct kernel_stack_record *kernel_frames; /* each CPU's latest */
    struct memo memos[MEMO_COUNT];
    struct known_code known[1 << KNOWN_CODE_BITS];
    struct path last;
    struct runtime_frames *runtime_frames;
    struct native_frame native[MAX_USER_FRAMES];
    uint32_t frames[MAX_USER_FRAMES];
};

struct walk {
    struct stacks *stacks;
    const struct process *process;
    uint64_t code_version; /* of what is cached for it */
    const struct stack_request *request;
    const char *mirror;
    struct memo *memo;
    const struct found_frames *found;
    bool meets_python;
    bool in_call; /* the thread is in the kernel */
    bool is_repeatable;
    bool is_waiting;
    struct java_frame java;
    uint32_t outer_frame; /* a second frame at the last ip, or 0 */
};

int stacks_new(const struct place_finder *finder, uint32_t cpu_count, struct stacks **out)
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
    if (runtime_frames_new(finder, cpu_count, &stacks->runtime_frames) < 0) {
        munmap(stacks->mirrors, cpu_count * MIRROR_SIZE);
        return -ENOMEM;
    }
    stacks->finder = finder;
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
    runtime_frames_free(stacks->runtime_frames);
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

void stacks_take_runtime_frames(struct stacks *stacks, const struct runtime_frames_record *record,
                                size_t size, uint32_t cpu)
{
    runtime_frames_take(stacks->runtime_frames, record, size, cpu);
}

void stacks_forget_rows(struct stacks *stacks)
{
    runtime_frames_forget_rows(stacks->runtime_frames);
    for (int i = 0; i < MEMO_COUNT; i++)
        stacks->memos[i].code_version = 0;
    for (size_t i = 0; i < ARRAY_SIZE(stacks->known); i++)
        stacks->known[i].code_version = 0;
    stacks->last.count = 0;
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

    if (memo->code_version != walk->code_version || memo->user.ip != user->ip ||
        memo->user.runtime_frames != user->runtime_frames ||
        memo->valid_until_ns < (int64_t)walk->request->head->time ||
        memcmp(memo->user.segments, user->segments, sizeof(user->segments)) != 0)
        return false;
    for (unsigned used = memo->registers_used; used; used &= used - 1)
        difference |= memo->user.registers[__builtin_ctz(used)] ^ user->registers[__builtin_ctz(used)];
    for (uint32_t i = 0; i < memo->word_count; i++)
        difference |= memo->words[i].value ^ mirror_word(walk->mirror, memo->words[i].offset);
    return difference == 0;
}

static bool is_code(const struct piece *piece)
{
    return piece && piece->flags & MAPPING_EXEC;
}

static const struct piece *code_at(const struct process *process, uint64_t address)
{
    const struct piece *piece = space_piece_at(&process->space, address);

    return is_code(piece) ? piece : NULL;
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
        piece = piece ? program_of_code(&walk->process->space, piece) : NULL;
        if (piece)
            asked += file_rule(walk->stacks->finder->files, piece->file, word - piece->file_origin, true,
                               &rule) == -EAGAIN;
    }
}

/* NULL if the walk ends here. */
static const struct unwind_rule *rule_for(struct walk *walk, const struct unwinder *unwinder,
                                          const struct piece *piece)
{
    static const struct unwind_rule no_data = {.step = UNWIND_NO_DATA};
    const struct fault_record *fault = walk->request->fault;
    const struct unwind_rule *rule = &no_data;

    if (!is_code(piece)) { /* A call through a bad pointer has just pushed its return address. */
        walk->is_repeatable = false;
        return fault && fault->address == unwinder->ip ? unwind_rule_at_entry() : NULL;
    }
    piece = program_of_code(&walk->process->space, piece);
    int r = piece ? file_rule(walk->stacks->finder->files, piece->file, unwinder->ip - piece->file_origin,
                              unwinder->is_return, &rule)
                  : 0;
    if (r == -EAGAIN && walk->stacks->finder->may_wait) {
        walk->is_waiting = true;
        ask_ahead(walk, unwinder->registers[UNWIND_SP].value);
    }
    walk->meets_python |=
        piece && file_runtime(piece->file) && file_runtime(piece->file)->kind == OBJECT_PYTHON;
    walk->is_repeatable &= r == 0;
    return r == 0 ? rule : NULL;
}

static struct known_code *known_slot(const struct walk *walk, const struct unwinder *unwinder)
{
    uint64_t hash = (unwinder->ip ^ walk->code_version << 40) * GOLDEN_RATIO;

    return &walk->stacks->known[hash >> (64 - KNOWN_CODE_BITS)];
}

static bool is_known(const struct walk *walk, const struct unwinder *unwinder)
{
    const struct known_code *known = known_slot(walk, unwinder);

    return known->code_version == walk->code_version &&
           known->ip_and_is_return == (unwinder->ip << 1 | unwinder->is_return);
}

/* In a flood a caller's frame gets no address, so the program's runs share all but the top of a stack. */
static uint32_t put_frame(const struct walk *walk, const struct unwinder *unwinder, uint32_t place)
{
    struct live_profile *live = walk->stacks->finder->live;

    if (place && unwinder->is_return && process_is_in_flood(walk->process))
        return stand_in_frame_at(live_stand_ins(live), place);
    return profile_put_frame(live_rows(live), &(struct frame_row){unwinder->ip, place});
}

/* False if the unwinder does not stand in a JVM's code. A fault in its interpreter gives two frames. */
static bool visit_java_frame(struct walk *walk, struct unwinder *unwinder, uint32_t *frame)
{
    const struct place_finder *finder = walk->stacks->finder;
    const struct java_frame *java = &walk->java;

    if (!jvms_find_frame(finder->jvms, walk->process, unwinder, &walk->java))
        return false;
    *frame = put_frame(walk, unwinder, java->stub_place ?: java->method_place);
    if (java->stub_place && java->method_place)
        walk->outer_frame = put_frame(walk, unwinder, java->method_place);
    if (!java->depends_on_stack)
        *known_slot(walk, unwinder) = (struct known_code){
            walk->code_version, unwinder->ip << 1 | unwinder->is_return, *frame, java->rule};
    return true;
}

/* Gives the frame where the unwinder stands, and the rule that leads on from it, if any. */
static const struct unwind_rule *visit_frame(struct walk *walk, struct unwinder *unwinder, uint32_t *frame)
{
    struct known_code *known = known_slot(walk, unwinder);
    int64_t valid_until_ns = INT64_MAX;

    if (is_known(walk, unwinder)) {
        *frame = known->frame;
        return &known->rule;
    }
    if (visit_java_frame(walk, unwinder, frame))
        return &walk->java.rule;

    struct code_address code = {unwinder->ip, unwinder->is_return, walk->request->head->time,
                                space_piece_at(&walk->process->space, unwinder->ip - unwinder->is_return)};
    uint32_t place = 0;
    if (place_of_user_code(walk->stacks->finder, walk->process, code, &place, &valid_until_ns) < 0)
        walk->is_waiting = true;
    else
        *frame = put_frame(walk, unwinder, place);
    walk->memo->valid_until_ns = MIN(walk->memo->valid_until_ns, valid_until_ns);

    const struct unwind_rule *rule = rule_for(walk, unwinder, code.piece);
    if (rule && !walk->is_waiting && is_code(code.piece) && valid_until_ns == INT64_MAX)
        *known = (struct known_code){walk->code_version, code.ip << 1 | code.is_return, *frame, *rule};
    return rule;
}

static uint32_t put_path(struct profile *profile, struct path *last, const uint32_t *frames, size_t count,
                         bool complete)
{
    size_t depth = 0;

    while (last->complete == complete && depth < MIN(count, last->count) &&
           last->rows[depth].frame == frames[count - 1 - depth])
        depth++;
    for (; depth < count; depth++) {
        struct stack_row row = {frames[count - 1 - depth], depth ? last->rows[depth - 1].stack : 0, complete};

        last->rows[depth].frame = row.frame;
        last->rows[depth].stack = profile_put_stack(profile, &row);
        if (!last->rows[depth].stack)
            return last->count = 0;
    }
    last->count = count;
    last->complete = complete;
    return last->rows[count - 1].stack;
}

/* The stack of the first `count` native frames, and of a runtime's among them. */
static uint32_t put_user_stack(const struct walk *walk, size_t count, bool complete)
{
    struct stacks *stacks = walk->stacks;
    struct frame_list list = {stacks->frames, count, MAX_USER_FRAMES, complete};

    if (!walk->found || !runtime_frames_merge(stacks->runtime_frames, walk->process, walk->found,
                                              stacks->native, count, &list))
        for (size_t i = 0; i < count; i++)
            list.frames[i] = stacks->native[i].frame;
    return put_path(live_rows(stacks->finder->live), &stacks->last, list.frames, list.count, list.complete);
}

static int unwind_user_stack(struct walk *walk)
{
    const struct user_stack *user = walk->request->user;
    struct native_frame *native = walk->stacks->native;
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
        native[count] =
            (struct native_frame){unwinder.ip - unwinder.is_return, unwinder.registers[UNWIND_SP].value, 0};
        rule = visit_frame(walk, &unwinder, &native[count].frame);
        unwinder.is_return &= count > 0; /* No call has pushed anything for the first frame. */
        if (walk->outer_frame && count + 1 < MAX_USER_FRAMES) {
            native[count + 1] = native[count];
            native[++count].frame = walk->outer_frame;
        }
        walk->outer_frame = 0;
    } while (++count < MAX_USER_FRAMES && rule && unwinder_step(&unwinder, rule) &&
             (is_known(walk, &unwinder) || code_at(walk->process, unwinder.ip - unwinder.is_return)));
    if (walk->meets_python && !walk->found)
        runtime_frames_missed(walk->stacks->runtime_frames, walk->process);
    if (walk->is_waiting)
        return -EAGAIN;

    memo->stack = put_user_stack(walk, count, rule && rule->step == UNWIND_OUTERMOST);
    memo->user = *user;
    memo->registers_used = unwinder.initial_used;
    memo->code_version = walk->is_repeatable ? walk->code_version : 0;
    return 0;
}

static uint32_t frame_of_kernel_code(const struct stacks *stacks, uint64_t ip, bool is_return)
{
    struct frame_row row = {ip, place_of_kernel_code(stacks->finder, ip, is_return)};

    return profile_put_frame(live_rows(stacks->finder->live), &row);
}

/* Puts the kernel's frames, from the faulting one outwards, on top of `caller`. */
static uint32_t add_kernel_frames(struct stacks *stacks, const struct stack_request *request, uint32_t caller)
{
    struct profile *profile = live_rows(stacks->finder->live);
    const struct kernel_stack_record *kernel = &stacks->kernel_frames[request->cpu];
    size_t count = kernel->head.time == request->head->time ? kernel->head.detail : 0, first = 0;
    struct stack_row row = {0, caller,
                            (request->head->flags & FAULT_WITHOUT_USER_STACK) ||
                                profile_stack(profile, caller)->complete};

    while (first < count && kernel->ips[first] != request->fault->ip)
        first++;
    if (first == count || count == RECORD_MAX_KERNEL_FRAMES) /* Frames are missing before the user's. */
        row = (struct stack_row){0};
    for (size_t i = count; i > first + 1; i--) {
        row.frame = frame_of_kernel_code(stacks, kernel->ips[i - 1], true);
        row.caller = profile_put_stack(profile, &row);
    }
    row.frame = frame_of_kernel_code(stacks, request->fault->ip, false);
    return profile_put_stack(profile, &row);
}

int stacks_resolve(struct stacks *stacks, const struct process *process, const struct stack_request *request,
                   uint32_t *stack)
{
    const struct user_stack *user = request->user;
    const struct found_frames *found =
        runtime_frames_for(stacks->runtime_frames, user->runtime_frames, request->cpu);
    uint64_t hash =
        (user->ip ^ user->registers[UNWIND_SP] << 8 ^ process->space.code_version ^ user->runtime_frames) *
        GOLDEN_RATIO;
    bool in_kernel = request->fault && request->head->flags & FAULT_IN_KERNEL,
         in_call = in_kernel || !request->fault;
    struct walk walk = {
        .stacks = stacks,
        .process = process,
        .code_version = 2 * process->space.code_version + process_is_in_flood(process),
        .request = request,
        .mirror = stacks->mirrors + request->cpu * MIRROR_SIZE,
        /* An ip in a system call is named otherwise than the same ip at a fault, so the two share no memo. */
        .memo = &stacks->memos[(hash >> 32) % (MEMO_COUNT / 2) * 2 + in_call],
        .found = found,
        .in_call = in_call,
        .is_repeatable = true,
    };

    if (user->ip && !memo_holds(&walk) && unwind_user_stack(&walk) == -EAGAIN)
        return -EAGAIN;
    *stack = user->ip ? walk.memo->stack : 0;
    if (in_kernel)
        *stack = add_kernel_frames(stacks, request, *stack);
    return 0;
}
