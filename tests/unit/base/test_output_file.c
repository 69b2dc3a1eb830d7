#include "base/output_file.h"
#include "scratch.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static int write_file(const char *path, const char *text, int width, bool commit, struct error *error)
{
    AUTO(output_file_free) struct output_file *file = NULL;
    int r = output_file_open(path, &file, error);

    if (r < 0)
        return r;
    fprintf(output_file_stream(file), "%*s", width, text);
    return commit ? output_file_commit(file, error) : fflush(output_file_stream(file));
}

static void assert_holds(const char *path, const char *expected)
{
    char text[64] = {0};
    FILE *file = fopen(path, "re");

    ck_assert_ptr_nonnull(file);
    fread(text, 1, sizeof(text) - 1, file);
    fclose(file);
    ck_assert_str_eq(text, expected);
}

TEST(a_file_changes_only_on_commit)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();

    ck_assert_ok(write_file(scratch.file, "dropped", 0, false, NULL));
    ck_assert_int_eq(scratch_clear(&scratch), 0);
    ck_assert_ok(write_file(scratch.file, "first", 0, true, NULL));
    ck_assert_ok(write_file(scratch.file, "dropped", 0, false, NULL));
    assert_holds(scratch.file, "first");
    ck_assert_int_eq(scratch_clear(&scratch), 1);
}

TEST(a_replaced_file_is_private_and_keeps_the_link_to_it)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    struct stat status;

    umask(0);
    ck_assert_ok(chdir(scratch.folder));
    ck_assert_ok(write_file("file", "first", 0, true, NULL));
    ck_assert(chmod("file", 0664) == 0 && symlink("file", "link") == 0);
    ck_assert_ok(write_file("link", "second", 0, true, NULL));
    assert_holds("file", "second");
    ck_assert_ok(stat("file", &status));
    ck_assert_uint_eq(status.st_mode & 0777, 0600);
}

TEST(a_write_that_fails_halfway_leaves_the_old_file)
{
    AUTO_SCRATCH struct scratch scratch = scratch_make();
    struct error error;

    ck_assert_ok(write_file(scratch.file, "first", 0, true, NULL));
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}));
    ck_assert_int_eq(write_file(scratch.file, "", 2 << 20, true, &error), -EFBIG);
    ck_assert_ptr_nonnull(strstr(error.text, scratch.file));
    assert_holds(scratch.file, "first");
    ck_assert_int_eq(scratch_clear(&scratch), 1);
}

TEST(errors_name_the_path_the_cause_and_the_fix)
{
    struct error error;

    ck_assert_int_eq(write_file("/dev/full", "text", 0, true, &error), -ENOSPC);
    ck_assert_str_eq(
        error.text,
        "cannot write /dev/full: No space left on device; free some space or choose another path");
    ck_assert_int_eq(write_file("/nonexistent/file", "", 0, true, &error), -ENOENT);
    ck_assert_int_eq(write_file("/tmp", "", 0, true, &error), -EISDIR);
    ck_assert_int_eq(write_file("", "", 0, false, &error), -ENOENT);
}
