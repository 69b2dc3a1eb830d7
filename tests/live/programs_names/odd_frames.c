/* Writes to 100 pages from each of three functions whose frames only an unusual register leads to. */
#include "../../workloads/workload.h"

void in_scratch_register(char *pages, size_t count);
void in_kept_register(char *pages, size_t count);
void at_index(char *pages, size_t count);

#define FILL "1: movb $1, (%rdi); add $4096, %rdi; dec %rsi; jnz 1b;"
#define FUNCTION(name, body) \
    ".type " name ", @function;" name ": .cfi_startproc;" body "ret; .cfi_endproc; .size " name \
    ", . - " name ";"

/* clang-format off */
__asm__(".text;"
    FUNCTION("in_scratch_register",
        "mov %rsp, %r8; .cfi_def_cfa_register %r8; and $-256, %rsp;" FILL "mov %r8, %rsp; .cfi_def_cfa_register %rsp;")
    FUNCTION("reuses_register",
        "push %r14; .cfi_def_cfa_offset 16; .cfi_offset %r14, -16; xor %r14, %r14;" FILL "pop %r14; .cfi_def_cfa_offset 8;")
    FUNCTION("in_kept_register",
        "push %r14; .cfi_def_cfa_offset 16; .cfi_offset %r14, -16; mov %rsp, %r14; .cfi_def_cfa_register %r14;"
        "and $-256, %rsp; call reuses_register; mov %r14, %rsp; pop %r14; .cfi_def_cfa %rsp, 8;")
    /* The CFA is *(rsp + 8 + rcx * 8) + 8. */
    FUNCTION("at_index",
        "mov %rsp, %rax; .cfi_def_cfa_register %rax; sub $64, %rsp; mov $3, %ecx; mov %rax, 8(%rsp, %rcx, 8);"
        ".cfi_escape 0x0f, 10, 0x77, 8, 0x72, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8;" FILL
        "add $64, %rsp; .cfi_def_cfa %rsp, 8;"));
/* clang-format on */

int main(void)
{
    in_scratch_register(fresh_pages(100), 100);
    in_kept_register(fresh_pages(100), 100);
    at_index(fresh_pages(100), 100);
    return 0;
}
