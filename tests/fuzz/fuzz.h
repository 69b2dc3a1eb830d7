/* What every fuzz target defines, and what the targets for recordings share. */
#pragma once

#include "base/macros.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : __builtin_trap())

struct format_reader;

/* Reads the bytes into a profile, and again as events. With a NULL `format`, decodes and detects first. */
void fuzz_recording(const struct format_reader *format, const uint8_t *data, size_t size);
