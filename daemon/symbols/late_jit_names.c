/*
 * Names generated code whose perf map entry came after the code ran, as when a JVM writes its map at exit.
 * Each address that had no entry is remembered, and is looked up again once the map has grown.
 */
#include "symbols/files_private.h"

#define MAX_UNLISTED 65536 /* for all processes */

struct unlisted_code {
    uint64_t address;
    uint64_t is_return;
    /* end of key */
    int64_t first_seen_ns; /* Unix time */
    uint64_t holder;       /* the key of the file that it is mapped from, or 0 */
    uint64_t offset;       /* in that file */
};

void file_note_unlisted(struct files *files, struct file *file, const struct worker_request *request)
{
    struct unlisted_code key = {.address = request->offset, .is_return = request->is_return};
    uint32_t row = 0;

    if (files->unlisted_count >= MAX_UNLISTED ||
        (!file->unlisted && table_new(sizeof(key), offsetof(struct unlisted_code, first_seen_ns),
                                      MAX_UNLISTED, &file->unlisted) < 0) ||
        table_intern(file->unlisted, &key, &row) <= 0)
        return;
    ((struct unlisted_code *)table_row(file->unlisted, row))->first_seen_ns = request->since;
    files->unlisted_count++;
}

uint32_t file_unlisted_place(struct files *files, struct file *generated, uint64_t address, bool is_return,
                             struct file *holder, uint64_t offset)
{
    struct unlisted_code key = {.address = address, .is_return = is_return};
    struct unlisted_code *code = generated->unlisted ? table_lookup(generated->unlisted, &key) : NULL;

    if (code && !code->holder) {
        code->holder = holder->key;
        code->offset = offset;
    }
    return file_place(files, holder, offset, is_return);
}

void file_forget_unlisted(struct files *files, struct file *file)
{
    if (file->unlisted)
        files->unlisted_count -= table_count(file->unlisted);
    table_free(TAKE(file->unlisted));
}

static void ask(struct files *files, struct file *file, struct worker_request request)
{
    if (file_ask(files, file, RULE_WORKER, request) == 0)
        files->late_requests++;
}

void file_seek_late_names(struct files *files, struct file *file)
{
    if (file->unlisted && table_count(file->unlisted))
        ask(files, file, (struct worker_request){.operation = WORKER_JIT_COUNT});
}

static void take_count(struct files *files, struct file *file, uint64_t entries)
{
    if (entries == file->listed_count || !file->unlisted)
        return;
    file->listed_count = entries;
    TABLE_FOREACH (file->unlisted, row) {
        const struct unlisted_code *code = table_row(file->unlisted, row);

        ask(files, file,
            (struct worker_request){.operation = WORKER_JIT_LATE_NAME,
                                    .offset = code->address,
                                    .is_return = code->is_return,
                                    .since = code->first_seen_ns});
    }
}

static void take_name(struct files *files, struct file *file, struct worker_answer *answer)
{
    struct profile *profile = *files->host.profile;
    const struct worker_request *request = answer->request;
    struct unlisted_code key = {.address = request->offset, .is_return = request->is_return};
    uint32_t row = file->unlisted ? table_find(file->unlisted, &key) : 0;
    const char *name = worker_answer_text(answer);

    if (!row || !name)
        return;
    const struct unlisted_code *code = table_row(file->unlisted, row);
    struct file *holder = code->holder ? files_find(files, code->holder) : NULL;
    struct place_row place = {.offset = holder ? code->offset : code->address,
                              .object = file_object(files, holder ?: file),
                              .is_return = code->is_return};

    profile_name_place(profile, profile_find(profile, TABLE_PLACES, &place),
                       &(struct code_name){.level_count = 1, .levels = {{name, NULL}}});
    table_remove(file->unlisted, row);
    files->unlisted_count--;
}

void file_take_late_answer(struct files *files, struct file *file, struct worker_answer *answer)
{
    files->late_requests--;
    if (answer->reply.error)
        return;
    if (answer->request->operation == WORKER_JIT_COUNT)
        take_count(files, file, answer->reply.number);
    else
        take_name(files, file, answer);
}

bool files_are_seeking_late_names(const struct files *files)
{
    return files->late_requests > 0;
}
