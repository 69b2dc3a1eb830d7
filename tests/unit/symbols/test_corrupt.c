/* Damaged files give no names or bounded ones, and never a crash. FAULTD_FUZZ_ROUNDS runs it for longer. */
#include "fixture.h"
#include "runtimes/runtime.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#define DEFAULT_ROUNDS 150

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 24;
}

static void check_name(const struct code_name *name)
{
    bool is_bounded = name->level_count <= CODE_NAME_MAX_LEVELS;

    for (unsigned i = 0; is_bounded && i < name->level_count; i++)
        is_bounded = strlen(name->levels[i].function ?: "") < CODE_NAME_MAX_TEXT &&
                     strlen(name->levels[i].source ?: "") < CODE_NAME_MAX_TEXT;
    if (!is_bounded)
        ck_abort_msg("a name is out of bounds");
}

/* Returns how many offsets still had a name. */
static unsigned exercise(int fd, uint64_t around, struct debug_opener opener)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    struct runtime_build runtime;
    struct object_section section;
    struct unwind_rule rule;
    struct code_name name;
    unsigned named = 0;

    if (object_file_open(fd, "/app", opener, &file) < 0)
        return 0;
    runtimes_probe(file, &runtime);
    for (unsigned i = 0; i < 4 && object_file_section(file, i, &section); i++)
        ck_assert_int_ne(section.name[0], 0);
    for (uint64_t offset = around - 640; offset < around + 64; offset += 11) {
        object_file_name(file, offset, offset & 1, &name);
        check_name(&name);
        named += name.level_count > 0;
        object_file_rule(file, offset, offset & 1, &rule);
    }
    return named;
}

/* Aims at the headers or the start of one section, since most bytes of a file are never read. */
static void damage(int fd, const struct buffer *original, uint64_t *random)
{
    const Elf64_Ehdr *header = (const void *)original->data;
    uint64_t choice = next_random(random) % (header->e_shnum + 8), start = 0, size = 1024;
    Elf64_Shdr section;

    if (choice < header->e_shnum) {
        memcpy(&section, original->data + header->e_shoff + choice * sizeof(section), sizeof(section));
        start = section.sh_offset;
        size = section.sh_size + 1;
    } else if (choice & 1 && header->e_shnum) {
        start = header->e_shoff;
        size = header->e_shnum * sizeof(section);
    }
    for (uint64_t count = 1 + next_random(random) % 12; count > 0; count--) {
        uint64_t value = next_random(random) & 1 ? next_random(random) : UINT64_MAX;
        uint64_t at = next_random(random) % (next_random(random) & 1 ? size : MIN(size, 80));

        ck_assert_ok(pwrite(fd, &value, 1U << next_random(random) % 4, (off_t)(start + at)));
    }
}

static uint64_t round_count(void)
{
    return strtoull(getenv("FAULTD_FUZZ_ROUNDS") ?: "0", NULL, 10) ?: DEFAULT_ROUNDS;
}

static void fuzz(const char *program, uint64_t around)
{
    uint64_t rounds = round_count();
    AUTO_BUFFER struct buffer original = {0};
    unsigned named = 0;

    read_program(program, &original);
    for (uint64_t seed = 0; seed < rounds; seed++) {
        int fd = memory_file(original.data, original.size);
        uint64_t random = seed;

        damage(fd, &original, &random);
        if (seed % 16 == 0)
            ck_assert_ok(ftruncate(fd, (off_t)(next_random(&random) % original.size)));
        named += exercise(fd, around, (struct debug_opener){0});
    }
    ck_assert_uint_gt(named, rounds);
}

TEST(damaged_dwarf_is_survived)
{
    fuzz("bfd-pie", store_in("bfd-pie", "fill_pages").offset);
    fuzz("clang-dwarf5", store_in("clang-dwarf5", "fill_pages").offset);
    fuzz("compressed", store_in("compressed", "fill_pages").offset);
}

static int open_copy(void *fd, UNUSED const char *path)
{
    return dup(*(int *)fd);
}

TEST(a_damaged_dwo_or_package_is_survived)
{
    static const char *const programs[] = {"gcc-split4", "clang-split5", "gcc-packed4", "clang-packed5"};

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        uint64_t store = store_in(programs[i], "fill_pages").offset;
        AUTO_BUFFER struct buffer program = {0};
        AUTO_BUFFER struct buffer original = {0};

        read_program(programs[i], &program);
        read_program(text_of("%s.%s", programs[i], strstr(programs[i], "packed") ? "dwp" : "dwo").chars,
                     &original);
        for (uint64_t seed = 0; seed < round_count(); seed++) {
            AUTO_CLOSE int dwo = memory_file(original.data, original.size);
            uint64_t random = seed;

            damage(dwo, &original, &random);
            ck_assert_uint_gt(exercise(memory_file(program.data, program.size), store,
                                       (struct debug_opener){open_copy, &dwo}),
                              0);
        }
    }
}

TEST(a_damaged_jvm_is_survived)
{
    fuzz("lld-jvm", store_in("lld-jvm", "fill_pages").offset);
}

TEST(a_damaged_dynamic_segment_is_survived)
{
    fuzz("gnu-hash-no-sections", store_in("gnu-hash", "fill_pages").offset);
}

TEST(damaged_code_without_unwind_data_is_survived)
{
    fuzz("frames", span_of("frames", "bare_sigreturn").offset);
}

TEST(damaged_arm64_code_is_survived)
{
    fuzz("arm64-frames", span_of("arm64-frames", "at_bare_fatal").offset);
    fuzz("arm64-bare", span_of("arm64-bare", "large").offset);
}

TEST(damaged_mini_debug_info_is_survived)
{
    fuzz("mini", store_in("bfd-pie", "fill_pages").offset);
}

TEST(a_damaged_go_table_is_survived)
{
    fuzz("go-stripped", store_in("go", "main.fillPages").offset);
}

TEST(what_is_not_an_elf_file_is_refused)
{
    const struct debug_opener none = {0};
    struct object_file *file = NULL;

    ck_assert_int_eq(object_file_open(memory_file("", 0), "/app", none, &file), -ENOEXEC);
    ck_assert_int_eq(object_file_open(memory_file(ELFMAG, SELFMAG), "/app", none, &file), -ENOEXEC);
    ck_assert_int_eq(object_file_open(open("/dev/zero", O_RDONLY), "/app", none, &file), -ENOEXEC);
    ck_assert_ptr_null(file);
}

TEST(an_enormous_file_is_named_but_not_hashed)
{
    AUTO(object_file_free) struct object_file *file = NULL;
    AUTO_BUFFER struct buffer original = {0};

    read_program("no-id", &original);
    int fd = memory_file(original.data, original.size);

    ck_assert_ok(ftruncate(fd, (off_t)1 << 36));
    ck_assert_ok(object_file_open(fd, "/app", (struct debug_opener){0}, &file));
    ck_assert_ptr_null(object_file_identity(file));
    ck_assert_text(name_at(file, store_in("no-id", "fill_pages").offset, false), full_fill_name().chars);
}
