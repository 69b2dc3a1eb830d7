#include "capture/rings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define WRITER_SPINS 2000
#define LARGEST_RECORD 8192
#define RELEASE_STEP 16384 /* bytes between updates of the position that producers read */

/* A BPF ring buffer, or a fault ring. */
struct ring {
    uint64_t order; /* of `next`: its time, and at the same time a ring buffer's before a fault ring's */
    const struct record *next;
    uint32_t next_size;
    uint32_t cpu;
    uint64_t position;
    uint64_t released; /* the position that producers know of */
    uint64_t end;
    const char *data; /* a ring buffer's start is mapped again after its end, so that no record wraps */
    uint64_t *consumer;
    const uint64_t *producer;
    int fd; /* -1 for a fault ring */
};

struct rings {
    int epoll_fd;
    uint32_t count;
    size_t size;
    size_t page_size;
    struct ring *rings; /* each CPU's fault ring, then its ring buffer */
    struct ring **heap; /* those with a next record, earliest first */
    uint32_t heap_count;
    bool blocked;
};

static void *map_ring_part(int fd, size_t size, int protection, off_t offset)
{
    void *address = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

    if (address == MAP_FAILED)
        return NULL;
    madvise(address, size, MADV_DONTFORK);
    return address;
}

static size_t mapped_size(const struct rings *rings)
{
    return rings->page_size + rings->size + MIN(rings->size, roundup(LARGEST_RECORD, rings->page_size));
}

static int open_ring(struct rings *rings, int outer_fd, uint32_t cpu)
{
    struct ring *ring = &rings->rings[rings->count++];

    ring->cpu = cpu;
    ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "faultd_ring", 0, 0, rings->size, NULL);
    if (ring->fd < 0)
        return ring->fd;
    ring->consumer = map_ring_part(ring->fd, rings->page_size, PROT_READ | PROT_WRITE, 0);
    ring->producer = map_ring_part(ring->fd, mapped_size(rings), PROT_READ, rings->page_size);
    /* Edge-triggered: a ring that holds any record is readable, and we want to hear only of wakeups. */
    if (!ring->consumer || !ring->producer ||
        epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, ring->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
        return -errno;
    ring->data = (const char *)ring->producer + rings->page_size;
    return bpf_map_update_elem(outer_fd, &cpu, &ring->fd, BPF_ANY);
}

static void open_fault_ring(struct rings *rings, const struct fault_rings *faults, uint32_t cpu)
{
    rings->rings[rings->count++] = (struct ring){
        .cpu = cpu,
        .data = faults->blocks + cpu * rings->size,
        .consumer = (uint64_t *)&faults->cpus[cpu].tail,
        .producer = (const uint64_t *)&faults->cpus[cpu].head,
        .fd = -1,
    };
}

int rings_new(int outer_fd, const struct fault_rings *faults, uint32_t cpu_count, size_t size,
              struct rings **out)
{
    AUTO(rings_free) struct rings *rings = malloc(sizeof(*rings));

    if (!rings)
        return -ENOMEM;
    *rings = (struct rings){
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .size = size,
        .page_size = getpagesize(),
        .rings = calloc(cpu_count, 2 * sizeof(struct ring)),
        .heap = calloc(cpu_count, 2 * sizeof(struct ring *)),
    };
    if (rings->epoll_fd < 0 || !rings->rings || !rings->heap)
        return -errno;
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        open_fault_ring(rings, faults, cpu);
        int r = open_ring(rings, outer_fd, cpu);
        if (r < 0)
            return r;
    }
    *out = TAKE(rings);
    return 0;
}

void rings_free(struct rings *rings)
{
    if (!rings)
        return;
    for (struct ring *ring = rings->rings; ring && ring < rings->rings + rings->count; ring++) {
        if (ring->fd < 0)
            continue;
        if (ring->consumer)
            munmap(ring->consumer, rings->page_size);
        if (ring->producer)
            munmap((void *)ring->producer, mapped_size(rings));
        close_at_exit(&ring->fd);
    }
    close_at_exit(&rings->epoll_fd);
    free(rings->rings);
    free(rings->heap);
    free(rings);
}

int rings_fd(const struct rings *rings)
{
    return rings->epoll_fd;
}

