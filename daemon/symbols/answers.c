/* Asks the workers about files, and puts their answers into the profile and the caches. */
#include "symbols/files_private.h"

#include "base/clock.h"
#include "symbols/held_names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#define MAX_CACHED_ANSWERS 65536

struct cached_answer {
    uint64_t key; /* the offset, and whether it is a return address */
    bool waiting;
    union {
        struct unwind_rule rule;
        struct {
            uint32_t place;
            int64_t valid_until_ns;
        };
    };
};

static bool can_be_asked(const struct file *file)
{
    return file->pin && !file->unavailable && !file->banned;
}

int file_ask(struct files *files, struct file *file, unsigned worker, struct worker_request request)
{
    request.file = file->key;
    request.pin = file->pin;
    int r = can_be_asked(file) ? worker_ask(files->workers[worker], &request) : -ENOENT;
    file->waiting += r == 0;
    file->opened_by |= (r == 0) << worker;
    file->missed_names |= r < 0 && worker == NAME_WORKER;
    return r;
}

static uint32_t put_object(struct profile *profile, const struct file *file, uint64_t instance)
{
    struct object_row row = {
        .instance = instance,
        .path = profile_string(profile, file->path),
        .kind = file->kind,
        .size = file->size,
        .modified_ns = file->modified_ns,
        .unsupported_runtime = file->runtime && !file->runtime->version ? file->runtime->kind : 0,
    };

    return profile_put_object(profile, &row);
}

uint32_t file_object(struct files *files, struct file *file)
{
    struct profile *profile = *files->host.profile;

    if (file->object)
        return file->object;
    file->object = put_object(profile, file, file->instance);
    if (file->kind != OBJECT_KERNEL && file->kind != OBJECT_GENERATED && file->pin &&
        !profile_object(profile, file->object)->build_id)
        file_ask(files, file, NAME_WORKER, (struct worker_request){.operation = WORKER_IDENTIFY});
    return file->object;
}

void files_hurry_names(struct files *files)
{
    worker_hurry(files->workers[NAME_WORKER]);
}

/* A file that is overwritten loses its names. Packages replace theirs, which leaves the pinned one whole. */
static bool can_name_later(const struct file *file)
{
    return starts_with(file->path, "/usr/lib") || starts_with(file->path, "/usr/bin/");
}

static void ask_for_name(struct files *files, struct file *file, const struct place_row *place)
{
    file_ask(files, file, NAME_WORKER,
             (struct worker_request){.operation = WORKER_NAME,
                                     .offset = place->offset,
                                     .is_return = place->is_return,
                                     .can_wait = can_name_later(file)});
}

uint32_t file_place(struct files *files, struct file *file, uint64_t offset, bool is_return)
{
    struct profile *profile = *files->host.profile;
    struct place_row place = {.offset = offset, .object = file_object(files, file), .is_return = is_return};
    uint32_t id = profile_find(profile, TABLE_PLACES, &place);

    if (id)
        return id;
    if (file->kind != OBJECT_GENERATED && file->kind != OBJECT_KERNEL)
        ask_for_name(files, file, &place);
    return profile_put_place(profile, &place);
}

bool file_is_not_elf(const struct file *file)
{
    return file->is_not_elf;
}

const struct runtime_build *file_runtime(const struct file *file)
{
    return file->runtime;
}

int file_probe(struct files *files, struct file *file)
{
    if (!file->was_probed && file->kind == OBJECT_FILE)
        file->is_being_probed = file->was_probed =
            file_ask(files, file, RULE_WORKER, (struct worker_request){.operation = WORKER_RUNTIME}) == 0;
    return file->is_being_probed ? -EAGAIN : 0;
}

bool file_may_be_jvm(const struct file *file)
{
    return file->may_be_jvm;
}

void file_forget_answers(struct files *files, struct file *file)
{
    if (file->answers)
        files->answer_count -= table_count(file->answers);
    table_free(TAKE(file->answers));
}

static uint64_t answer_key(uint64_t offset, bool is_return)
{
    return offset << 1 | is_return;
}

static struct cached_answer *find_answer(const struct file *file, uint64_t offset, bool is_return)
{
    return file->answers ? table_lookup(file->answers, &(uint64_t){answer_key(offset, is_return)}) : NULL;
}

