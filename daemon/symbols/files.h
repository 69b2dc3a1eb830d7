/*
 * The files that watched processes map, and what the workers have said about them. One worker finds unwind
 * rules and JIT names, which records wait for; the other finds names, which can take long and arrive late.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"
#include "runtimes/runtime.h"
#include "symbols/worker.h"

struct files;
struct file;

struct files_host {
    struct profile *const *profile;    /* the current one */
    void (*progressed)(void *context); /* answers have come */
    void *context;
};

int files_new(sd_event *event, struct helper *helper, struct files_host host, struct files **out);
void files_free(struct files *files);

/* The record's file, which the helper goes to find now if it holds code. NULL at the cap. */
struct file *files_mapped(struct files *files, const struct mapping_record *record);
/* The same for a file that is known to hold code, although this mapping of it does not. */
struct file *files_mapped_code(struct files *files, const struct mapping_record *record);
/* For the mapping that follows, in case the helper comes too late. */
void files_take_bytes(struct files *files, const struct file_bytes_record *record);
struct file *files_vdso(struct files *files);
struct file *files_kernel(struct files *files, uint64_t address, uint64_t module_loads);

struct jit_owner {
    uint64_t process; /* any number that no other process has */
    uint32_t visible_pid;
    uint32_t own_pid;
    uint32_t uid;
    int64_t started_ns;
};

struct file *files_generated(struct files *files, const struct jit_owner *owner);

/* Its object's row. */
uint32_t file_object(struct files *files, struct file *file);
/* Its row for an instruction, whose name will follow. */
uint32_t file_place(struct files *files, struct file *file, uint64_t offset, bool is_return);
/* Marks a page of a file that has been read from disk as seen, and says whether it had been. */
bool file_page_was_seen(struct files *files, struct file *file, uint64_t page, bool was_read);

/* -EAGAIN while a worker is being asked. The rule lasts until the next answer. */
int file_rule(struct files *files, struct file *file, uint64_t offset, bool is_return,
              const struct unwind_rule **out);

struct moment {
    int64_t monotonic_ns;
    int64_t unix_ns;
};

/* The place of generated code at that moment, and until when it holds. -EAGAIN as above, with a nameless
 * place. */
int file_generated_place(struct files *files, struct file *file, uint64_t address, bool is_return,
                         struct moment when, uint32_t *place, int64_t *valid_until_ns);

/* True once a worker has found that the file is not ELF. Any code in it is then a JIT's. */
bool file_is_not_elf(const struct file *file);
/* The place in `holder` of generated code that has no name yet. A late name will go there. */
uint32_t file_unlisted_place(struct files *files, struct file *generated, uint64_t address, bool is_return,
                             struct file *holder, uint64_t offset);
/* Looks again in the perf maps for code that they did not list when it ran. */
void files_seek_late_names(struct files *files);
bool files_are_seeking_late_names(const struct files *files);

/* The runtime that the file holds, or NULL. It is known by the time of the file's first unwind rule. */
const struct runtime_build *file_runtime(const struct file *file);
/* Asks for that now. -EAGAIN until the answer is there. */
int file_probe(struct files *files, struct file *file);
bool file_may_be_jvm(const struct file *file);
/* What was last sent under `id`, or NULL. It lasts until the next record. */
const void *files_runtime_code(const struct files *files, uint64_t id, size_t *size);
/* True if older code will soon be forgotten, so that the kernel side must send again what is in use. */
bool files_take_runtime_code(struct files *files, const struct runtime_code_record *record, size_t size);
/*
 * The place of a runtime's frame, whose name will follow. All levels but the last were inlined. Its offset is
 * 0 if the code is not known.
 */
uint32_t files_runtime_place(struct files *files, const struct runtime *runtime,
                             const struct runtime_position *levels, size_t count);

/* Once a second: mark each file that is still mapped, then sweep. */
void file_mark(struct files *files, struct file *file);
/* For a live process: its perf map may be yet to come. */
void files_mark_generated(struct files *files, const struct jit_owner *owner);
void files_sweep(struct files *files);
void files_watch_workers(struct files *files);
/* True while some file may be ready to close. */
bool files_need_sweep(const struct files *files);
void files_forget_rows(struct files *files);

enum {
    RULE_WORKER,
    NAME_WORKER
};

struct worker_counts files_worker_counts(const struct files *files, unsigned index);
uint32_t files_count(const struct files *files);
