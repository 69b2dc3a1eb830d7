/* The few events that fill a profile: page faults, and KVM's hypercalls, entries and guest faults. */
#include "recordings/formats/format.h"

#define X86_PRESENT 0x1
#define X86_WRITE 0x2
#define X86_FETCH 0x10
#define X86_KNOWN_BITS 0x8000807fU

#define ESR_CLASS(esr) ((esr) >> 26 & 0x3e) /* without the bit that tells the exception level */
#define ESR_INSTRUCTION_ABORT 0x20
#define ESR_DATA_ABORT 0x24
#define ESR_LONG_INSTRUCTION (1U << 25)
#define ESR_CACHE_MAINTENANCE (1U << 8)
#define ESR_WRITE (1U << 6)
#define ESR_IS_PERMISSION_FAULT(esr) (((esr)&0x3c) == 0x0c)

enum known_event known_event_of(struct slice name)
{
    if (slice_is(name, "page_fault_user") || slice_is(name, "x86_exceptions_page_fault_user"))
        return EVENT_USER_FAULT;
    if (slice_is(name, "page_fault_kernel") || slice_is(name, "x86_exceptions_page_fault_kernel"))
        return EVENT_KERNEL_FAULT;
    if (slice_is(name, "kvm_hypercall") || slice_is(name, "kvm_x86_hypercall"))
        return EVENT_HYPERCALL;
    if (slice_is(name, "kvm_page_fault"))
        return EVENT_GUEST_FAULT;
    if (slice_is(name, "kvm_hv_hypercall"))
        return EVENT_HYPERV_HYPERCALL;
    if (slice_is(name, "kvm_xen_hypercall"))
        return EVENT_XEN_HYPERCALL;
    return slice_is(name, "kvm_entry") || slice_is(name, "kvm_x86_entry") ? EVENT_VCPU_ENTRY : EVENT_OTHER;
}

uint8_t fault_kind_of(uint64_t code, bool may_be_x86)
{
    if (ESR_CLASS(code) == ESR_INSTRUCTION_ABORT && (code & ESR_LONG_INSTRUCTION))
        return KIND_EXEC;
    if (ESR_CLASS(code) == ESR_DATA_ABORT) {
        if (!(code & ESR_WRITE) || (code & ESR_CACHE_MAINTENANCE))
            return KIND_READ;
        return ESR_IS_PERMISSION_FAULT(code) ? KIND_WRPROTECT : KIND_WRITE;
    }
    if (!may_be_x86 || (code & ~(uint64_t)X86_KNOWN_BITS))
        return 0;
    if (code & X86_FETCH)
        return KIND_EXEC;
    if (!(code & X86_WRITE))
        return KIND_READ;
    return code & X86_PRESENT ? KIND_WRPROTECT : KIND_WRITE;
}

struct fault fault_of_event(const struct event *event, enum known_event type)
{
    return (struct fault){
        .time_ns = event->time_ns,
        .task = event->task,
        .site.flags = type == EVENT_KERNEL_FAULT ? SITE_KERNEL : 0,
        .mode = type == EVENT_KERNEL_FAULT ? MODE_KERNEL : MODE_USER,
        .weight = 1,
    };
}

static inline bool scan_whole_number(const char **at, uint64_t *out)
{
    const char *end = *at;
    uint64_t value = 0;

    if (!scan_number(&end, &value) || (*end && !is_blank(*end)))
        return false;
    *at = end;
    *out = value;
    return true;
}

/* A symbol stands for a kernel address. Some tools also print one, wrongly, for a user address. */
static void name_site(struct tally *tally, const char *name, struct fault *fault)
{
    if (fault->mode == MODE_KERNEL)
        fault->site.symbol = tally_symbol(tally, (struct slice){name, strcspn(name, "+ \t")}, 0);
    else
        profile_add_note(tally_profile(tally),
                         "Some user addresses were printed as kernel symbols and are not "
                         "known; the trace.dat itself has them.");
}

