#include "capture/used_types.h"

#include "base/macros.h"
#include "base/table.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>

#define NAME_SIZE 64
#define FLAVOUR_MARK "___" /* libbpf ignores it, and what follows it in a name */

DEFINE_AUTO(struct btf *, btf__free)

struct selection {
    uint32_t *new_ids; /* by the kernel's ID; 0 for a type that is left out */
    uint32_t *old_ids;
    uint32_t count; /* with void, which stays at 0 */
};

/* False for a type that libbpf never looks up. A name that is cut short only lets more types in. */
static bool name_of(const struct btf *btf, uint32_t id, char name[NAME_SIZE])
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
        return false;

    const char *text = btf__name_by_offset(btf, type->name_off);
    memset(name, 0, NAME_SIZE);
    memcpy(name, text, MIN((size_t)((strstr(text, FLAVOUR_MARK) ?: strchr(text, 0)) - text), NAME_SIZE));
    return true;
}

static uint32_t select_type(struct selection *selection, uint32_t id)
{
    if (id && !selection->new_ids[id]) {
        selection->new_ids[id] = selection->count;
        selection->old_ids[selection->count++] = id;
    }
    return selection->new_ids[id];
}

static int select_by_name(struct selection *selection, const struct btf *kernel, const struct btf *object)
{
    AUTO(table_free) struct table *names = NULL;
    char name[NAME_SIZE];
    int r = table_new(NAME_SIZE, NAME_SIZE, btf__type_cnt(object), &names);

    for (uint32_t id = 1; r == 0 && id < btf__type_cnt(object); id++)
        if (name_of(object, id, name) && !table_upsert(names, name))
            r = -ENOMEM;
    for (uint32_t id = 1, count = btf__type_cnt(kernel); r == 0 && id < count; id++)
        if (name_of(kernel, id, name) && table_find(names, name))
            select_type(selection, id);
    return r;
}

/* A relocation never follows a pointer, so all of them point to void. */
static void select_parts(struct selection *selection, struct btf_type *copy)
{
    if (btf_is_composite(copy)) {
        for (struct btf_member *part = btf_members(copy); part < btf_members(copy) + btf_vlen(copy); part++)
            part->type = select_type(selection, part->type);
    } else if (btf_is_array(copy)) {
        btf_array(copy)->type = select_type(selection, btf_array(copy)->type);
        btf_array(copy)->index_type = select_type(selection, btf_array(copy)->index_type);
    } else if (btf_is_typedef(copy) || btf_is_mod(copy)) {
        copy->type = select_type(selection, copy->type);
    } else if (btf_is_ptr(copy) || btf_is_func_proto(copy)) {
        copy->type = 0;
        for (int i = 0; i < btf_vlen(copy); i++)
            btf_params(copy)[i].type = 0;
    }
}

int used_types_write(const struct btf *kernel, const struct btf *object, int fd)
{
    AUTO(btf__free) struct btf *used = btf__new_empty();
    AUTO_FREE uint32_t *new_ids = calloc(btf__type_cnt(kernel), sizeof(uint32_t));
    AUTO_FREE uint32_t *old_ids = calloc(btf__type_cnt(kernel), sizeof(uint32_t));
    struct selection selection = {new_ids, old_ids, 1};
    int r = used && new_ids && old_ids ? select_by_name(&selection, kernel, object) : -ENOMEM;

    for (uint32_t id = 1; r >= 0 && id < selection.count; id++) {
        r = btf__add_type(used, kernel, btf__type_by_id(kernel, old_ids[id]));
        if (r >= 0)
            select_parts(&selection, (struct btf_type *)btf__type_by_id(used, id));
    }
    if (r < 0)
        return r;

    uint32_t size = 0;
    const void *bytes = btf__raw_data(used, &size);
    if (!bytes)
        return -ENOMEM;
    ssize_t written = write(fd, bytes, size);
    return written == size ? 0 : written < 0 ? -errno : -ENOSPC;
}
