/* Late naming of objects as recordings give them: a path and offsets, with no identity. */
#include "fixture.h"
#include "names/late_names.h"

static uint32_t add_place(struct profile *profile, const char *path, const char *identity)
{
    struct object_row object = {.path = profile_string(profile, path),
                                .build_id = profile_string(profile, identity)};
    struct place_row place = {.offset = store_in("bfd-pie", "fill_pages").offset,
                              .object = profile_put_object(profile, &object)};

    return profile_put_place(profile, &place);
}

/* The innermost function at the first object's place, followed by "!" if the profile got a note. */
static struct text late_name(struct late_name_options options, const char *path, const char *identity,
                             const char *other_path)
{
    AUTO(profile_free) struct profile *profile = NULL;

    ck_assert_ok(profile_new(&profile));
    uint32_t place = add_place(profile, path, identity);

    if (other_path)
        add_place(profile, other_path, NULL);
    ck_assert_ok(late_names_add(profile, &options, NULL));
    text_id function = profile_symbol(profile, profile_place(profile, place)->symbol)->function;

    return text_of("%s%s", profile_text(profile, function) ?: "",
                   profile_count(profile, TABLE_NOTES) ? "!" : "");
}

TEST(a_binary_is_matched_by_name_or_as_the_only_program)
{
    const struct late_name_options options = {.binary = PROGRAMS "bfd-pie"};

    ck_assert_text(late_name(options, "/srv/bfd-pie", NULL, "/srv/other"), "poke");
    ck_assert_text(late_name(options, "/srv/bfd-pie (deleted)", NULL, "/srv/other"), "poke");
    ck_assert_text(late_name(options, "/srv/other", NULL, "/srv/bfd-pie"), "");
    ck_assert_text(late_name(options, "/srv/renamed", NULL, NULL), "poke");
    ck_assert_text(late_name(options, "/srv/renamed", NULL, "/srv/other"), "!");
    ck_assert_text(late_name(options, "/lib/libc.so.6", NULL, NULL), "!");
    ck_assert_text(late_name(options, "/srv/bfd-pie", "0123abcd", NULL), "!");
}

TEST(a_sysroot_is_searched_by_path_and_never_left)
{
    const struct late_name_options options = {.sysroot = PROGRAMS}, below = {.sysroot = PROGRAMS "debug"};

    ck_assert_text(late_name(options, "/bfd-pie", NULL, NULL), "poke");
    ck_assert_text(late_name(options, "/srv/bfd-pie", NULL, NULL), "");
    ck_assert_text(late_name(options, "/bfd-pie", "0123abcd", NULL), "!");
    ck_assert_text(late_name(below, "/../bfd-pie", NULL, NULL), "");
    ck_assert_text(late_name((struct late_name_options){0}, PROGRAMS "bfd-pie", NULL, NULL), "");
}
