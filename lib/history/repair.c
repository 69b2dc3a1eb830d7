/* Finds damage, and saves what it can from a damaged store. */
#include "segment.h"
#include "tables.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define FILES_KEPT_ASIDE 3

static int fetch_sound(struct store *store, const struct segment *segment, struct buffer *packed)
{
    buffer_clear(packed);
    return store_fetch(store, segment, packed) ?: segment_verify(packed);
}

/* The segments come first: they bring the file into the cache, so the check of its pages holds the lock
 * briefly. */
int store_verify(struct store *store)
{
    AUTO_BUFFER struct buffer list = {0};
    AUTO_BUFFER struct buffer packed = {0};
    int r = store_list(store, &list);

    SEGMENTS_FOREACH (&list, segment) {
        r = r ?: fetch_sound(store, segment, &packed);
        r = r == -ESTALE ? 0 : r;
    }
    return r ?: store_check_pages(store);
}

/* The first name that is free, or else the one that has been in use longest. */
static int choose_name(const char *path, struct buffer *name)
{
    time_t oldest = 0;
    int chosen = 1;

    for (int number = 1; number <= FILES_KEPT_ASIDE; number++) {
        AUTO_BUFFER struct buffer candidate = {0};
        struct stat file;

        if (buffer_printf(&candidate, "%s.damaged-%d", path, number) < 0 ||
            lstat(candidate.data, &file) < 0) {
            chosen = number;
            break;
        }
        if (number == 1 || file.st_ctime < oldest) {
            oldest = file.st_ctime;
            chosen = number;
        }
    }
    return buffer_printf(name, "%s.damaged-%d", path, chosen);
}

static void salvage(const char *from, const char *to)
{
    AUTO(store_close) struct store *damaged = NULL;
    AUTO(store_close) struct store *fresh = NULL;
    AUTO_BUFFER struct buffer list = {0};
    AUTO_BUFFER struct buffer packed = {0};
    struct save_mark mark = {0};

    if (store_open(from, STORE_READ, &damaged) < 0 || store_open(to, STORE_WRITE, &fresh) < 0 ||
        store_begin(fresh, STORE_WRITE) < 0)
        return;
    store_list(damaged, &list); /* What it lists before the damage is still good. */
    SEGMENTS_FOREACH (&list, segment) {
        AUTO(profile_free) struct profile *profile = NULL;
        int r = fetch_sound(damaged, segment, &packed) ?: profile_new(&profile) ?: segment_unpack(&packed, profile);

        if (r == 0 && store_insert(fresh, segment, &packed) == -ENOSPC)
            return;
    }
    if (store_get_mark(damaged, &mark) == 0)
        store_set_mark(fresh, mark);
    store_commit(fresh);
}

int store_set_aside(const char *path, struct buffer *aside)
{
    static const char *const companions[] = {"-journal", "-wal", "-shm"};
    int r = choose_name(path, aside);

    /* SQLite would apply them to the new store. */
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(companions); i++) {
        AUTO_BUFFER struct buffer name = {0};

        r = buffer_printf(&name, "%s%s", path, companions[i]);
        if (r == 0 && unlink(name.data) < 0 && errno != ENOENT)
            r = -errno;
    }
    if (r < 0 || rename(path, aside->data) < 0)
        return r ?: -errno;
    salvage(aside->data, path);
    return 0;
}