bool fault_from_payload(struct tally *tally, const char *payload, struct fault *fault)
{
    bool has_ip = false, has_code = false;
    uint64_t code = 0;

    for (const char *at = payload; *at; at = skip_blanks(skip_word(at))) {
        if (scan_text(&at, "address=")) {
            fault->has_address = scan_whole_number(&at, &fault->address);
        } else if (scan_text(&at, "ip=")) {
            has_ip = scan_whole_number(&at, &fault->site.address);
            if (!has_ip && is_name_char(*at) && !is_digit(*at)) {
                name_site(tally, at, fault);
                has_ip = true;
            }
        } else if (scan_text(&at, "error_code=")) {
            has_code = scan_whole_number(&at, &code);
        }
    }
    fault->kind = fault_kind_of(code, true);
    return has_ip && has_code;
}

/* "KEY VALUE" as the kernel prints it, or "KEY=VALUE" among raw fields. */
static bool scan_field(const char **at, const char *key, uint64_t *out)
{
    const char *value = strstr(*at, key);

    if (!value)
        return false;
    value += strlen(key);
    if (!scan_char(&value, ' ') && !scan_char(&value, '='))
        return false;
    *at = value;
    return scan_number(at, out);
}

static bool take_hypercall(struct tally *tally, const struct event *event, enum known_event type)
{
    static const char *const plain_keys[] = {"nr", " a0", " a1", " a2", " a3"};
    static const char *const hyperv_keys[] = {"code", " in", " out", " rep_cnt", NULL};
    bool is_hyperv = type == EVENT_HYPERV_HYPERCALL;
    enum hypercall_abi abi =
        is_hyperv ? HYPERCALL_HYPERV : (type == EVENT_HYPERCALL ? HYPERCALL_KVM : HYPERCALL_XEN);
    const char *const *keys = is_hyperv ? hyperv_keys : plain_keys;
    uint64_t values[ARRAY_SIZE(plain_keys)];

    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        const char *at = event->payload;

        if (!keys[i])
            values[i] = strstr(at, " fast") != NULL;
        else if (!scan_field(&at, keys[i], &values[i]))
            return false;
    }
    tally_hypercall(tally, event->time_ns, &event->task, abi, values[0], values + 1);
    return true;
}

/* Old kernels print the address in hex without saying so. */
static bool take_guest_fault(struct tally *tally, const struct event *event)
{
    const char *at = strstr(event->payload, "address ");
    uint64_t address = 0;

    if (!at || !scan_text(&at, "address ") || !scan_hex(&at, &address))
        return false;
    tally_guest_fault(tally, event->time_ns, &event->task, address);
    return true;
}

static int tally_text_event(struct reading *reading, const struct event *event)
{
    enum known_event type = known_event_of(event->name);
    const char *at = event->payload;
    uint64_t vcpu = 0;

    if (type == EVENT_USER_FAULT || type == EVENT_KERNEL_FAULT) {
        struct fault fault = fault_of_event(event, type);

        if (!fault_from_payload(reading->tally, event->payload, &fault))
            return lines_reject(&reading->lines, "the fault lacks a readable ip or error_code");
        tally_fault(reading->tally, &fault);
        return 0;
    }
    if (type == EVENT_HYPERCALL || type == EVENT_HYPERV_HYPERCALL || type == EVENT_XEN_HYPERCALL)
        return take_hypercall(reading->tally, event, type)
                   ? 0
                   : lines_reject(&reading->lines, "the hypercall lacks its number or an argument");
    if (type == EVENT_GUEST_FAULT && !take_guest_fault(reading->tally, event))
        return lines_reject(&reading->lines, "the guest fault lacks its address");
    if ((type == EVENT_VCPU_ENTRY || type == EVENT_GUEST_FAULT) &&
        (scan_field(&at, "vcpu", &vcpu) || scan_field(&at, "vcpu_id", &vcpu)))
        tally_set_vcpu(reading->tally, &event->task, (uint32_t)vcpu);
    tally_event(reading->tally, event->time_ns, &event->task);
    return 0;
}

int reading_take_text_event(struct reading *reading, struct event *event)
{
    if (reading->tally)
        return tally_text_event(reading, event);
    if (event_is_marker(event->name))
        event_open_marker(event);
    return reading->sink->event(reading->sink, event);
}
