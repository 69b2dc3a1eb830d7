/* Shared by the file registry and the code that asks about its files. */
#pragma once

#include "base/table.h"
#include "symbols/copies.h"
#include "symbols/files.h"

struct file {
    uint64_t key;
    uint64_t instance;
    uint64_t size, modified_ns; /* as last seen */
    enum object_kind kind;
    uint32_t pin;       /* 0: the helper does not hold it */
    uint32_t opened_by; /* a bit for each worker that was asked about this pin */
    uint32_t object;
    uint32_t waiting;    /* requests */
    uint32_t last_sweep; /* at which it was in use */
    int64_t pinned_ns;
    bool unavailable; /* its pin led to no file; another process may lead to it */
    bool missed_names;
    bool banned;           /* it crashed or hung a worker */
    struct table *answers; /* unwind rules, or JIT names */
    bool is_not_elf;
    bool may_be_jvm;
    bool was_probed; /* for a runtime */
    bool is_being_probed;
    struct runtime_build *runtime;
    struct table *unlisted; /* generated code that its perf map did not name */
    uint64_t listed_count;  /* the map's entries when that was last looked up */
    struct buffer seen_pages;
    char path[];
};

struct code_generation {
    struct table *by_id;
    struct buffer bytes;
    int64_t begun_ns;
};

struct files {
    struct helper *helper;
    struct files_host host;
    struct worker *workers[WORKER_COUNT];
    struct table *by_key;
    uint64_t boot;
    uint32_t last_pin;
    uint32_t sweep;
    uint32_t unused_count; /* at the last sweep */
    size_t answer_count;
    size_t unlisted_count;
    uint32_t late_requests; /* for names of unlisted code, not yet answered */
    size_t seen_page_bytes;
    uint64_t secret;                           /* for hashes of what processes control */
    struct code_generation new_code, old_code; /* of runtimes */
    struct copies copies;
    bool has_copies;
};

struct file *files_find(const struct files *files, uint64_t key);
struct file *files_intern(struct files *files, enum object_kind kind, uint64_t instance, const char *path);
void files_release_runtime_code(struct files *files);
int file_ask(struct files *files, struct file *file, unsigned worker, struct worker_request request);
void file_forget_answers(struct files *files, struct file *file);
void files_take_answer(void *context, struct worker_answer *answer);

/* For a WORKER_JIT_NAME request that found no name. */
void file_note_unlisted(struct files *files, struct file *file, const struct worker_request *request);
void file_forget_unlisted(struct files *files, struct file *file);
void file_seek_late_names(struct files *files, struct file *file);
void file_take_late_answer(struct files *files, struct file *file, struct worker_answer *answer);