/* -EAGAIN if the answer is on its way. */
static int ask_and_wait(struct files *files, struct file *file, struct worker_request request)
{
    if (!can_be_asked(file))
        return -ENOENT;
    if (!file->answers &&
        table_new(sizeof(struct cached_answer), sizeof(uint64_t), UINT32_MAX, &file->answers) < 0)
        return -ENOMEM;

    uint32_t row = 0;
    int added = table_intern(file->answers, &(uint64_t){answer_key(request.offset, request.is_return)}, &row);
    if (added < 0)
        return added;
    int r = file_ask(files, file, RULE_WORKER, request);
    if (r < 0 && added)
        table_remove(file->answers, row);
    if (r < 0)
        return r;
    files->answer_count += added;
    ((struct cached_answer *)table_row(file->answers, row))->waiting = true;
    return -EAGAIN;
}

int file_rule(struct files *files, struct file *file, uint64_t offset, bool is_return,
              const struct unwind_rule **out)
{
    const struct cached_answer *answer = find_answer(file, offset, is_return);

    if (!answer)
        file_probe(files, file);
    if (!answer)
        return ask_and_wait(
            files, file,
            (struct worker_request){.operation = WORKER_RULE, .offset = offset, .is_return = is_return});
    *out = &answer->rule;
    return answer->waiting ? -EAGAIN : 0;
}

/* Once an address has had a late name, other code there must not share its place. */
static uint32_t nameless_place(struct files *files, struct file *file, uint64_t address, bool is_return)
{
    struct profile *profile = *files->host.profile;
    uint32_t place = file_place(files, file, address, is_return);

    if (!profile_place(profile, place)->symbol)
        return place;
    return profile_put_place(
        profile, &(struct place_row){.offset = address,
                                     .object = put_object(profile, file, file->instance ^ UINT64_C(1) << 62),
                                     .is_return = is_return});
}

int file_generated_place(struct files *files, struct file *file, uint64_t address, bool is_return,
                         struct moment when, uint32_t *place, int64_t *valid_until_ns)
{
    const struct cached_answer *answer = find_answer(file, address, is_return);
    int r = -EAGAIN;

    if (answer && !answer->waiting && answer->valid_until_ns >= when.monotonic_ns) {
        *place = answer->place;
        *valid_until_ns = answer->valid_until_ns;
        return 0;
    }
    if (!answer || !answer->waiting)
        r = ask_and_wait(files, file,
                         (struct worker_request){.operation = WORKER_JIT_NAME,
                                                 .offset = address,
                                                 .is_return = is_return,
                                                 .since = when.unix_ns,
                                                 .asked_ns = clock_ns(CLOCK_MONOTONIC)});
    *place = nameless_place(files, file, address, is_return);
    *valid_until_ns = when.monotonic_ns;
    return r == -EAGAIN ? r : 0;
}

/* Code that took an address over from other code has another name, and so another object. */
static uint32_t put_generated_place(struct files *files, struct file *file,
                                    const struct worker_request *request, const char *name)
{
    struct profile *profile = *files->host.profile;

    if (!name) {
        file_note_unlisted(files, file, request);
        return nameless_place(files, file, request->offset, request->is_return);
    }
    uint32_t object =
        put_object(profile, file, XXH3_64bits_withSeed(name, strlen(name), file->instance) >> 1);
    uint32_t place = profile_put_place(
        profile,
        &(struct place_row){.offset = request->offset, .object = object, .is_return = request->is_return});
    profile_name_place(profile, place, &(struct code_name){.level_count = 1, .levels = {{name, NULL}}});
    return place;
}

static void take_awaited(struct files *files, struct file *file, struct worker_answer *answer)
{
    const struct worker_request *request = answer->request;
    struct cached_answer *cached = find_answer(file, request->offset, request->is_return);

    if (!cached)
        return;
    cached->waiting = false;
    if (request->operation == WORKER_JIT_NAME) {
        cached->place = put_generated_place(files, file, request, worker_answer_text(answer));
        cached->valid_until_ns = request->asked_ns;
    } else if (answer->reply.error) {
        table_remove(file->answers, table_find(file->answers, &cached->key));
        files->answer_count--;
    } else {
        cached->rule = answer->reply.rule;
    }
}

