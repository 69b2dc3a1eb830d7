/*
 * An address space is one process's mappings, from a copy of /proc/PID/maps, from a recording or from its
 * executable. Add regions, then seal it, which sorts them, then search it. Functions return a negative errno
 * on failure.
 */
#pragma once

#include "model/profile.h"
#include "recordings/input/lines.h"
#include "recordings/input/scan.h"

struct region {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t elf_address; /* of its start, where `offset` is only a guess; else 0 */
    uint64_t origin;      /* the address of the code that mapped it, or 0 */
    text_id name;
    uint32_t perms; /* enum mapping_perms */
    bool is_file;
};

struct address_space {
    struct region *regions; /* by address, once sealed */
    size_t count;
    size_t capacity;
    int32_t pid; /* 0 if not known */
    text_id program;
    bool complete; /* lists anonymous memory too */
};

#define ADDRESS_SPACE_MAX_REGIONS (1u << 22)

int address_space_add(struct address_space *space, const struct region *region);
void address_space_seal(struct address_space *space);
void address_space_release(struct address_space *space);
/* The first region that ends after `address`, or the end of the array. */
size_t address_space_search(const struct address_space *space, uint64_t address);
const struct region *address_space_find(const struct address_space *space, uint64_t address);

/* Parses a line of /proc/PID/maps. An anonymous mapping has an empty name. */
bool maps_parse_line(const char *line, struct region *region, struct slice *name);
int maps_read_line(struct address_space *space, struct profile *profile, struct lines *lines);

/* What strace_read_line() remembers: the calls that threads have begun and not finished. */
#define STRACE_MAX_UNFINISHED 256
struct strace_reader {
    struct address_space *space;
    uint64_t calls;
    struct unfinished_call {
        int32_t tid;
        uint64_t size;
    } unfinished[STRACE_MAX_UNFINISHED];
    unsigned next_unfinished;
};

/* Sets the origin of the regions that this line of an `strace -i` log mapped. */
int strace_read_line(struct strace_reader *reader, struct lines *lines);

/* Adds the segments of a program that is not position-independent. Returns 0 for one that is, else 1. */
int address_space_add_program(struct address_space *space, struct profile *profile, const char *path,
                              struct error *error);
/* Works out the file offsets that a recording left out, from the files where `binary` or `sysroot` has them.
 */
void address_space_derive_offsets(struct address_space *space, const struct profile *profile,
                                  const char *binary, const char *sysroot);
