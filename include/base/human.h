/* Numbers as people read them. */
#pragma once

#include <stdint.h>

/* Returned by value, so that several fit into one printf: human_bytes(size).text */
struct word {
    char text[40];
};

/* "1,234,567" */
struct word human_count(uint64_t count);
/* "850", "12.3k", "4.56M" */
struct word human_rate(double rate);
/* "850ns", "1.21ms", "3.40s" */
struct word human_duration(double ns);
/* "3.40s", "12 min", "5.5 h", "9 days" */
struct word human_period(double ns);
/* "512B", "1.64MiB" */
struct word human_bytes(double bytes);
