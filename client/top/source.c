#include "top/source.h"

#include "input/load.h"
#include "query/filter.h"
#include "query/report.h"
#include "snapshot/snapshot.h"

#include <errno.h>

int source_open(struct source *source, struct call *call)
{
    *source = (struct source){.call = call};
    return call->operand_count ? load_profile(call, LOAD_TIMELINE, &source->profile) : 0;
}

void source_release(struct source *source)
{
    profile_free(TAKE(source->profile));
}

void question_release(struct question *question)
{
    query_free(TAKE(question->query));
    connection_free(TAKE(question->connection));
}

static int connect_to(struct source *source, struct connection **out)
{
    int r = call_connect(source->call, out);

    if (r >= 0)
        connection_set_waiter(*out, source->waiter);
    return r;
}

int source_ask(struct source *source, struct question *question)
{
    if (source->profile)
        return 0;
    return connect_to(source, &question->connection)
               ?: connection_send(question->connection, "Report",
                                  json_pack("{so}", "query", query_to_json(question->query)), false,
                                  &source->call->error);
}

int source_answer(struct source *source, struct question *question, json_t **out)
{
    int r = -EINTR;

    if (source->profile)
        return report_to_json(source->profile, question->query, out);
    while (r == -EINTR)
        r = connection_receive(question->connection, out, &source->call->error);
    return r;
}

int source_report(struct source *source, const struct query *query, json_t **out)
{
    __attribute__((cleanup(question_release))) struct question question = {0};

    return query_copy(query, &question.query) ?: source_ask(source, &question) ?: source_answer(source, &question, out);
}

int source_status(struct source *source, json_t **out)
{
    AUTO(connection_free) struct connection *connection = NULL;

    if (source->profile)
        return 0;
    return connect_to(source, &connection) ?: connection_status(connection, out, &source->call->error);
}

static int select_profile(struct source *source, const struct query *query, struct profile **out)
{
    AUTO(connection_free) struct connection *connection = NULL;

    if (source->profile)
        return profile_select(source->profile, query, out);
    return connect_to(source, &connection) ?: profile_new(out)
           ?: connection_export(connection, query, *out, &source->call->error);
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
