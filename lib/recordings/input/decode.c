/* The layers that undo gzip, zstd and UTF-16. */
#include "recordings/input/stream.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#define MAX_LAYERS 8

struct decoder {
    struct stream stream;
    /* Moves bytes from `input` to `into`, returning how many it wrote. Both counts may be 0. */
    ssize_t (*step)(struct decoder *decoder, char *into, size_t most);
    bool inside_frame; /* the input may not end here */
    bool big_endian;
    z_stream gzip;
    ZSTD_DStream *zstd;
    size_t used;
    size_t size;
    unsigned char input[STREAM_CHUNK];
};

static ssize_t step_gzip(struct decoder *decoder, char *into, size_t most)
{
    z_stream *gzip = &decoder->gzip;

    /* Tapes and block devices pad the last member with zeros. */
    while (!decoder->inside_frame && decoder->used < decoder->size && !decoder->input[decoder->used])
        decoder->used++;
    if (!decoder->inside_frame && decoder->used == decoder->size)
        return 0;
    gzip->next_in = decoder->input + decoder->used;
    gzip->avail_in = (uInt)(decoder->size - decoder->used);
    gzip->next_out = (Bytef *)into;
    gzip->avail_out = (uInt)most;
    int status = inflate(gzip, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return -EBADMSG;
    decoder->used = decoder->size - gzip->avail_in;
    decoder->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    return (ssize_t)(most - gzip->avail_out);
}

static ssize_t step_zstd(struct decoder *decoder, char *into, size_t most)
{
    ZSTD_inBuffer in = {decoder->input, decoder->size, decoder->used};
    ZSTD_outBuffer out = {into, most, 0};

    if (!decoder->inside_frame && decoder->used == decoder->size)
        return 0;
    size_t status = ZSTD_decompressStream(decoder->zstd, &out, &in);
    if (ZSTD_isError(status))
        return -EBADMSG;
    decoder->used = in.pos;
    decoder->inside_frame = status != 0;
    return (ssize_t)out.pos;
}

static uint32_t utf16_unit(const struct decoder *decoder, size_t at)
{
    const unsigned char *bytes = decoder->input + at;

    return (uint32_t)bytes[!decoder->big_endian] << 8 | bytes[decoder->big_endian];
}

static size_t utf8_encode(uint32_t code, char *into)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        into[i] = (char)(0x80 | (code & 0x3f));
    into[0] = (char)(lead[size] | code);
    return size;
}

/* Unlike iconv, this goes on past a lone surrogate, which the text layer later shows as bytes. */
static ssize_t step_utf16(struct decoder *decoder, char *into, size_t most)
{
    size_t size = 0;

    while (decoder->used + 2 <= decoder->size && size + 4 <= most) {
        uint32_t code = utf16_unit(decoder, decoder->used);

        if ((code & 0xfc00) == 0xd800) {
            if (decoder->used + 4 > decoder->size)
                break;
            uint32_t low = utf16_unit(decoder, decoder->used + 2);
            if ((low & 0xfc00) == 0xdc00) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
                decoder->used += 2;
            }
        }
        decoder->used += 2;
        size += utf8_encode(code, into + size);
    }
    return (ssize_t)size;
}

static ssize_t refill(struct decoder *decoder)
{
    size_t left = decoder->size - decoder->used;

    memmove(decoder->input, decoder->input + decoder->used, left);
    ssize_t got =
        stream_read(decoder->stream.below, (char *)decoder->input + left, sizeof(decoder->input) - left);
    decoder->used = 0;
    decoder->size = left + (size_t)MAX(got, 0);
    return got;
}

static ssize_t produce_decoded(struct stream *stream, char *into, size_t most)
{
    struct decoder *decoder = (struct decoder *)stream;

    for (;;) {
        size_t used = decoder->used;
        ssize_t size = decoder->step(decoder, into, most);

        if (size != 0)
            return size;
        if (decoder->used > used)
            continue;
        size = refill(decoder);
        if (size <= 0)
            return size == 0 && decoder->inside_frame ? -EBADMSG : size;
    }
}

static void release_decoder(struct stream *stream)
{
    struct decoder *decoder = (struct decoder *)stream;

    inflateEnd(&decoder->gzip);
    ZSTD_freeDStream(decoder->zstd);
}

static struct decoder *push_decoder(struct stream **stream, ssize_t (*step)(struct decoder *, char *, size_t))
{
    struct decoder *decoder = calloc(1, sizeof(*decoder));

    if (!decoder)
        return NULL;
    decoder->stream =
        (struct stream){.produce = produce_decoded, .release = release_decoder, .below = *stream};
    decoder->step = step;
    *stream = &decoder->stream;
    return decoder;
}

static bool is_zstd(const unsigned char *head)
{
    bool skippable_frame = (head[0] & 0xf0) == 0x50 && memcmp(head + 1, "\x2a\x4d\x18", 3) == 0;

    return skippable_frame || memcmp(head, "\x28\xb5\x2f\xfd", 4) == 0;
}

/* Returns 1 if it added a layer. UTF-16 without a byte-order mark shows by its zero bytes. */
static int push_layer(struct stream **stream, bool *is_text)
{
    const unsigned char *head = (const unsigned char *)(*stream)->ahead.data;
    struct decoder *decoder;

    if (head[0] == 0x1f && head[1] == 0x8b) {
        decoder = push_decoder(stream, step_gzip);
        return decoder && inflateInit2(&decoder->gzip, MAX_WBITS + 16) == Z_OK ? 1 : -ENOMEM;
    }
    if (is_zstd(head)) {
        decoder = push_decoder(stream, step_zstd);
        if (decoder)
            decoder->zstd = ZSTD_createDStream();
        return decoder && decoder->zstd ? 1 : -ENOMEM;
    }
    bool little = (head[0] == 0xff && head[1] == 0xfe) || (head[0] && !head[1] && head[2] && !head[3]);
    bool big = (head[0] == 0xfe && head[1] == 0xff) || (!head[0] && head[1] && !head[2] && head[3]);
    if (!little && !big)
        return 0;
    decoder = push_decoder(stream, step_utf16);
    if (!decoder)
        return -ENOMEM;
    decoder->big_endian = big;
    *is_text = true;
    return 1;
}

int stream_decode(struct stream **stream)
{
    bool is_text = false;

    for (unsigned layers = 0; layers <= MAX_LAYERS; layers++) {
        int r = stream_peek(*stream, 4);

        if (r > 0)
            r = push_layer(stream, &is_text);
        if (r <= 0 || is_text)
            return MIN(r, 0);
    }
    return -ELOOP;
}
