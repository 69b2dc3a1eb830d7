/* Loads a hypercall log and the guest's symbols, pairs the calls and writes them. */
#include "hypercalls/calls_answer.h"

#include "hypercalls/timeline.h"
#include "input/load.h"
#include "model/words.h"
#include "output/render.h"
#include "recordings/symbol_file.h"

#include <errno.h>

static int read_symbols(struct call *call, const char *option, struct symbol_list **out)
{
    const char *path = call_option(call, option);
    int r = path ? symbol_file_read(path, call_has(call, "strict"), out, &call->error) : 0;

    /* The names are the guest's, not the recording's, and a pipe can be read only once. */
    call_forget(call, option);
    return r;
}

static int read_options(struct call *call, struct pairing_options *options)
{
    const char *word = call_option(call, "protocol"), *within = call_option(call, "within");
    int protocol = word ? word_value(guest_protocol_word, word) : PROTOCOL_DETECT;

    if (protocol < 0)
        return call_misuse(call, "there is no protocol '%s'; use classic or hypergraph", word);
    if (within && !starts_with(within, "0x") && !call_has(call, "kernel-symbols") &&
        !call_has(call, "program-symbols"))
        return call_misuse(
            call, "--within %s needs the guest's names: add --program-symbols or --kernel-symbols", within);
    *options = (struct pairing_options){
        .protocol = protocol,
        .function = call_values(call, "function"),
        .under = call_values(call, "under"),
        .within = call_values(call, "within"),
        .mode = call_values(call, "mode"),
    };
    return 0;
}

/* A guest task moves between vCPUs, so pairing needs the records of those that the filters leave out too. */
static int load_whole_vms(struct call *call, struct profile **out)
{
    static const enum query_option applied_later[] = {QUERY_TID,      QUERY_COMM,  QUERY_CGROUP, QUERY_UNIT,
                                                      QUERY_FUNCTION, QUERY_UNDER, QUERY_MODE};
    AUTO(query_free) struct query *wider = NULL;
    struct query *asked = call->query;
    int r = query_copy(asked, &wider);

    if (r < 0)
        return r;
    for (size_t i = 0; i < ARRAY_SIZE(applied_later); i++)
        query_unset(wider, applied_later[i]);
    call->query = wider;
    r = load_profile(call, LOAD_HYPERCALL_LOG, out);
    call->query = asked;
    return r;
}

static int write_functions(struct call *call, const struct guest_calls *calls)
{
    AUTO(answer_free) struct answer *answer = NULL;
    int r = guest_functions_answer(calls, &answer);

    return r < 0 ? r : render_answer(call, answer);
}

static int write_calls(struct call *call, const struct profile *profile, const struct guest_calls *calls,
                       size_t count)
{
    AUTO(answer_free) struct answer *head = NULL;
    AUTO(renderer_free) struct renderer *renderer = NULL;
    int r = guest_calls_head(calls, &head) ?: renderer_open(call, head, &renderer);

    for (size_t i = 0; r >= 0 && i < count; i++) {
        struct guest_call guest_call = guest_calls_at(calls, i);

        r = renderer_add_row(renderer, guest_call_row(profile, &guest_call));
    }
    return r < 0 ? r : renderer_finish(renderer);
}

int answer_with_calls(struct call *call)
{
    AUTO(symbol_list_free) struct symbol_list *kernel = NULL;
    AUTO(symbol_list_free) struct symbol_list *program = NULL;
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(guest_calls_free) struct guest_calls *calls = NULL;
    struct pairing_options options = {0};
    int r = read_options(call, &options);

    if (r >= 0)
        r = read_symbols(call, "kernel-symbols", &kernel);
    if (r >= 0)
        r = read_symbols(call, "program-symbols", &program);
    options.kernel_symbols = kernel;
    options.program_symbols = program;
    if (r >= 0)
        r = load_whole_vms(call, &profile);
    if (r >= 0)
        r = guest_calls_pair(profile, call->query, &options, &calls);
    if (r < 0)
        return r;

    size_t count = MIN(guest_calls_count(calls), query_limit(call->query) ?: SIZE_MAX);
    if (call->format == &format_chrome)
        return timeline_write(call, profile, calls, count);
    if (call->format == &format_table || call_has(call, "per-function"))
        return write_functions(call, calls);
    return write_calls(call, profile, calls, count);
}
