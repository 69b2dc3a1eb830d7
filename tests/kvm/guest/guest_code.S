/* All that the guest runs: the actions at %r15, laid out as struct action, until one says to halt. */
#include "machine.h"

    .section .rodata
    .globl guest_code, guest_code_end
guest_code:
    mov 0(%r15), %r14
    mov 8(%r15), %rax
    mov 16(%r15), %rbx
    mov 24(%r15), %rcx
    mov 32(%r15), %rdx
    mov 40(%r15), %rsi
    mov 48(%r15), %rdi
    mov 56(%r15), %r8
    mov 64(%r15), %r10
    add $72, %r15
    cmp $ACTION_TOUCH, %r14
    je touch
    cmp $ACTION_HYPERCALL, %r14
    jne halt
    vmmcall /* On Intel, KVM rewrites it. */
    jmp guest_code
touch:
    movb $1, (%rax)
    add $4096, %rax
    dec %rbx
    jnz touch
    jmp guest_code
halt:
    hlt
    mov %r13, %r15
    jmp guest_code
guest_code_end:

    .section .note.GNU-stack, "", @progbits
