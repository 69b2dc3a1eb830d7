/* Limits each user's use of the daemon: who gets a connection, and whose answer is next. */
#include "serve/client.h"

#include "base/clock.h"

#define MEGABYTE ((off_t)1 << 20)
#define USER_TIME_SHARE 10 /* one part in so many */
#define POOL_TIME_SHARE 6
#define BURST_NS SECOND /* how far ahead of the clock busy_until_ns may be */

static const struct limits trusted_limits = {
    .account = {.clients = 512, .followers = 512, .children = 4, .unsent_bytes = 512 * MEGABYTE},
    .pool = {.clients = 512, .followers = 512, .children = 4, .unsent_bytes = 512 * MEGABYTE},
    .request_size = 256 << 10,
    .answer = {.bytes = 1024 * MEGABYTE},
};

static const struct limits restricted_limits = {
    .account = {.clients = 128, .followers = 8, .children = 2, .unsent_bytes = 16 * MEGABYTE},
    .pool = {.clients = 384, .followers = 32, .children = 3, .unsent_bytes = 192 * MEGABYTE},
    .request_size = 32 << 10,
    .answer = {.bytes = 64 * MEGABYTE, .cpu_seconds = 30},
};

void accounts_init(struct server *server)
{
    server->trusted_pool.limits = &trusted_limits;
    server->restricted_pool.limits = &restricted_limits;
    server->trusted.pool = &server->trusted_pool;
    server->trusted_group = find_trusted_group();
}

static struct account *restricted_account(struct server *server, uint32_t uid)
{
    struct account *account = NULL;

    LIST_FOREACH (account, &server->restricted_accounts, link)
        if (account->uid == uid)
            return account;
    account = malloc(sizeof(*account));
    if (!account)
        return NULL;
    *account = (struct account){.pool = &server->restricted_pool, .is_restricted = true, .uid = uid};
    LIST_INSERT_HEAD(&server->restricted_accounts, account, link);
    return account;
}

void account_leave(struct account *account)
{
    ASSERT(account->share.clients > 0 && account->pool->share.clients >= account->share.clients);
    ACCOUNT_ADD(account, clients, -1);
    if (account->is_restricted && !account->share.clients) {
        LIST_REMOVE(account, link);
        free(account);
    }
}

static bool is_dropped_before(const struct client *client, const struct client *other)
{
    if (client->account->share.clients != other->account->share.clients)
        return client->account->share.clients > other->account->share.clients;
    if ((client->state == CLIENT_IDLE) != (other->state == CLIENT_IDLE))
        return client->state == CLIENT_IDLE;
    return client->active_ns < other->active_ns;
}

/* Silent clients must not keep out those with a question, nor a user with many clients one with few. */
static bool may_be_dropped_for(const struct client *client, const struct account *newcomer)
{
    const struct account *account = client->account;

    if (account == newcomer)
        return client->state == CLIENT_IDLE;
    if (account->pool != newcomer->pool || newcomer->share.clients > newcomer->pool->limits->account.clients)
        return false;
    return account->share.clients + (client->state == CLIENT_IDLE) > newcomer->share.clients;
}

static struct client *choose_client_to_drop(const struct server *server, const struct account *newcomer)
{
    struct client *client = NULL, *chosen = NULL;

    LIST_FOREACH (client, &server->clients, link)
        if (may_be_dropped_for(client, newcomer) && (!chosen || is_dropped_before(client, chosen)))
            chosen = client;
    return chosen;
}

struct account *account_admit(struct server *server, int fd)
{
    uint32_t uid = 0;
    int is_trusted = peer_identify(fd, server->trusted_group, &uid);

    if (is_trusted < 0)
        return NULL;
    struct account *account = is_trusted ? &server->trusted : restricted_account(server, uid);
    if (!account)
        return NULL;

    const struct limits *limits = account->pool->limits;
    ACCOUNT_ADD(account, clients, 1);
    if (account->share.clients <= limits->account.clients &&
        account->pool->share.clients <= limits->pool.clients)
        return account;

    struct client *dropped = choose_client_to_drop(server, account);
    if (!dropped) {
        account_leave(account);
        return NULL;
    }
    client_free(dropped);
    return account;
}

bool account_has_time(const struct account *account)
{
    return MAX(account->busy_until_ns, account->pool->busy_until_ns) < clock_ns(CLOCK_MONOTONIC) + BURST_NS;
}

void account_charge(struct account *account, int64_t cpu_ns)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    account->busy_until_ns = MAX(account->busy_until_ns, now) + cpu_ns * USER_TIME_SHARE;
    account->pool->busy_until_ns = MAX(account->pool->busy_until_ns, now) + cpu_ns * POOL_TIME_SHARE;
}

static bool has_room_for_answer(const struct share *share, const struct share *limit)
{
    return share->children < limit->children && share->unsent_bytes < limit->unsent_bytes;
}

/* Users take turns, and each user's answers begin in the order of asking. */
static bool is_ahead(const struct client *client, const struct client *other)
{
    if (client->account != other->account)
        return client->account->served_ns < other->account->served_ns;
    return client->barrier.time_ns < other->barrier.time_ns;
}

struct client *server_next_in_line(const struct server *server)
{
    struct client *client = NULL, *next = NULL;

    LIST_FOREACH (client, &server->clients, link) {
        const struct account *account = client->account;
        const struct limits *limits = account->pool->limits;

        if (client->state == CLIENT_QUEUED && has_room_for_answer(&account->share, &limits->account) &&
            has_room_for_answer(&account->pool->share, &limits->pool) && (!next || is_ahead(client, next)))
            next = client;
    }
    return next;
}
