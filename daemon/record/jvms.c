#include "record/jvms.h"

#include "base/table.h"

#include <errno.h>
#include <xxhash.h>

struct jvm {
    uint64_t pid;
    uint64_t started; /* 0 while it is only expected */
    int64_t expected_ns;
    uint64_t base;        /* libjvm.so's origin */
    struct file *awaited; /* libjvm.so, until a worker has read it; such a file is never freed */
    uint64_t seed;        /* 0 until the kernel side has been told */
};

struct jvms {
    struct capture *capture;
    struct files *files;
    struct live_profile *live;
    struct table *by_pid;
    bool some_are_waiting; /* for a worker */
};

int jvms_new(struct capture *capture, struct files *files, struct live_profile *live, struct jvms **out)
{
    AUTO_FREE struct jvms *jvms = malloc(sizeof(*jvms));

    if (!jvms)
        return -ENOMEM;
    *jvms = (struct jvms){.capture = capture, .files = files, .live = live};
    if (table_new(sizeof(struct jvm), sizeof(uint64_t), HOTSPOT_MAX_JVMS, &jvms->by_pid) < 0)
        return -ENOMEM;
    *out = TAKE(jvms);
    return 0;
}

void jvms_free(struct jvms *jvms)
{
    if (jvms)
        table_free(jvms->by_pid);
    free(jvms);
}

static void announce(struct jvms *jvms, struct jvm *jvm, struct file *library)
{
    const struct runtime_build *build = file_runtime(library);

    jvm->awaited = !build && file_probe(jvms->files, library) == -EAGAIN ? library : NULL;
    jvms->some_are_waiting |= jvm->awaited != NULL;
    if (!build || build->kind != OBJECT_JAVA || !build->version)
        return;

    struct hotspot_jvm told = {.base = jvm->base};
    memcpy(&told.build, build->details, sizeof(told.build));
    arc4random_buf(&told.seed, sizeof(told.seed));
    if (capture_add_jvm(jvms->capture, jvm->pid, &told) == 0)
        jvm->seed = told.seed;
}

void jvms_expect(struct jvms *jvms, struct tasks *tasks, struct file *file,
                 const struct mapping_record *record)
{
    if (!file || !file_may_be_jvm(file))
        return;
    /* A thread that is not known yet is new, so it is most likely its process's first. */
    const struct thread *thread = tasks_find(tasks, record->head.tid);
    struct jvm *jvm =
        table_upsert(jvms->by_pid, &(uint64_t){thread ? thread->process->pid : record->head.tid});

    if (!jvm || jvm->base)
        return;
    jvm->base = record->file_origin;
    jvm->expected_ns = (int64_t)record->head.time;
    announce(jvms, jvm, file);
}

void jvms_take_mapping(struct jvms *jvms, const struct process *process, uint64_t address)
{
    const struct piece *piece = space_piece_at(&process->space, address);
    struct jvm *jvm = piece && piece->file && file_may_be_jvm(piece->file)
                          ? table_upsert(jvms->by_pid, &(uint64_t){process->pid})
                          : NULL;

    if (!jvm)
        return;
    if (!jvm->started && jvm->base == piece->file_origin)
        jvm->started = process->started;
    if (jvm->seed && jvm->started == process->started)
        return;
    *jvm = (struct jvm){.pid = process->pid, .started = process->started, .base = piece->file_origin};
    announce(jvms, jvm, piece->file);
}

void jvms_take_answers(struct jvms *jvms)
{
    if (!jvms->some_are_waiting)
        return;
    jvms->some_are_waiting = false;
    TABLE_FOREACH (jvms->by_pid, row) {
        struct jvm *jvm = table_row(jvms->by_pid, row);

        if (jvm->awaited)
            announce(jvms, jvm, jvm->awaited);
    }
}

void jvms_forget_ended(struct jvms *jvms, struct tasks *tasks, int64_t read_ns)
{
    for (uint32_t row = table_count(jvms->by_pid); row > 0; row--) {
        const struct jvm *jvm = table_row(jvms->by_pid, row);
        const struct process *process = tasks_find_process(tasks, jvm->pid);

        if (jvm->expected_ns >= read_ns || (process && process->started == jvm->started))
            continue;
        capture_remove_jvm(jvms->capture, jvm->pid);
        table_remove(jvms->by_pid, row);
    }
}

static const void *find_item(void *files, uint64_t id, size_t *size)
{
    return files_runtime_code(files, id, size);
}

static bool items_of(const struct jvms *jvms, const struct process *process, struct hotspot_items *out)
{
    const struct jvm *jvm = table_lookup(jvms->by_pid, &(uint64_t){process->pid});

    if (!jvm || !jvm->seed || jvm->started != process->started)
        return false;
    *out = (struct hotspot_items){jvm->seed, find_item, jvms->files};
    return true;
}

static uint32_t stub_place(const struct jvms *jvms, const char *name)
{
    struct profile *profile = live_rows(jvms->live);
    struct object_row object = {.path = profile_string(profile, HOTSPOT_STUBS_OBJECT),
                                .kind = OBJECT_GENERATED};
    struct place_row row = {.offset = XXH3_64bits(name, strlen(name)) >> 1,
                            .object = profile_put_object(profile, &object)};
    uint32_t place = profile_find(profile, TABLE_PLACES, &row);

    if (place)
        return place;
    place = profile_put_place(profile, &row);
    profile_name_place(profile, place, &(struct code_name){.level_count = 1, .levels = {{name, NULL}}});
    return place;
}

static void find_places(const struct jvms *jvms, const struct hotspot_frame *frame, struct java_frame *out)
{
    *out = (struct java_frame){.rule = frame->rule, .depends_on_stack = frame->depends_on_stack};
    if (*frame->stub)
        out->stub_place = stub_place(jvms, frame->stub);
    if (frame->level_count)
        out->method_place =
            files_runtime_place(jvms->files, runtime_of_kind(OBJECT_JAVA), frame->levels, frame->level_count);
}

bool jvms_find_site(struct jvms *jvms, const struct process *process, uint64_t ip, uint32_t *place)
{
    struct hotspot_items items;
    struct hotspot_frame frame;
    struct java_frame found;

    if (!items_of(jvms, process, &items) || !hotspot_read_site(&items, ip, &frame))
        return false;
    find_places(jvms, &frame, &found);
    *place = found.stub_place ?: found.method_place;
    return true;
}

bool jvms_find_frame(struct jvms *jvms, const struct process *process, struct unwinder *unwinder,
                     struct java_frame *out)
{
    struct hotspot_items items;
    struct hotspot_frame frame;

    if (!items_of(jvms, process, &items) || !hotspot_read_frame(&items, unwinder, &frame))
        return false;
    find_places(jvms, &frame, out);
    return true;
}
