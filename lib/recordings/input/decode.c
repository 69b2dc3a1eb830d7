/* The layers of a stream that undo compression and UTF-16. */
#include "recordings/input/stream.h"

#include <archive.h>
#include <errno.h>
#include <iconv.h>
#include <zlib.h>

#define MAX_LAYERS 8
#define MAGIC_SIZE 4

struct decoder {
    struct stream stream;
    struct archive *archive;
    int read_error; /* of the layer below, which libarchive cannot pass on */
    z_stream gzip;
    bool inside_member; /* gzip may not end here */
    iconv_t utf16;
    char *next; /* the part of `input` that is not decoded yet */
    size_t left;
    char input[STREAM_CHUNK];
};

/* Returns the number of new bytes. */
static ssize_t refill(struct decoder *decoder)
{
    decoder->next = memmove(decoder->input, decoder->next, decoder->left);
    ssize_t size = stream_read(decoder->stream.below, decoder->input + decoder->left,
                               sizeof(decoder->input) - decoder->left);

    decoder->left += (size_t)MAX(size, 0);
    return size;
}

static la_ssize_t feed_archive(UNUSED struct archive *archive, void *context, const void **out)
{
    struct decoder *decoder = context;
    ssize_t size = stream_read(decoder->stream.below, decoder->input, sizeof(decoder->input));

    *out = decoder->input;
    decoder->read_error = (int)MIN(size, 0);
    return size < 0 ? ARCHIVE_FATAL : size;
}

static ssize_t produce_from_archive(struct stream *stream, char *into, size_t most)
{
    struct decoder *decoder = (struct decoder *)stream;
    la_ssize_t size = archive_read_data(decoder->archive, into, most);

    return size >= 0 ? size : decoder->read_error ?: -EBADMSG;
}

static int start_archive(struct decoder *decoder)
{
    struct archive *archive = decoder->archive = archive_read_new();
    struct archive_entry *entry;

    if (!archive)
        return -ENOMEM;
    decoder->stream.produce = produce_from_archive;
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open(archive, decoder, NULL, feed_archive, NULL) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) != ARCHIVE_OK || archive_filter_count(archive) < 2)
        return decoder->read_error ?: -EBADMSG;
    return 0;
}

/*
 * gzip goes to zlib itself, because libarchive does not check its CRC: of 300 copies of a trace with one bit
 * flipped, libarchive 3.6 gave wrong text and no error for 264.
 */
static ssize_t produce_from_gzip(struct stream *stream, char *into, size_t most)
{
    struct decoder *decoder = (struct decoder *)stream;
    z_stream *gzip = &decoder->gzip;

    gzip->next_out = (Bytef *)into;
    gzip->avail_out = (uInt)most;
    for (;;) {
        /* Tapes and block devices pad the last member with zeros. */
        for (; !decoder->inside_member && decoder->left && !*decoder->next; decoder->left--)
            decoder->next++;
        gzip->next_in = (Bytef *)decoder->next;
        gzip->avail_in = (uInt)decoder->left;
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return -EBADMSG;
        if (status == Z_STREAM_END)
            inflateReset(gzip);
        decoder->inside_member = gzip->total_in > 0;
        decoder->next = (char *)gzip->next_in;
        decoder->left = gzip->avail_in;
        if (gzip->avail_out < most)
            return (ssize_t)(most - gzip->avail_out);
        ssize_t size = decoder->left ? 1 : refill(decoder);
        if (size <= 0)
            return size == 0 && decoder->inside_member ? -EBADMSG : size;
    }
}

static int start_gzip(struct decoder *decoder)
{
    decoder->stream.produce = produce_from_gzip;
    return inflateInit2(&decoder->gzip, MAX_WBITS + 16) == Z_OK ? 0 : -ENOMEM;
}

static ssize_t produce_from_utf16(struct stream *stream, char *into, size_t most)
{
    struct decoder *decoder = (struct decoder *)stream;
    size_t room = most;

    for (;;) {
        size_t result = iconv(decoder->utf16, &decoder->next, &decoder->left, &into, &room);

        if (room < most)
            return (ssize_t)(most - room);
        if (result == (size_t)-1 && errno != EINVAL) /* EINVAL: the input ends inside a character */
            return -EILSEQ;
        ssize_t size = refill(decoder);
        if (size <= 0)
            return size;
    }
}

static int start_utf16(struct decoder *decoder, const char *encoding)
{
    iconv_t utf16 = iconv_open("UTF-8", encoding);

    if ((intptr_t)utf16 == -1)
        return -errno;
    decoder->utf16 = utf16;
    decoder->stream.produce = produce_from_utf16;
    return 0;
}

static void release_decoder(struct stream *stream)
{
    struct decoder *decoder = (struct decoder *)stream;

    archive_read_free(decoder->archive);
    inflateEnd(&decoder->gzip);
    if (decoder->utf16)
        iconv_close(decoder->utf16);
}

/* xz, zstd, and the skippable frame that parallel zstd writes first. */
static bool is_for_archive(const char *head)
{
    return starts_with(head, "\3757zX") || starts_with(head, "\x28\xb5\x2f\xfd") ||
           starts_with(head + 1, "\x2a\x4d\x18");
}

/* NULL for other text. Without a byte-order mark, UTF-16 shows by its zero bytes. */
static const char *utf16_encoding(const char *head)
{
    if (starts_with(head, "\xff\xfe") || (head[0] && !head[1] && head[2] && !head[3]))
        return "UTF-16LE";
    return starts_with(head, "\xfe\xff") || (!head[0] && head[1] && !head[2] && head[3]) ? "UTF-16BE" : NULL;
}

int stream_decode(struct stream **stream)
{
    for (unsigned layers = 0; layers <= MAX_LAYERS; layers++) {
        int r = stream_peek(*stream, MAGIC_SIZE);

        if (r <= 0)
            return r;
        const char *head = (*stream)->ahead.data, *encoding = utf16_encoding(head);
        bool is_gzip = starts_with(head, "\x1f\x8b");
        if (!encoding && !is_gzip && !is_for_archive(head))
            return 0;
        struct decoder *decoder = calloc(1, sizeof(*decoder));
        if (!decoder)
            return -ENOMEM;
        decoder->stream = (struct stream){.release = release_decoder, .below = *stream};
        decoder->next = decoder->input;
        *stream = &decoder->stream;
        if (encoding)
            return start_utf16(decoder, encoding);
        r = is_gzip ? start_gzip(decoder) : start_archive(decoder);
        if (r < 0)
            return r;
    }
    return -ELOOP;
}
