#include "segment.h"

#include "history/shrink.h"
#include "live/fold.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 3
#define MAX_UNPACKED_BYTES ((size_t)512 << 20)
#define MAX_PACKING_ROUNDS 8
#define BYTES_FOR_A_PAGE 256 /* of the target; its row takes about a quarter of that */
#define BYTES_FOR_A_SLOW_FAULT 4096
#define MAX_SLOW_FAULTS 1024

DEFINE_AUTO(ZSTD_CCtx *, ZSTD_freeCCtx)

static bool keep_all_but_log(UNUSED void *context, enum table_id table, UNUSED void *row)
{
    return table != TABLE_HYPERCALL_LOG;
}

static int drop_log(struct profile **profile)
{
    AUTO(profile_free) struct profile *rest = NULL;
    int r =
        profile_new(&rest) ?: profile_copy(rest, *profile, &(struct row_selector){keep_all_but_log, NULL});

    if (r < 0)
        return r;
    profile_free(*profile);
    *profile = TAKE(rest);
    return 0;
}

int history_shrink(struct profile **profile, size_t bytes, int64_t bucket_ns)
{
    struct fold fold = {
        .target_bytes = bytes,
        .target_pages = MIN(bytes / BYTES_FOR_A_PAGE, UINT32_MAX),
        .bucket_ns = bucket_ns,
        .target_slow = MIN(bytes / BYTES_FOR_A_SLOW_FAULT, MAX_SLOW_FAULTS),
    };
    /* A flood of single hypercalls must not cost the faults their stacks. */
    int r = profile_bytes(*profile) > bytes && profile_count(*profile, TABLE_HYPERCALL_LOG)
                ? drop_log(profile)
                : 0;

    return r ?: profile_fold(profile, &fold);
}

static int pack_as_it_is(const struct profile *profile, struct buffer *packed)
{
    AUTO(ZSTD_freeCCtx) ZSTD_CCtx *context = ZSTD_createCCtx();
    AUTO_BUFFER struct buffer image = {0};
    int r = context ? snapshot_write_memory(profile, &image) : -ENOMEM;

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
    int r = decompress(packed, &image)
                ?: snapshot_read_memory(image.data, image.size, "a segment", profile, NULL);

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
    PROFILE_FOREACH (profile, TABLE_LOSSES, id)
        if (profile_loss(profile, id)->kind <= LOSS_GUEST_FAULTS)
            cover = span_union(cover, profile_loss(profile, id)->span);
    cover.first_ns = MAX(cover.first_ns, 0);
    return cover;
}
