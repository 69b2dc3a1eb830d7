/*
 * What the main process asks a symbol worker. It answers each request, in order. A packet holds one or more
 * requests, or replies, since waking a process costs more than most answers.
 */
#pragma once

#include "symbols/code_name.h"
#include "symbols/unwind_rule.h"

#define PIN_VDSO UINT32_MAX
#define WORKER_REPLY_SIZE (48 << 10)      /* of a packet */
#define WORKER_ATTACHMENT_SIZE (96 << 10) /* of what follows a request */
#define WORKER_REQUEST_SIZE (sizeof(struct worker_request) + WORKER_ATTACHMENT_SIZE) /* of a packet */

enum worker_operation {
    WORKER_HELLO,    /* number: the worker's PID */
    WORKER_IDENTIFY, /* texts: the identity, then "OFFSET SIZE NAME" for each section */
    WORKER_NAME, /* number: the ELF address. texts: the instruction, then each level's function and source */
    WORKER_RULE,
    WORKER_JIT_NAME,      /* texts: the name */
    WORKER_JIT_LATE_NAME, /* the same, for code that had none when it ran */
    WORKER_JIT_COUNT,     /* number: how many entries the perf map has */
    WORKER_RUNTIME,       /* in place of texts: a struct runtime_build, if the file holds a runtime */
    WORKER_RUNTIME_NAME,  /* of the attached code, innermost level first. It is answered as WORKER_NAME is */
    WORKER_CLOSE,
};

struct worker_request {
    uint64_t offset;
    int64_t since;    /* a JIT name: from this Unix time */
    int64_t asked_ns; /* CLOCK_MONOTONIC; for the asker */
    uint64_t file;    /* for the asker */
    uint32_t pin;
    uint32_t attached_size;
    uint16_t operation; /* enum worker_operation */
    uint8_t is_return;
    uint8_t runtime;  /* enum object_kind */
    uint8_t can_wait; /* for the asker: until another request, worker_hurry() or worker_watch() */
};

/* The code's bytes follow. */
struct attached_code {
    uint32_t size;
    uint32_t offset;
};

/* Texts follow, each with its NUL; an empty one is not known. */
struct worker_reply {
    uint64_t number;
    int32_t error; /* the file could not be had */
    uint32_t texts_size;
    struct unwind_rule rule;
};
