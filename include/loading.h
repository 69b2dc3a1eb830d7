/* What the profiler's BPF programs and their loader agree on. */
#pragma once

/* The kernel offers its tracing helpers only to programs that declare a GPL-compatible licence. */
#define PROGRAM_LICENCE "Dual BSD/GPL"

/* Where a program moves this number into a register, the loader puts the kernel's ID of that structure. */
#define WORDS_TYPE_PLACEHOLDER 0x7a3c91e5
#define WORDS_TYPE "pt_regs" /* see bpf/reads.h */
