/*
 * Finds the unwind rule of arm64 code that has none by following it to its return. The vDSO is such code, and
 * so are every library's _init, _fini and constructors. A leaf among them leaves no frame record to go by.
 */
#include "arm64.h"
#include "trace.h"

#define MAX_STEPS 1024
#define STACK_ALIGNMENT 16
#define WORD 8

enum {
    X29 = 29,
    X30,
    SP
};

struct holding {
    enum {
        HOLDS_FIRST, /* what it held where the trace began */
        HOLDS_OTHER,
        HOLDS_SLOT,    /* what the stack held at `offset` where the trace began */
        HOLDS_ADDRESS, /* the stack address `offset` */
    } what;
    int32_t offset;
};

struct kept {
    struct holding now;
    bool is_stored;
    int32_t stored_at;
    struct holding stored;
};

/* Stack addresses count from the stack pointer where the trace began. */
struct path {
    uint64_t ip;
    int32_t sp;
    struct kept kept[2]; /* x29 and x30 */
};

static struct kept *kept_of(struct path *path, unsigned number)
{
    return number == X29 || number == X30 ? &path->kept[number - X29] : NULL;
}

static void overwrite(struct path *path, unsigned number)
{
    struct kept *kept = kept_of(path, number);

    if (kept)
        kept->now.what = HOLDS_OTHER;
}

static enum outcome set_sp(struct path *path, int64_t sp)
{
    if (llabs(sp) > MAX_FRAME)
        return LOST;
    path->sp = (int32_t)sp;
    return GOES_ON;
}

static void transfer(struct path *path, unsigned number, bool is_load, int32_t at)
{
    struct kept *kept = kept_of(path, number);

    if (!kept)
        return;
    if (!is_load)
        *kept = (struct kept){kept->now, true, at, kept->now};
    else if (kept->is_stored && kept->stored_at == at)
        kept->now = kept->stored;
    else
        kept->now = (struct holding){at >= 0 && !kept->is_stored ? HOLDS_SLOT : HOLDS_OTHER, at};
}

struct access {
    bool is_pair;
    bool is_of_words; /* whole general registers, at a known offset */
    bool moves_base;
    bool moves_after;
    int32_t offset;
};

static struct access access_of(uint32_t word)
{
    bool is_vector = bits_of(word, 26, 1);
    unsigned size = bits_of(word, 30, 2);

    if ((word & 0x38000000) == 0x28000000) {
        int32_t unit = is_vector ? 4 << size : 4 << (size >> 1);

        return (struct access){true, !is_vector && size == 2, bits_of(word, 23, 1), bits_of(word, 23, 2) == 1,
                               (int32_t)signed_bits_of(word, 15, 7) * unit};
    }
    bool is_of_words = !is_vector && size == 3 && !bits_of(word, 23, 1);

    if ((word & 0x3b000000) == 0x39000000)
        return (struct access){.is_of_words = is_of_words, .offset = (int32_t)bits_of(word, 10, 12) * WORD};
    if ((word & 0x3b200000) == 0x38000000)
        return (struct access){false, is_of_words, bits_of(word, 10, 1), bits_of(word, 10, 2) == 1,
                               (int32_t)signed_bits_of(word, 12, 9)};
    return (struct access){0};
}

static enum outcome load_or_store(struct path *path, uint32_t word)
{
    struct access access = access_of(word);
    unsigned base = bits_of(word, 5, 5), registers[] = {bits_of(word, 0, 5), bits_of(word, 10, 5)};
    int32_t at = path->sp + (access.moves_after ? 0 : access.offset);
    bool is_load = bits_of(word, 22, 1), is_vector = bits_of(word, 26, 1);

    for (int i = 0; i <= access.is_pair && !is_vector; i++) {
        if (base == SP && access.is_of_words)
            transfer(path, registers[i], is_load, at + i * WORD);
        else if (is_load || !access.is_of_words)
            overwrite(path, registers[i]);
    }
    if (!access.moves_base)
        return GOES_ON;
    overwrite(path, base);
    return base == SP ? set_sp(path, path->sp + access.offset) : GOES_ON;
}

/* Also `mov`, to or from sp. */
static enum outcome add_constant(struct path *path, uint32_t word)
{
    unsigned target = bits_of(word, 0, 5), source = bits_of(word, 5, 5);
    int64_t amount = (int64_t)bits_of(word, 10, 12) << (12 * bits_of(word, 22, 1));
    struct holding *fp = &kept_of(path, X29)->now;
    bool is_on_stack = source == SP || (source == X29 && fp->what == HOLDS_ADDRESS);
    int64_t result = (source == SP ? path->sp : fp->offset) + (bits_of(word, 30, 1) ? -amount : amount);

