#include "top/source.h"

#include "base/clock.h"
#include "input/load.h"
#include "query/filter.h"
#include "query/report.h"
#include "snapshot/snapshot.h"

#include <errno.h>

/* Export does not say what it cost. As measured, the daemon takes up to this many times our time to read it.
 */
#define EXPORT_COST_FACTOR 6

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
    answer_free(TAKE(question->answer));
}

static int connect_to(struct source *source, struct connection **out)
{
    int r = call_connect(source->call, out);

    if (r >= 0)
        connection_set_waiter(*out, source->waiter);
    return r;
}

static int ask_daemon(struct source *source, struct question *questions, size_t count)
{
    struct connection *connections[REPORTS_MAX] = {0};
    struct report_batch batches[REPORTS_MAX] = {0};
    struct question *asked[REPORTS_MAX];
    size_t asked_count = 0, next = 0;
    int64_t cpu_ns = 0;
    int r = 0;

    ASSERT(count <= REPORTS_MAX);
    for (size_t i = 0; i < count; i++) {
        if (!questions[i].query)
            continue;

        struct report_batch *batch = &batches[source->is_urgent ? asked_count : 0];
        batch->queries[batch->count++] = questions[i].query;
        asked[asked_count++] = &questions[i];
    }
    for (size_t i = 0; r >= 0 && i < REPORTS_MAX && batches[i].count; i++)
        r = connect_to(source, &connections[i])
                ?: connection_send_batch(connections[i], &batches[i], &source->call->error);
    for (size_t i = 0; i < REPORTS_MAX && batches[i].count; i++) {
        r = r ?: connection_receive_batch(connections[i], &batches[i], &source->call->error);
        for (size_t j = 0; j < batches[i].count && next < asked_count; j++)
            asked[next++]->answer = batches[i].answers[j];
        cpu_ns = MAX(cpu_ns, batches[i].cpu_ns);
        connection_free(connections[i]);
    }
    /* Separate forks repeat much of each other's work, so the dearest stands for what one for all would cost.
     */
    source->daemon_cpu_ns += cpu_ns;
    return r;
}

int source_ask(struct source *source, struct question *questions, size_t count)
{
    int r = source->profile ? 0 : ask_daemon(source, questions, count);

    for (size_t i = 0; source->profile && r >= 0 && i < count; i++)
        if (questions[i].query)
            r = report_answer(source->profile, questions[i].query, &questions[i].answer);
    return r;
}

int source_status(struct source *source, struct daemon_status *out)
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

    int64_t began_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    int r = connect_to(source, &connection) ?: profile_new(out) ?: connection_export(connection, query, *out, &source->call->error);
    source->daemon_cpu_ns += EXPORT_COST_FACTOR * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns);
    return r;
}

int source_view(struct source *source, const struct query *query, view_function *view, struct answer **out)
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
