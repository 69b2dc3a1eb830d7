/* Instructions of each class, in sections named for what they do to memory. It is never run. */
    .arch armv9-a+mops+memtag+sme+ls64+rcpc
    .section reads, "ax"
    ldrb w0, [x1]; ldrsb x0, [x1, 1]!; ldrsh w0, [x1], 2; ldrsw x0, [x1, x2]; ldr x0, [sp, 4096]; ldur x0, [x1, -1]
    ldtr x0, [x1]; ldr q0, [x1]; ldr b0, [x1, x2]; ldr x0, .; ldr q0, .; ldp x0, x1, [sp], 16; ldpsw x0, x1, [x2]
    ldnp q0, q1, [x1]; ld1 {v0.16b}, [x1]; ld4r {v0.4s-v3.4s}, [x1], 16; ldxr x0, [x1]; ldaxp x0, x1, [x2]
    ldar w0, [x1]; ldapr x0, [x1]; ldapursw x0, [x1, 4]; ldraa x0, [x1, 8]!; ldg x0, [x1]
    ld1b {z0.b}, p0/z, [x1]; ld1d {z0.d}, p0/z, [x1, z1.d]; ldr z0, [x1]; ldr za[w12, 0], [x1]
    dc cvau, x0; dc civac, x0; ic ivau, x0
    .section writes, "ax"
    strb w0, [x1]; strh w0, [x1, 2]!; str x0, [x1], 8; str x0, [x1, x2, lsl 3]; stur x0, [x1, -1]; sttr x0, [x1]
    str q0, [x1]; stur q0, [x1, -16]; str d0, [x1, x2]; stp x29, x30, [sp, -16]!; stnp q0, q1, [x1]
    st1 {v0.16b}, [x1]; st2 {v0.b, v1.b}[1], [x1], 2; stxr w2, x0, [x1]; stlxp w3, x0, x1, [x2]; stlr w0, [x1]
    stlur x0, [x1, 8]; stg x0, [x1]; stzg x0, [x1, 16]; stgp x0, x1, [x2]; setp [x0]!, x1!, x2
    st1b {z0.b}, p0, [x1]; str z0, [x1]; str za[w12, 0], [x1]; dc zva, x0; dc gzva, x0
    .section updates, "ax"
    ldadd x0, x1, [x2]; stset w0, [x1]; ldclralb w0, w1, [x2]; swpal x0, x1, [x2]; cas x0, x1, [x2]
    casalb w0, w1, [x2]; casp x0, x1, x2, x3, [x4]
    .section others, "ax"
    add x0, x1, x2; b .; ret; nop; svc 0; fmul d0, d1, d2; add z0.b, z1.b, z2.b; udf 0; cpyp [x0]!, [x1]!, x2!
    st64b x0, [x1]
