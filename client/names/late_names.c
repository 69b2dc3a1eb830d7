/* Names a profile's places one object at a time, so that only one object's debug files are in memory. */
#include "names/late_names.h"

#include "names/file_finder.h"

#include <errno.h>

/* The places of each object, as lists threaded through `next`. */
struct place_lists {
    uint32_t *first; /* by object */
    uint32_t *next;  /* by place */
};

static void list_places(const struct profile *profile, struct place_lists lists)
{
    for (uint32_t id = profile_count(profile, TABLE_PLACES); id > 0; id--) {
        uint32_t object = profile_place(profile, id)->object;

        lists.next[id] = lists.first[object];
        lists.first[object] = id;
    }
}

static bool has_code_file(const struct profile *profile, struct place_lists lists, uint32_t id)
{
    const struct object_row *object = profile_object(profile, id);

    return lists.first[id] && object->path &&
           (object->kind == OBJECT_FILE || (object->kind == OBJECT_VDSO && object->build_id));
}

static bool has_line(const struct profile *profile, uint32_t place)
{
    return profile_symbol(profile, profile_place(profile, place)->symbol)->source;
}

static struct wanted_object describe(const struct profile *profile, struct place_lists lists, uint32_t id)
{
    const struct object_row *object = profile_object(profile, id);
    struct wanted_object wanted = {
        .path = profile_text(profile, object->path),
        .identity = profile_text(profile, object->build_id),
        .has_addresses = true,
    };

    for (uint32_t place = lists.first[id]; place; place = lists.next[place]) {
        wanted.lacks_lines |= !has_line(profile, place);
        wanted.has_addresses &= profile_place(profile, place)->address != 0;
    }
    return wanted;
}

static void name_place(struct profile *profile, uint32_t id, const struct found_object *found)
{
    const struct place_row *place = profile_place(profile, id);
    struct code_name name;

    /* A debug file has other offsets than its program, and a recording may have had to guess them. */
    if (place->address)
        object_file_name_address(found->file, place->address, place->is_return, &name);
    else
        object_file_name(found->file, place->offset, place->is_return, &name);
    if (found->is_debug_file)
        name.instruction = NULL;
    /* A stripped copy must not replace what a fuller one gave. */
    if (name.level_count > 0 && !name.levels[0].source && has_line(profile, id))
        name.level_count = 0;
    profile_name_place(profile, id, &name);
}

static void name_objects(struct profile *profile, struct file_finder *finder, struct place_lists lists)
{
    uint32_t candidates = 0;

    PROFILE_FOREACH (profile, TABLE_OBJECTS, id)
        candidates += has_code_file(profile, lists, id);
    PROFILE_FOREACH (profile, TABLE_OBJECTS, id) {
        if (!has_code_file(profile, lists, id))
            continue;
        struct wanted_object wanted = describe(profile, lists, id);

        wanted.is_only_candidate = candidates == 1;
        struct found_object found = file_finder_find(finder, &wanted);

        if (!found.file && found.saw_other_build && wanted.lacks_lines)
            profile_add_note(profile,
                             "%s under --sysroot is another build than the recorded %s, so it was not used",
                             wanted.path, wanted.identity);
        for (uint32_t place = lists.first[id]; found.file && place; place = lists.next[place])
            name_place(profile, place, &found);
        object_file_free(found.file);
    }
}

int late_names_add(struct profile *profile, const struct late_name_options *options, struct error *error)
{
    if (!options->sysroot && !options->binary && !options->debuginfod)
        return 0;
    AUTO(file_finder_free) struct file_finder *finder = NULL;
    AUTO_FREE uint32_t *first = calloc((size_t)profile_count(profile, TABLE_OBJECTS) + 1, sizeof(*first));
    AUTO_FREE uint32_t *next = calloc((size_t)profile_count(profile, TABLE_PLACES) + 1, sizeof(*next));
    struct place_lists lists = {first, next};

    if (!first || !next)
        return error_set(error, -ENOMEM, "out of memory");
    int r = file_finder_new(options, &finder, error);

    if (r < 0)
        return r;
    list_places(profile, lists);
    name_objects(profile, finder, lists);
    if (options->binary && !file_finder_used_binary(finder) && profile_count(profile, TABLE_PLACES) > 0)
        profile_add_note(profile,
                         "--binary %s matches no recorded object by build ID or name, so it was not used",
                         options->binary);
    r = file_finder_fetch_failure(finder);
    if (r < 0)
        profile_add_note(profile, "some names may be missing: debuginfod failed (%s); check DEBUGINFOD_URLS",
                         strerror(-r));
    r = profile_error(profile);
    return r < 0 ? error_set(error, r, "cannot keep the added names: %s", strerror(-r)) : 0;
}
