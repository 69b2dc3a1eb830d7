/* What the profiler's BPF programs and their loader agree on. */
#pragma once

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
#define PROGRAM_LICENCE "Dual BSD/GPL"

/* The loader puts the kernel's IDs of bpf_rdonly_cast() and of that structure in place of these numbers. */
#define CAST_PLACEHOLDER 0x7a3c91e4
#define WORDS_TYPE_PLACEHOLDER 0x7a3c91e5
#define WORDS_TYPE "pt_regs" /* see bpf/reads.h */
