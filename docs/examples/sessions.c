/* A server that never forgets a session, beside a much larger buffer that it does give back. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SESSION_BYTES (256 << 10)
#define IMAGE_BYTES (40 << 20)
#define SECONDS 5

static void *volatile latest;

__attribute__((noinline)) static void remember_session(void)
{
    latest = memset(malloc(SESSION_BYTES), 1, SESSION_BYTES);
}

__attribute__((noinline)) static void render_thumbnail(void)
{
    latest = memset(malloc(IMAGE_BYTES), 1, IMAGE_BYTES);
    free(latest);
}

int main(void)
{
    time_t end = time(NULL) + SECONDS;

    for (int request = 0; time(NULL) < end; request++) {
        if (request % 20 == 0)
            render_thumbnail();
        remember_session();
        usleep(20000);
    }
    return 0;
}
