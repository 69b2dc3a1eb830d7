#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

struct text text_of(const char *format, ...)
{
    struct text text;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text.chars, sizeof(text.chars), format, arguments);
    va_end(arguments);
    return text;
}

struct text output_of(const char *format, ...)
{
    struct text command, output = {0};
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(command.chars, sizeof(command.chars), format, arguments);
    va_end(arguments);
    FILE *pipe =
        popen(text_of("cd '" PROGRAMS "' && %s", command.chars).chars, "r"); /* NOLINT(cert-env33-c) */

    ck_assert_ptr_nonnull(pipe);
    size_t size = fread(output.chars, 1, sizeof(output.chars) - 1, pipe);

    ck_assert_msg(pclose(pipe) == 0 && size > 0, "no output from: %s", command.chars);
    output.chars[size - 1] = '\0';
    return output;
}

struct text marked_line(const char *source, const char *mark)
{
    return output_of("echo %s:$(grep -nw 'line: %s' '" PROGRAM_SOURCES "%s' | cut -d: -f1)", source, mark,
                     source);
}

static int open_built(const char *program)
{
    int fd = open(text_of("%s%s", program[0] == '/' ? "" : PROGRAMS, program).chars, O_RDONLY | O_CLOEXEC);

    ck_assert_msg(fd >= 0, "cannot open %s", program);
    return fd;
}

void read_program(const char *program, struct buffer *out)
{
    AUTO_CLOSE int fd = open_built(program);

    while (buffer_read(out, fd, 1 << 20) > 0)
        continue;
}

int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);

    ck_assert_int_eq(pwrite(fd, bytes, size, 0), size);
    return fd;
}

static int open_in_fake_root(void *context, const char *path)
{
    struct fake_root *root = context;

    root->opens++;
    for (size_t i = 0; i < ARRAY_SIZE(root->files); i++)
        if (root->files[i].suffix && ends_with(path, root->files[i].suffix))
            return open_built(root->files[i].program);
    return -ENOENT;
}

struct object_file *open_program(const char *program, struct fake_root *root)
{
    struct debug_opener opener = {root ? open_in_fake_root : NULL, root};
    struct object_file *file = NULL;

    ck_assert_ok(object_file_open(open_built(program), text_of("/opt/app/%s", program).chars, opener, &file));
    return file;
}

/* By sections, where the library goes by segments. */
struct code_span span_at(const char *program, uint64_t address)
{
    AUTO_CLOSE int fd = open_built(program);
    struct code_span span = {.address = address};
    GElf_Shdr header;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            address - header.sh_addr < header.sh_size)
            span.offset = address - header.sh_addr + header.sh_offset;
    elf_end(elf);
    ck_assert_msg(span.offset, "%s has no code at %lx", program, address);
    return span;
}

struct code_span span_of(const char *program, const char *pattern)
{
    struct text line = output_of("nm -S %s | grep -m1 ' %s$'", program, pattern);
    char *size;
    struct code_span span = span_at(program, strtoull(line.chars, &size, 16));

    span.size = size[1] == '0' ? strtoull(size, NULL, 16) : 0;
    return span;
}

struct code_span store_in(const char *program, const char *function)
{
    struct code_span span = span_of(program, function);
    struct text line =
        output_of("objdump -d --start-address=%lu --stop-address=%lu %s | grep -m1 'movb *$0x1,'",
                  span.address, span.address + span.size, program);

    return span_at(program, strtoull(line.chars, NULL, 16));
}

struct text name_at(struct object_file *file, uint64_t offset, bool is_return)
{
    struct text text = {0};
    struct code_name name;

    object_file_name(file, offset, is_return, &name);
    for (unsigned i = 0; i < name.level_count; i++)
        text = text_of("%s%s%s %s", text.chars, i ? "; " : "", name.levels[i].function ?: "?",
                       name.levels[i].source ?: "?");
    return text;
}

struct text full_fill_name(void)
{
    return text_of("poke %s; poke_page %s; fill_pages %s", marked_line("fill.c", "poke").chars,
                   marked_line("fill.c", "poke_page").chars, marked_line("fill.c", "fill").chars);
}
