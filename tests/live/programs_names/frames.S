/* Code with known unwind rules and symbol bounds. It is never run. Tests look at the labels at_*. */
    .intel_syntax noprefix
    .text

#define BEGIN(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

BEGIN(_start)
    mov rdi, rsp
    call ordinary
at_entry_return:
    hlt
END(_start)

BEGIN(ordinary)
    .cfi_startproc
    push rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
at_pushed:
    mov rbp, rsp
    .cfi_def_cfa_register rbp
at_framed:
    call never_returns
    .cfi_endproc
END(ordinary)

BEGIN(never_returns)
    .cfi_startproc
    .cfi_undefined rip
    hlt
    .cfi_endproc
END(never_returns)

BEGIN(realigned)
    .cfi_startproc
    lea r10, [rsp + 8]
    .cfi_def_cfa r10, 0
at_realigning:
    and rsp, -64
    .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06 /* CFA = *(rbp - 8) */
    .cfi_escape 0x10, 6, 2, 0x76, 0       /* rbp is saved at rbp */
at_realigned:
    nop
    .cfi_escape 0x0f, 5, 0x77, 0x28, 0x06, 0x23, 8 /* CFA = *(rsp + 40) + 8 */
at_saved_sp:
    nop
    .cfi_def_cfa r13, 8
at_other_register:
    nop
    .cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8 /* CFA = *(rsp + 8 + r9 * 8) + 8 */
at_indexed:
    nop
    .cfi_def_cfa 17, 8 /* xmm0 */
at_unsent_register:
    nop
    .cfi_def_cfa rsp, 0
    .cfi_register rip, rdi
at_popped_return:
    jmp rdi
    .cfi_endproc
END(realigned)

BEGIN(bare)
    push rbx
    sub rsp, 32
at_bare_body:
    mov rbx, rdi
    test rdi, rdi
    jnz 1f
    jmp rax
1:  call ordinary
at_bare_return:
    add rsp, 32
    pop rbx
    ret
END(bare)

BEGIN(bare_framed)
    push rbp
    mov rbp, rsp
at_bare_framed:
    leave
    ret
END(bare_framed)

BEGIN(bare_fatal)
    push rax
at_bare_fatal:
    call never_returns
END(bare_fatal)

BEGIN(bare_leaf)
    ret
END(bare_leaf)

BEGIN(bare_sigreturn)
    mov rax, 15
    syscall
END(bare_sigreturn)

    .weak public_name
    .type public_name, @function
BEGIN(__internal_name)
public_name:
    ret
END(__internal_name)
END(public_name)
    int3

BEGIN(unsized)
    nop
    ret
    .cfi_startproc
    ret /* a function whose symbol was stripped */
    .cfi_endproc

BEGIN(split.part.0.cold)
    mov byte ptr [rdi], 1
    .byte 0x62, 0xf3, 0x75, 0x20, 0x1f, 0x4c, 0x97, 0xff, 0x04 /* vpcmpneqd k1, ymm17, [rdi + rdx*4 - 32] */
END(split.part.0.cold)

    .section .note.GNU-stack, "", @progbits
