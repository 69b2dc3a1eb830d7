#include "try/meter.h"

#include "base/clock.h"
#include "base/human.h"
#include "base/text.h"

#define LOG_INTERVAL_NS (2 * SECOND)
#define BAR "####################"

struct meter meter_start(const struct call *call)
{
    /* Standard error is the report's. Where a program will read that, it must hold nothing else. */
    FILE *stream = call->format == &format_table || call->output || isatty(STDERR_FILENO) ? stderr : stdout;
    bool is_terminal = isatty(fileno(stream)) && !streq(getenv("TERM") ?: "dumb", "dumb");

    return (struct meter){.stream = stream, .redraws = is_terminal && !call_has(call, "show-output")};
}

void meter_clear(struct meter *meter)
{
    if (meter->redraws)
        fputs("\r\033[K", meter->stream);
    fflush(meter->stream);
}

void meter_say(struct meter *meter, const char *format, ...)
{
    AUTO_BUFFER struct buffer printable = {0};
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_append_printable(&printable, line);
    meter_clear(meter);
    fprintf(meter->stream, "%s\n", printable.data ?: "");
    fflush(meter->stream);
}

void meter_show(struct meter *meter, size_t done, size_t total, double spent_ns)
{
    struct word left = human_duration(spent_ns / (double)done * (double)(total - done));
    int width = (int)strlen(BAR);
    bool is_due =
        10 * done / total > meter->tenths_logged && spent_ns - meter->logged_at_ns >= LOG_INTERVAL_NS;

    if (meter->redraws) {
        fprintf(meter->stream, "\r[%-*.*s] %zu of %zu runs, about %s left\033[K", width,
                (int)(width * done / total), BAR, done, total, left.text);
        fflush(meter->stream);
    } else if (done < total && (done == 1 || is_due)) {
        meter->logged_at_ns = spent_ns;
        meter->tenths_logged = 10 * done / total;
        meter_say(meter, "  %zu of %zu runs, about %s left", done, total, left.text);
    }
}
