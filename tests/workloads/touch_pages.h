/* The fault site that several workloads share. */
#pragma once

#include "workload.h"

/* It uses no stack, so it takes one fault for each fresh page and no other. */
SITE __attribute__((unused)) static void touch_pages(volatile char *pages, size_t count, size_t page)
{
    for (size_t i = 0; i < count; i++)
        pages[i * page] = 1;
}
