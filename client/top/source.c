#include "top/source.h"

#include "input/load.h"
#include "query/filter.h"
#include "query/report.h"
#include "snapshot/snapshot.h"

#include <errno.h>

static int connect_once(struct source *source)
{
    return source->connection ? 0 : call_connect(source->call, &source->connection);
}

static int settle(struct source *source, int r)
{
    if (r < 0)
        connection_free(TAKE(source->connection));
    return r;
}

int source_open(struct source *source, struct call *call)
{
    *source = (struct source){.call = call};
    return call->operand_count ? load_profile(call, LOAD_TIMELINE, &source->profile) : connect_once(source);
}

void source_release(struct source *source)
{
    profile_free(TAKE(source->profile));
    connection_free(TAKE(source->connection));
}

int source_status(struct source *source, json_t **out)
{
    if (source->profile)
        return 0;
    /* The daemon may have hung up on a connection that lay idle. */
    if (source->connection && settle(source, connection_status(source->connection, out, NULL)) >= 0)
        return 0;
    return connect_once(source)
               ?: settle(source, connection_status(source->connection, out, &source->call->error));
}

int source_report(struct source *source, const struct query *query, json_t **out)
{
    if (source->profile)
        return report_to_json(source->profile, query, out);
    return connect_once(source)
               ?: settle(source, connection_report(source->connection, query, out, &source->call->error));
}

static int select_profile(struct source *source, const struct query *query, struct profile **out)
{
    if (source->profile)
        return profile_select(source->profile, query, out);
    return connect_once(source) ?: profile_new(out)
                                ?: settle(source, connection_export(source->connection, query, *out, &source->call->error));
}

int source_view(struct source *source, const struct query *query,
                int (*view)(struct profile *, const struct query *, json_t **), json_t **out)
{
    AUTO(profile_free) struct profile *exported = NULL;
    int r = source->profile ? 0 : select_profile(source, query, &exported);

    return r < 0 ? r : view(source->profile ?: exported, query, out);
}

int source_save(struct source *source, const struct query *query, const char *path)
{
    AUTO(profile_free) struct profile *selected = NULL;

    return select_profile(source, query, &selected) ?: snapshot_write(path, selected, &source->call->error);
}
