/*
 * Storing a row costs far more than counting a fault. So under a budget each program has a share of rows for
 * its short runs, which refills with time. When programs together take more than the host's share, a row
 * costs each of them more, so those that run most often reach their limit first.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROW_SHARE_BITS 10

/* Zeroed, it has no limit. Each mark is the time by which what was taken will have been refilled. */
struct row_shares {
    int64_t ns_a_row;
    int64_t host_mark_ns;
    int64_t program_marks_ns[1 << ROW_SHARE_BITS]; /* by a hash of the program */
};

/* 0 means no limit. */
void row_shares_set_budget(struct row_shares *shares, double percent);
/* `program` is any number that stands for it. */
bool row_shares_have_room(const struct row_shares *shares, uint64_t program, int64_t now_ns);
/* Charges the program for `rows`, and returns true, if it has any room left. */
bool row_shares_take(struct row_shares *shares, uint64_t program, size_t rows, int64_t now_ns);
