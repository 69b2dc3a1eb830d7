#include "../../../lib/history/columns.h"
#include "model/random_profile.h"
#include "unit.h"

#include <errno.h>

TEST(every_column_survives_a_round_trip)
{
    static const uint32_t sizes[] = {0, 1, 40, 1500};

    for (unsigned i = 0; i < ARRAY_SIZE(sizes); i++) {
        AUTO(profile_free) struct profile *written = random_profile(i, sizes[i]), *read = empty_profile();
        AUTO_BUFFER struct buffer bytes = {0};

        ck_assert_ok(columns_encode(written, &bytes));
        ck_assert_ok(columns_decode(bytes.data, bytes.size, read));
        assert_same_profile(written, read);
    }
}

TEST(cut_or_changed_bytes_are_never_read_beyond_their_end)
{
    AUTO(profile_free) struct profile *written = random_profile(1, 10);
    AUTO_BUFFER struct buffer bytes = {0};
    unsigned seed = 1;

    ck_assert_ok(columns_encode(written, &bytes));
    for (int round = 0; round < 600; round++) {
        AUTO(profile_free) struct profile *read = empty_profile();
        size_t size = round % 2 ? bytes.size : 1 + rand_r(&seed) % (bytes.size - 1);
        AUTO_FREE char *damaged = memcpy(malloc(size), bytes.data, size);

        if (size == bytes.size)
            damaged[1 + rand_r(&seed) % (size - 1)] = (char)rand_r(&seed);
        int r = columns_decode(damaged, size, read);
        ck_assert(r == -EBADMSG || (r == 0 && size == bytes.size));
    }
}
