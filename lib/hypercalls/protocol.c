/* Decodes the classic and hypergraph numberings, and tells them apart. */
#include "protocol.h"

#include <endian.h>

enum {
    CLASSIC_KERNEL = 1000,
    CLASSIC_SWITCH = 1001,
    CLASSIC_USER = 2000,
    HYPERGRAPH_ENTRY = 100,
    HYPERGRAPH_EXIT = 101,
    HYPERGRAPH_SWITCH = 1000,
};

/* Linux has no PID this high, and no kernel function this low. */
#define PID_LIMIT (UINT64_C(1) << 22)

const char *guest_protocol_word(unsigned protocol)
{
    static const char *const words[] = {[PROTOCOL_CLASSIC] = "classic", [PROTOCOL_HYPERGRAPH] = "hypergraph"};

    return protocol < ARRAY_SIZE(words) ? words[protocol] : NULL;
}

enum guest_protocol protocol_suggested_by(const struct hypercall_log_row *record)
{
    switch (record->abi == HYPERCALL_KVM ? record->nr : 0) {
    case CLASSIC_SWITCH:
    case CLASSIC_USER:
        return PROTOCOL_CLASSIC;
    case HYPERGRAPH_ENTRY:
    case HYPERGRAPH_EXIT:
        return PROTOCOL_HYPERGRAPH;
    case CLASSIC_KERNEL:
        if (record->arguments[0] >= PID_LIMIT)
            return PROTOCOL_CLASSIC;
        return record->arguments[1] > 1 ? PROTOCOL_HYPERGRAPH : PROTOCOL_DETECT;
    default:
        return PROTOCOL_DETECT;
    }
}

static struct step function_step(enum step_kind kind, uint64_t address, uint64_t depth, uint64_t guest_ns)
{
    return (struct step){.kind = kind, .address = address, .depth = (uint32_t)depth, .guest_ns = guest_ns};
}

static struct step decode_classic(uint64_t nr, const uint64_t *a)
{
    if (nr == CLASSIC_SWITCH)
        return (struct step){.kind = STEP_SWITCH,
                             .previous = {(uint32_t)a[0], (uint32_t)a[1]},
                             .next = {(uint32_t)a[2], (uint32_t)a[3]}};
    if (nr != CLASSIC_KERNEL && nr != CLASSIC_USER)
        return (struct step){.kind = STEP_ORDINARY};
    if (a[1] > 1)
        return (struct step){.kind = STEP_MALFORMED};

    struct step step = function_step(a[1] ? STEP_EXIT : STEP_ENTRY, a[0], a[3], a[1] ? a[2] : 0);
    step.space = nr == CLASSIC_USER ? MODE_USER : MODE_KERNEL;
    step.depth_is_optional = nr == CLASSIC_USER;
    return step;
}

static struct step decode_hypergraph(uint64_t nr, const uint64_t *a)
{
    if (nr == HYPERGRAPH_ENTRY)
        return function_step(STEP_ENTRY, a[0], a[1], 0);
    if (nr == HYPERGRAPH_EXIT)
        return function_step(STEP_EXIT, a[0], a[2], a[1]);
    if (nr != HYPERGRAPH_SWITCH)
        return (struct step){.kind = STEP_ORDINARY};

    const uint64_t comm[] = {htole64(a[3]), htole64(a[2])};
    struct step step = {
        .kind = STEP_SWITCH, .previous = {(uint32_t)a[0], UNKNOWN_ID}, .next = {(uint32_t)a[1], UNKNOWN_ID}};
    memcpy(step.next_comm, comm, sizeof(comm));
    return step;
}

struct step protocol_decode(enum guest_protocol protocol, const struct hypercall_log_row *record)
{
    if (record->abi != HYPERCALL_KVM)
        return (struct step){.kind = STEP_ORDINARY};
    return (protocol == PROTOCOL_HYPERGRAPH ? decode_hypergraph : decode_classic)(record->nr,
                                                                                  record->arguments);
}
