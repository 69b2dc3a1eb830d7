/* Hypercalls, as followers get them. */
#include "serve/server.h"

#include "hypercalls/names.h"
#include "wire/json.h"

static json_t *hypercall_fields(const struct hypercall_log_row *call)
{
    return json_pack("{sI so so so so}", "nr", (json_int_t)call->nr, "a0", json_hex(call->arguments[0]), "a1",
                     json_hex(call->arguments[1]), "a2", json_hex(call->arguments[2]), "a3",
                     json_hex(call->arguments[3]));
}

void server_push_hypercall(struct server *server, const struct hypercall_log_row *call, uint32_t cpu)
{
    if (server_has_followers(server))
        server_push_event(server, hypercall_event_name(call->abi), call->thread, call->time_ns, cpu,
                          hypercall_fields(call));
}
