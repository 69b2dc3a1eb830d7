/*
 * The architecture's page size, registers and system calls. Each header in arch/ defines the same names, and
 * its ARCH_tables.h those for page tables.
 */
#pragma once

#include "kernel.h"
#include "records.h"

#ifdef __TARGET_ARCH_arm64
#include "arch/arm64.h"
#else
#include "arch/x86.h"
#endif

#define LARGEST_PAGE_SIZE 65536
#define PAGE_SIZE (1UL << PAGE_SHIFT)
#define PAGE_UP(address) (((address) + PAGE_SIZE - 1) & ~(PAGE_SIZE - 1))
#define LEVEL_BITS (PAGE_SHIFT - 3) /* a page table fills a page */
#define HUGE_PAGE_SHIFT (PAGE_SHIFT + LEVEL_BITS)
