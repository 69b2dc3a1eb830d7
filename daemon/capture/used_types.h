/*
 * For each type that a BPF object names, libbpf's relocation walks all of the kernel's types, of which there
 * are over 100,000. So it gets a copy with only those that it can find.
 */
#pragma once

struct btf;

/* Writes raw BTF: the kernel's types that are named in `object`, and all that lies inside them. */
int used_types_write(const struct btf *kernel, const struct btf *object, int fd);
