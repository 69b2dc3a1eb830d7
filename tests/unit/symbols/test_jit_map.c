/* perf-PID.map files, as they grow and are rewritten. */
#include "base/clock.h"
#include "fixture.h"
#include "symbols/jit_map.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static struct jit_map *open_map(int fd)
{
    struct jit_map *map = NULL;

    ck_assert_ok(jit_map_open(dup(fd), &map));
    return map;
}

static void append_at(struct jit_map *map, int fd, time_t second, const char *text)
{
    const struct timespec times[2] = {{second, 1}, {second, 1}};

    ck_assert_ok(dprintf(fd, "%s", text));
    ck_assert_ok(futimens(fd, times));
    ck_assert_ok(jit_map_refresh(map));
}

TEST(only_whole_lines_count)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    AUTO(jit_map_free) struct jit_map *map = open_map(fd);

    append_at(map, fd, 10,
              "0x1000 0x10 JS:*fill app.js:3\r\nnonsense\n3000 10\nffffffffffffffff 9 x\n2000 10 ha");
    ck_assert_pstr_eq(jit_map_find(map, 0x100f, 0), "JS:*fill app.js:3");
    ck_assert_ptr_null(jit_map_find(map, 0x1010, 0));
    ck_assert_ptr_null(jit_map_find(map, 0x2000, 0));
    ck_assert_ptr_null(jit_map_find(map, 0x3000, 0));
    append_at(map, fd, 20, "lf\n");
    ck_assert_pstr_eq(jit_map_find(map, 0x2000, 0), "half");
}

TEST(a_reused_address_is_named_only_when_it_is_certain)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    AUTO(jit_map_free) struct jit_map *map = open_map(fd);

    append_at(map, fd, 10, "1000 100 old\n");
    ck_assert_pstr_eq(jit_map_find(map, 0x1050, 15 * SECOND), "old");
    append_at(map, fd, 20, "1040 100 new\n1040 100 new\n");
    ck_assert_ptr_null(jit_map_find(map, 0x1050, 15 * SECOND));
    ck_assert_pstr_eq(jit_map_find(map, 0x1050, 21 * SECOND), "new");
    ck_assert_pstr_eq(jit_map_find(map, 0x1000, 15 * SECOND), "old");
    ck_assert_ptr_null(jit_map_find(map, 0x1000, 21 * SECOND));
}

TEST(a_rewritten_map_is_read_again)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    AUTO(jit_map_free) struct jit_map *map = open_map(fd);

    append_at(map, fd, 10, "1000 10 first\n");
    ck_assert_ok(lseek(fd, 0, SEEK_SET));
    append_at(map, fd, 20, "1000 10 second\n2000 10 third\n");
    ck_assert_pstr_eq(jit_map_find(map, 0x1000, 21 * SECOND), "second");
}

TEST(long_maps_and_long_lines_are_read)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    AUTO(jit_map_free) struct jit_map *map = open_map(fd);

    ck_assert_ok(dprintf(fd, "10 10 long%600000s 20 10 inside\n", "x"));
    for (unsigned i = 30000; i > 0; i--)
        (void)dprintf(fd, "%x 10 f%u\n", 0x1000 + 16 * i, i);
    ck_assert_ok(jit_map_refresh(map));
    append_at(map, fd, 10, "100 10 late\n");
    ck_assert(starts_with(jit_map_find(map, 0x10, 0), "long"));
    ck_assert_ptr_null(jit_map_find(map, 0x20, 0));
    ck_assert_pstr_eq(jit_map_find(map, 0x100, 0), "late");
    for (unsigned i = 1; i <= 30000; i += 97)
        ck_assert_text(text_of("f%u", i), jit_map_find(map, 0x100f + 16 * i, 0));
}

TEST(an_enormous_map_names_nothing)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    AUTO(jit_map_free) struct jit_map *map = open_map(fd);

    append_at(map, fd, 10, "1000 10 first\n");
    ck_assert_ok(ftruncate(fd, (off_t)1 << 40));
    ck_assert_int_eq(jit_map_refresh(map), -EFBIG);
    ck_assert_ptr_null(jit_map_find(map, 0x1000, 0));
}
