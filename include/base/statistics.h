/* Sums up repeated measurements, and tells a real difference from noise. */
#pragma once

#include "base/macros.h"

#define MOST_MEASUREMENTS 1000

struct spread {
    double least, median, most;
};

/* `count` is from 1 to MOST_MEASUREMENTS, here and below. */
struct spread spread_of(const double *values, size_t count);

/*
 * Whether `after` is clearly less than `before` (-1), clearly more (1), or neither (0). Values at one index
 * were measured at about the same time. Noise alone gives a clear result about once in a hundred times.
 */
int clear_change(const double *before, const double *after, size_t count);
