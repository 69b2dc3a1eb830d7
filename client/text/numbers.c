/* Writes times of day briefly. */
#include "text/words.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

/* No machine has been up for the 31 years that its own clock would need to get here. */
#define EARLIEST_UNIX_TIME 1e9
#define LATEST_UNIX_TIME 1e11

struct word human_time(double seconds, int decimals)
{
    struct word word;
    struct tm then, today;

    if (!(seconds >= EARLIEST_UNIX_TIME && seconds < LATEST_UNIX_TIME)) {
        snprintf(word.text, sizeof(word.text), "%.6f", seconds);
        return word;
    }
    localtime_r(&(time_t){(time_t)seconds}, &then);
    localtime_r(&(time_t){time(NULL)}, &today);

    bool is_today = then.tm_year == today.tm_year && then.tm_yday == today.tm_yday;
    size_t used = strftime(word.text, sizeof(word.text), is_today ? "%T" : "%F %T", &then);
    if (decimals)
        snprintf(word.text + used, sizeof(word.text) - used, ".%0*d", decimals,
                 (int)(fmod(seconds + 5e-7, 1) * pow(10, decimals)));
    return word;
}
