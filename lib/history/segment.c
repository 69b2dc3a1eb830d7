#include "segment.h"

#include "columns.h"
#include "history/shrink.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1
#define MAX_UNPACKED_BYTES ((size_t)512 << 20)
#define MAX_PACKING_ROUNDS 8

DEFINE_AUTO(ZSTD_CCtx *, ZSTD_freeCCtx)

static int pack_as_it_is(const struct profile *profile, struct buffer *packed)
{
    AUTO(ZSTD_freeCCtx) ZSTD_CCtx *context = ZSTD_createCCtx();
    AUTO_BUFFER struct buffer image = {0};
    int r = context ? columns_encode(profile, &image) : -ENOMEM;

    buffer_clear(packed);
    r = r ?: buffer_reserve(packed, ZSTD_compressBound(image.size));
    if (r < 0)
        return r;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(context, packed->data, ZSTD_compressBound(image.size), image.data, image.size);
    if (ZSTD_isError(size))
        return -ENOMEM;
    packed->size = size;
    return 0;
}

int segment_pack(struct profile **profile, size_t most, int64_t bucket_ns, struct buffer *packed)
{
    int r = pack_as_it_is(*profile, packed);

    for (int round = 0; r == 0 && packed->size > most && round < MAX_PACKING_ROUNDS; round++) {
        double share = 0.9 * (double)most / (double)packed->size;

        r = history_shrink(profile, (size_t)((double)profile_bytes(*profile) * share), bucket_ns)
                ?: pack_as_it_is(*profile, packed);
    }
    return r;
}

static int decompress(const struct buffer *packed, struct buffer *image)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->size);

    if (size > MAX_UNPACKED_BYTES) /* So are the codes for an error and for no size. */
        return -EBADMSG;
    int r = buffer_reserve(image, size);
    if (r < 0)
        return r;
    if (ZSTD_decompress(image->data, size, packed->data, packed->size) != size)
        return -EBADMSG;
    image->size = size;
    return 0;
}

int segment_unpack(const struct buffer *packed, struct profile *profile)
{
    AUTO_BUFFER struct buffer image = {0};
    int r = decompress(packed, &image);

    if (r < 0)
        return r;
    if (!snapshot_sniff(image.data, image.size))
        return columns_decode(image.data, image.size, profile);
    r = snapshot_read_memory(image.data, image.size, "a segment", profile, NULL);
    return r == -EMEDIUMTYPE ? -EBADMSG : r;
}

int segment_verify(const struct buffer *packed)
{
    AUTO_BUFFER struct buffer image = {0};

    return decompress(packed, &image);
}

struct span segment_events(const struct profile *profile, struct span cover)
{
    PROFILE_FOREACH (profile, TABLE_FAULTS, id)
        cover = span_union(cover, profile_fault(profile, id)->span);
    PROFILE_FOREACH (profile, TABLE_HYPERCALLS, id)
        cover = span_union(cover, profile_hypercall(profile, id)->span);
    PROFILE_FOREACH (profile, TABLE_GUEST_FAULTS, id)
        cover = span_union(cover, profile_guest_fault(profile, id)->span);
    PROFILE_FOREACH (profile, TABLE_FILE_READS, id)
        cover = span_union(cover, profile_file_read(profile, id)->span);
    PROFILE_FOREACH (profile, TABLE_CENSUSES, id) {
        int64_t time_ns = profile_census(profile, id)->time_ns;

        cover = span_union(cover, (struct span){time_ns, time_ns});
    }
    PROFILE_FOREACH (profile, TABLE_LOSSES, id)
        if (profile_loss(profile, id)->kind <= LOSS_GUEST_FAULTS)
            cover = span_union(cover, profile_loss(profile, id)->span);
    cover.first_ns = MAX(cover.first_ns, 0);
    return cover;
}
