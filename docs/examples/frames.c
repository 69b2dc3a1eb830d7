/* The program of the walkthrough: it decodes and blurs video frames, with fresh buffers for each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 1920,
    HEIGHT = 1080,
    FRAME_BYTES = WIDTH * HEIGHT * 3,
    FRAMES = 100
};

static unsigned char *new_frame(void)
{
    unsigned char *frame = malloc(FRAME_BYTES);

    if (!frame)
        abort();
    return frame;
}

static unsigned char *decode(int number)
{
    return memset(new_frame(), number, FRAME_BYTES);
}

static unsigned char *blur(const unsigned char *frame)
{
    unsigned char *restrict blurred = new_frame();

    for (size_t i = 0; i < FRAME_BYTES - 64; i++)
        blurred[i] = (frame[i] + frame[i + 3] + 1) / 2;
    return blurred;
}

int main(void)
{
    unsigned long sum = 0;

    for (int number = 0; number < FRAMES; number++) {
        unsigned char *frame = decode(number), *blurred = blur(frame);

        sum += blurred[number * WIDTH];
        free(blurred);
        free(frame);
    }
    printf("checksum %lu\n", sum);
    return 0;
}
