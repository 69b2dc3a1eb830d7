/* Has the kernel name its own code. Reading all of /proc/kallsyms instead takes a tenth of a second. */
#pragma once

#include "kernel.h"

#define KERNEL_NAME_SIZE 512

/* "function", "function [module]", or a hexadecimal number. */
char kernel_code_name[KERNEL_NAME_SIZE];

/* It is never attached: the daemon runs it with an address. */
SEC("raw_tp")
int name_kernel_code(__u64 *arguments)
{
    static const char format[] = "%ps";
    __u64 address = arguments[0];

    return bpf_snprintf(kernel_code_name, sizeof(kernel_code_name), format, &address, sizeof(address)) <= 0;
}
