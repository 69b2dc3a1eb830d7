/* Tells the user how far `try` has come: a line that is redrawn on a terminal, and a few lines in a log. */
#pragma once

#include "cli/call.h"

struct meter {
    FILE *stream;
    bool redraws;
    size_t tenths_logged;
    double logged_at_ns;
};

struct meter meter_start(const struct call *call);
/* One line, kept printable. */
void meter_say(struct meter *meter, const char *format, ...) PRINTF_LIKE(2);
/* `spent_ns` is what the `done` runs took together. */
void meter_show(struct meter *meter, size_t done, size_t total, double spent_ns);
/* Takes the redrawn line off the screen. */
void meter_clear(struct meter *meter);