static void take_name(struct files *files, struct file *file, struct worker_answer *answer)
{
    struct profile *profile = *files->host.profile;
    struct place_row place = {.offset = answer->request->offset,
                              .object = file_object(files, file),
                              .is_return = answer->request->is_return};
    struct code_name name = {.address = answer->reply.number, .instruction = worker_answer_text(answer)};

    for (; answer->texts < answer->texts_end && name.level_count < CODE_NAME_MAX_LEVELS; name.level_count++) {
        name.levels[name.level_count].function = worker_answer_text(answer);
        name.levels[name.level_count].source = worker_answer_text(answer);
    }
    /* A fold may have dropped the place meanwhile, and history still needs its name. */
    profile_name_place(profile, profile_put_place(profile, &place), &name);
}

static void take_identity(struct files *files, struct file *file, struct worker_answer *answer)
{
    struct profile *profile = *files->host.profile;
    uint32_t object = file->object ?: put_object(profile, file, file->instance);
    text_id build_id = profile_string(profile, worker_answer_text(answer));

    if (!object)
        return;
    profile_object(profile, object)->build_id = build_id;
    for (const char *line; (line = worker_answer_text(answer));) {
        struct section_row section = {.object = object};
        int name_start = 0;

        if (sscanf(line, "%" SCNu64 " %" SCNu64 " %n", &section.offset, &section.size, &name_start) != 2)
            break;
        section.name = profile_string(profile, line + name_start);
        profile_put_section(profile, &section);
    }
    if (!file->missed_names)
        return;
    file->missed_names = false;
    PROFILE_FOREACH (profile, TABLE_PLACES, id)
        if (profile_place(profile, id)->object == object && !profile_place(profile, id)->address)
            ask_for_name(files, file, profile_place(profile, id));
}

static void take_runtime(struct files *files, struct file *file, const struct worker_answer *answer)
{
    file->is_being_probed = false;
    file->was_probed = !answer->reply.error;
    if (!file->runtime && answer->texts_end - answer->texts == sizeof(*file->runtime) &&
        (file->runtime = malloc(sizeof(*file->runtime))))
        memcpy(file->runtime, answer->texts, sizeof(*file->runtime));
    if (file->runtime && !file->runtime->version)
        put_object(*files->host.profile, file, file->instance);
}

static void take_failure(struct files *files, struct file *file, const struct worker_answer *answer)
{
    int error = answer->reply.error;

    file->missed_names |= answer->request->operation == WORKER_NAME;
    if (file->pin != answer->request->pin || file->pin >= PIN_VDSO)
        return;
    file->is_not_elf |= error == -ENOEXEC;
    file->banned |= error == -EOWNERDEAD || error == -ETIMEDOUT;
    file->unavailable |= file->kind == OBJECT_FILE;
    for (int i = 0; file->banned && i < WORKER_COUNT; i++)
        worker_give_up_on(files->workers[i], file->pin);
}

void files_take_answer(void *context, struct worker_answer *answer)
{
    struct files *files = context;
    struct file *file = files_find(files, answer->request->file);
    enum worker_operation operation = answer->request->operation;

    if (!file)
        return;
    file->waiting--;
    if (answer->reply.error)
        take_failure(files, file, answer);
    if (operation == WORKER_JIT_COUNT || operation == WORKER_JIT_LATE_NAME)
        file_take_late_answer(files, file, answer);
    else if (operation == WORKER_RULE || operation == WORKER_JIT_NAME)
        take_awaited(files, file, answer);
    else if (operation == WORKER_RUNTIME)
        take_runtime(files, file, answer);
    else if (!answer->reply.error)
        (operation == WORKER_IDENTIFY ? take_identity : take_name)(files, file, answer);
    /* Past the cap, the file that is growing loses its cached rules. They are asked for again as they are
     * needed. */
    if (files->answer_count > MAX_CACHED_ANSWERS && !file->waiting && file->answers &&
        table_count(file->answers) > 2 * PROFILE_MAX_STACK_DEPTH)
        file_forget_answers(files, file);
}