    if (target == SP)
        return is_on_stack ? set_sp(path, result) : LOST;
    overwrite(path, target);
    if (target == X29 && is_on_stack && llabs(result) <= MAX_FRAME)
        *fp = (struct holding){HOLDS_ADDRESS, (int32_t)result};
    return GOES_ON;
}

static enum outcome compute(struct path *path, uint32_t word)
{
    bool adds_register = (word & 0x3fe00000) == 0x0b200000;
    bool masks = (word & 0x1f800000) == 0x12000000 && bits_of(word, 29, 2) != 3;

    if ((word & 0xbf800000) == 0x91000000)
        return add_constant(path, word);
    if (bits_of(word, 0, 5) == SP && (adds_register || masks))
        return LOST;
    overwrite(path, bits_of(word, 0, 5));
    return GOES_ON;
}

static bool is_system_call(uint32_t word)
{
    return (word & 0xffe0001f) == 0xd4000001;
}

/* `target` is set for a conditional branch. Signing and authenticating x30 are hints, and change nothing. */
static enum outcome control(const struct elf_image *image, struct path *path, uint32_t word, uint64_t *target)
{
    uint64_t ip = path->ip - ARM64_INSTRUCTION_SIZE;
    GElf_Shdr header;

    if ((word & 0xfc000000) == 0x14000000) { /* b; a PLT stub returns for us */
        path->ip = ip + signed_bits_of(word, 0, 26) * ARM64_INSTRUCTION_SIZE;
        return plt_section_at(image, path->ip, &header) ? RETURNS : GOES_ON;
    }
    if ((word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000) { /* bl, blr */
        overwrite(path, X30);
        return GOES_ON;
    }
    if ((word & 0x7c000000) == 0x34000000 || (word & 0xff000000) == 0x54000000) { /* cbz, tbz, b.cond */
        *target = ip + signed_bits_of(word, 5, bits_of(word, 25, 1) ? 14 : 19) * ARM64_INSTRUCTION_SIZE;
        return BRANCHES;
    }
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
        return RETURNS;
    if ((word & 0xffe00000) == 0xd5200000) /* mrs */
        overwrite(path, bits_of(word, 0, 5));
    return (word & 0xffc00000) == 0xd5000000 || is_system_call(word) ? GOES_ON : LOST;
}

static enum outcome step(const struct elf_image *image, struct path *path, uint64_t *target)
{
    uint32_t word = arm64_word_at(image, path->ip);

    path->ip += ARM64_INSTRUCTION_SIZE;
    if ((word & 0x1c000000) == 0x14000000)
        return control(image, path, word, target);
    if ((word & 0x0a000000) == 0x08000000)
        return load_or_store(path, word);
    if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        return compute(path, word);
    /* Floating point leaves our registers alone; SVE may move sp by the vector length. */
    return (word & 0x0e000000) == 0x0e000000 ? GOES_ON : LOST;
}

/* Running on past a call that never returns reaches the next function's return, but with x30 overwritten. */
static bool rule_at_return(const struct path *path, struct unwind_rule *out)
{
    struct holding fp = path->kept[0].now, lr = path->kept[1].now;

    if (path->sp < 0 || path->sp % STACK_ALIGNMENT != 0 || (lr.what != HOLDS_FIRST && lr.what != HOLDS_SLOT))
        return false;
    *out = arm64_architecture.at_entry;
    unwind_rule_forget_from(out, UNWIND_X19);
    out->cfa.offset = path->sp;
    if (lr.what == HOLDS_SLOT)
        out->return_address = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, lr.offset - path->sp};
    if (fp.what == HOLDS_SLOT)
        out->registers[UNWIND_FP] = (struct unwind_value){UNWIND_LOAD, UNWIND_CFA, fp.offset - path->sp};
    else if (fp.what != HOLDS_FIRST)
        out->registers[UNWIND_FP].how = UNWIND_UNKNOWN;
    return true;
}

bool arm64_traced_rule(struct machine_code *code, uint64_t ip, bool is_return, struct unwind_rule *out)
{
    struct path paths[MAX_BRANCHES + 1] = {{.ip = ip}};
    uint64_t branches[MAX_BRANCHES];
    size_t path_count = 1, branch_count = 0;

    if (is_return && !is_system_call(arm64_word_at(code->image, ip - ARM64_INSTRUCTION_SIZE)))
        overwrite(&paths[0], X30);
    for (unsigned steps = 0; steps < MAX_STEPS && path_count > 0; steps++) {
        struct path *path = &paths[path_count - 1];
        uint64_t target = 0;
        enum outcome outcome = step(code->image, path, &target);

        if (outcome == RETURNS && rule_at_return(path, out))
            return true;
        if (outcome == BRANCHES && is_new_branch(branches, &branch_count, path->ip)) {
            paths[path_count++] = *path;
            path->ip = target;
        } else if (outcome != GOES_ON) {
            path_count--;
        }
    }
    return false;
}
