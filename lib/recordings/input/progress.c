#include "recordings/input/progress.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_DELAY (500 * MILLISECOND)
#define REDRAW_DELAY (100 * MILLISECOND)
#define BAR "##############################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define ERASE_LINE "\r\033[K"

struct progress progress_start(const char *name, uint64_t total, const char *unit)
{
    return (struct progress){
        .name = name,
        .unit = unit,
        .total = total,
        .next_ns = clock_ns(CLOCK_MONOTONIC) + FIRST_DELAY,
        .enabled = name && isatty(STDERR_FILENO),
    };
}

void progress_update(struct progress *progress, uint64_t done)
{
    AUTO_BUFFER struct buffer name = {0};

    if (!progress->enabled || clock_ns(CLOCK_MONOTONIC) < progress->next_ns)
        return;
    progress->next_ns = clock_ns(CLOCK_MONOTONIC) + REDRAW_DELAY;
    if (text_append_printable(&name, path_basename(progress->name)) < 0)
        return;
    const char *shown = name.data ? name.data : "";
    if (progress->total) {
        double part = MIN((double)done / (double)progress->total, 1.0);

        fprintf(stderr, ERASE_LINE "[%-*.*s] %3d%% %.40s", BAR_WIDTH, (int)(part * BAR_WIDTH), BAR,
                (int)(part * 100), shown);
    } else {
        fprintf(stderr, ERASE_LINE "%.40s: %" PRIu64 " %s read", shown, done, progress->unit);
    }
    progress->drawn = true;
}

void progress_finish(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
