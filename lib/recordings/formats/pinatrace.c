/* Pin's pinatrace.out: "0xIP: R|W 0xADDR", then perhaps a size and a value, or "; TID: n". */
#include "recordings/formats/format.h"

static bool parse_access(const char *line, struct fault *access)
{
    const char *at = skip_blanks(line);

    *access = (struct fault){
        .task = {UNKNOWN_ID, UNKNOWN_ID, {0}}, .has_address = true, .mode = MODE_USER, .weight = 1};
    if (!scan_hex(&at, &access->site.address) || !scan_char(&at, ':'))
        return false;
    at = skip_blanks(at);
    if (((*at | 0x20) != 'r' && (*at | 0x20) != 'w') || !is_blank(at[1]))
        return false;
    access->kind = (*at | 0x20) == 'r' ? KIND_READ : KIND_WRITE;
    at = skip_blanks(at + 1);
    /* printf's %p writes a null pointer as "(nil)". */
    if (!scan_hex(&at, &access->address) && !scan_text(&at, "(nil)"))
        return false;
    if (*at && *at != ';' && !is_blank(*at))
        return false;
    const char *tid = *at ? strcasestr(at, "TID:") : NULL;
    if (!tid)
        return true;
    tid = skip_blanks(tid + strlen("TID:"));
    return scan_id(&tid, &access->task.tid);
}

static int read_pinatrace(struct reading *reading)
{
    struct lines *lines = &reading->lines;
    struct fault access;
    int r;

    profile_add_note(tally_profile(reading->tally),
                     "These are memory accesses traced by Pin, not page faults.");
    while ((r = lines_next(lines)) > 0) {
        const char *text = skip_blanks(lines->text);

        if (parse_access(text, &access))
            tally_fault(reading->tally, &access);
        else if (*text && *text != '#' && !starts_with(text, "RTN:") &&
                 (r = lines_reject(lines, "it is not of the form 0xIP: R|W 0xADDRESS")) < 0)
            break;
    }
    return r;
}

static bool claims_pinatrace(char *line)
{
    struct fault access;

    return streq(line, "#eof") || parse_access(line, &access);
}

const struct format_reader pinatrace_reader = {
    .traits = {.name = "pinatrace", .one_process = true, .accesses = true},
    .claims_line = claims_pinatrace,
    .read = read_pinatrace,
};
