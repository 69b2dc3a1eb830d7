/*
 * The HotSpot JVMs among the watched processes. The kernel side is told of each once a worker has read its
 * libjvm.so, and from then on sends what their frames need.
 */
#pragma once

#include "capture/capture.h"
#include "record/tasks.h"
#include "runtimes/hotspot_frames.h"

struct jvms;

/* Returns 0 or -ENOMEM. */
int jvms_new(struct capture *capture, struct files *files, struct live_profile *live, struct jvms **out);
void jvms_free(struct jvms *jvms);

/* For a mapping of code that waits in the backlog. Java would be running by the time that it is read. */
void jvms_expect(struct jvms *jvms, struct tasks *tasks, struct file *file,
                 const struct mapping_record *record);
/* For a mapping of a file's code, after the process has taken it. */
void jvms_take_mapping(struct jvms *jvms, const struct process *process, uint64_t address);
/* Call when workers have answered. */
void jvms_take_answers(struct jvms *jvms);
/* `read_ns` is how far the records have been read. */
void jvms_forget_ended(struct jvms *jvms, struct tasks *tasks, int64_t read_ns);

struct java_frame {
    uint32_t stub_place;   /* of the JVM's own code, or 0 */
    uint32_t method_place; /* outside that, or 0 */
    struct unwind_rule rule;
    bool depends_on_stack; /* and not only on the address */
};

/* False if the process is no JVM, or nothing is known of its code there. */
bool jvms_find_site(struct jvms *jvms, const struct process *process, uint64_t ip, uint32_t *place);
bool jvms_find_frame(struct jvms *jvms, const struct process *process, struct unwinder *unwinder,
                     struct java_frame *out);
