/* The privileged helper's whole job: what the main process and the workers may ask of it. */
#pragma once

#include "records.h"

#include <stdint.h>

#define WORKER_ARGUMENT "--symbol-worker"
#define WORKER_REQUEST_FD 3
#define WORKER_HELPER_FD 4
#define WORKER_COUNT 2

enum helper_operation {
    /* From the main process, which never waits for an answer. */
    HELPER_PIN_FILE,    /* find this mapped file and hold on to it; a sealed copy may come along */
    HELPER_PIN_JIT_MAP, /* hold on to this process's root, in which `path` may appear */
    HELPER_UNPIN,
    HELPER_START_WORKER, /* `id` is the worker's number; its request socket comes along */
    HELPER_RUN_CHORE,    /* now, and not only at its next regular time */
    /* From a worker. */
    HELPER_OPEN,
    HELPER_OPEN_DEBUG_FILE,
};

struct helper_request {
    uint32_t operation; /* enum helper_operation */
    uint32_t id;        /* the pin */
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t root_size;
    uint32_t uid;              /* the process's real user */
    uint32_t is_shared;        /* the file's names will serve every user, and not only that one */
    uint64_t start, end;       /* where the process maps the file */
    struct file_identity file; /* for a JIT map, modified_ns is the earliest time that it can have */
    char path[RECORD_PATH_SIZE];
};

/* The descriptor comes along. */
struct helper_reply {
    int32_t error;
    char path[RECORD_PATH_SIZE]; /* within the process's root */
};