static void release(struct ring *ring)
{
    ring->released = ring->position;
    __atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

static void skip_record(struct ring *ring)
{
    ring->position += ring->fd < 0 ? ring->next_size : roundup(ring->next_size + BPF_RINGBUF_HDR_SZ, 8);
    if (ring->position - ring->released >= RELEASE_STEP)
        release(ring);
}

static uint32_t fault_record_size(enum record_type type)
{
    if (type == RECORD_RUN)
        return sizeof(struct run_record);
    return type == RECORD_FAULT_WITH_STACK ? sizeof(struct stack_fault_record) : sizeof(struct fault_record);
}

static bool peek_fault_ring(const struct rings *rings, struct ring *ring)
{
    for (; ring->position < ring->end; ring->position = roundup(ring->position + 1, FAULT_BLOCK_SIZE)) {
        ring->next = (const struct record *)(ring->data + (ring->position & (rings->size - 1)));
        ring->next_size = fault_record_size(ring->next->type);
        if (ring->next->type != RECORD_PADDING)
            return true;
    }
    return false;
}

static bool peek_ring_buffer(struct rings *rings, struct ring *ring)
{
    for (int spins = 0; ring->position < ring->end;) {
        const char *header = ring->data + (ring->position & (rings->size - 1));
        uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

        if (length & BPF_RINGBUF_BUSY_BIT) {
            if (++spins < WRITER_SPINS)
                continue;
            rings->blocked = true;
            return false;
        }
        ring->next = (const struct record *)(header + BPF_RINGBUF_HDR_SZ);
        ring->next_size = length & ~BPF_RINGBUF_DISCARD_BIT;
        if (!(length & BPF_RINGBUF_DISCARD_BIT))
            return true;
        skip_record(ring);
    }
    return false;
}

/* True if the ring has a next record up to the watermark. */
static inline bool peek(struct rings *rings, struct ring *ring, uint64_t watermark)
{
    if (!(ring->fd < 0 ? peek_fault_ring(rings, ring) : peek_ring_buffer(rings, ring)))
        return false;
    ring->order = 2 * ring->next->time + (ring->fd < 0);
    return ring->next->time <= watermark;
}

static inline void sift_down(struct rings *rings, uint32_t parent)
{
    struct ring **heap = rings->heap;

    for (uint32_t child; (child = 2 * parent + 1) < rings->heap_count; parent = child) {
        if (child + 1 < rings->heap_count && heap[child + 1]->order < heap[child]->order)
            child++;
        if (heap[parent]->order <= heap[child]->order)
            break;
        struct ring *moved = heap[parent];
        heap[parent] = heap[child];
        heap[child] = moved;
    }
}

/* A fault ring's end is read before its ring buffer's, which then holds all that the faults rely on. */
static void start_batch(struct rings *rings, uint64_t watermark)
{
    struct epoll_event wakeups[64];

    while (epoll_wait(rings->epoll_fd, wakeups, ARRAY_SIZE(wakeups), 0) == ARRAY_SIZE(wakeups))
        continue;
    rings->blocked = false;
    rings->heap_count = 0;
    for (struct ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
        ring->end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
        if (peek(rings, ring, watermark))
            rings->heap[rings->heap_count++] = ring;
    }
    for (uint32_t i = rings->heap_count / 2; i > 0; i--)
        sift_down(rings, i - 1);
}

/* The kernel side may still be adding to a run. Once it is closed, it starts another. */
static const struct record *close_run(const struct record *record, struct run_record *copy)
{
    struct run_record *run = (struct run_record *)record;
    uint64_t tally = __atomic_exchange_n(&run->tally, RUN_CLOSED, __ATOMIC_ACQ_REL);

    *copy = *run;
    copy->tally = tally;
    return &copy->first.head;
}

bool rings_drain(struct rings *rings, uint64_t watermark, record_handler *handle, void *context)
{
    struct run_record run;

    start_batch(rings, watermark);
    while (rings->heap_count && !rings->blocked) {
        struct ring *ring = rings->heap[0];

        __builtin_prefetch((const char *)ring->next + 512);
        bool is_open = ring->fd < 0 && ring->next->type == RECORD_RUN;
        handle(context, is_open ? close_run(ring->next, &run) : ring->next, ring->next_size, ring->cpu);
        skip_record(ring);
        if (!peek(rings, ring, watermark))
            rings->heap[0] = rings->heap[--rings->heap_count];
        sift_down(rings, 0);
    }
    for (struct ring *ring = rings->rings; ring < rings->rings + rings->count; ring++)
        if (ring->released != ring->position)
            release(ring);
    return !rings->blocked;
}
