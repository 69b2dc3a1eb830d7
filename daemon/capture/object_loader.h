/*
 * Loads the profiler's BPF object. libbpf alone would give the verifier one program after another, and that
 * is most of the time that faultd takes to start. Here several CPUs verify at once.
 */
#pragma once

#include "capture/kernel.h"

struct bpf_object;
struct bpf_object_skeleton;
struct object_loader;

/* libbpf's handlers are global, so no other object may be opened until the loader is freed. */
int object_loader_new(const struct kernel *kernel, struct object_loader **out);

/* Afterwards its programs must be attached by their type, since libbpf no longer knows their sections. */
void object_loader_free(struct object_loader *loader);
DEFINE_AUTO(struct object_loader *, object_loader_free)

int object_loader_open(struct object_loader *loader, struct bpf_object_skeleton *skeleton);

/* Makes the maps, and starts to load the programs. After a failure, refusal_explain() knows the cause. */
int object_loader_begin(struct object_loader *loader, struct bpf_object_skeleton *skeleton);

/* Waits for the programs. After a failure, refusal_explain() knows the cause. */
int object_loader_finish(struct object_loader *loader);
