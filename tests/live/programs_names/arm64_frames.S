/* arm64 frames of every shape. It is never run: tests read the unwind rules at its labels. */
#define FUNCTION(name) .globl name; .protected name; .type name, %function; name:

    .text
FUNCTION(ordinary)
    .cfi_startproc
    strb w1, [x0]
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, -48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
at_signed:
    mov x29, sp
    .cfi_def_cfa_register x29
at_framed:
    bl madvise
at_return:
    bl munmap
    .cfi_def_cfa x12, 65536
at_probing:
    nop
    .cfi_def_cfa x28, 0
at_unsent_register:
    ret
    .cfi_endproc
    .size ordinary, . - ordinary

FUNCTION(other_column)
    .cfi_startproc
    .cfi_return_column x15
    ret x15
    .cfi_endproc

FUNCTION(thread_start)
    .cfi_startproc
    .cfi_undefined x30
    blr x1
    .cfi_endproc

/* As older kernels describe their trampoline. */
    .cfi_startproc
    .cfi_signal_frame
    .cfi_def_cfa x29, 0
    .cfi_offset x29, 0
    .cfi_offset x30, 8
    nop
FUNCTION(sigreturn)
    mov x8, 139
    svc 0
    .cfi_endproc
    .size sigreturn, . - sigreturn

FUNCTION(bare)
    stp x29, x30, [sp, -32]!
    sub sp, sp, 1, lsl 12
at_bare_body:
    cbz x0, 1f
    bl ordinary
at_bare_return:
    add sp, sp, 1, lsl 12
    ldp x29, x30, [sp], 32
    ret
1:  brk 0

FUNCTION(bare_variable)
    stp x29, x30, [sp, -16]!
    mov x29, sp
    sub sp, sp, x0
at_bare_variable:
    mov sp, x29
    ldp x29, x30, [sp], 16
    ret

FUNCTION(bare_system_call)
    svc 0
at_bare_system_call:
    b munmap

FUNCTION(bare_fatal)
    stp x29, x30, [sp, -16]!
    bl ordinary
at_bare_fatal:
    stp x29, x30, [sp, -32]!
    ldp x29, x30, [sp], 32
    ret
