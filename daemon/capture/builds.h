/*
 * The profiler's BPF object is built once for each way to read the kernel's memory, and with and without
 * sampling. The verifier spends time even on code that a setting turns off, and these two turn off the most.
 */
#pragma once

#include "records.h"

struct faults_bpf;

/* A skeleton that is yet to be opened, or NULL. Its programs and maps are the same in every build. */
struct faults_bpf *builds_choose(const struct capture_settings *settings);
