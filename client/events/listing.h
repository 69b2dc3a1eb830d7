/* The answer of `events`: chooses among the events that it is given, and counts or writes them. */
#pragma once

#include "events/writer.h"

/* From the sink, once the limit is reached and nothing else is to be learnt. */
#define LISTING_FULL (-ECANCELED)

struct listing {
    struct event_sink sink;
    struct call *call;
    bool surveying; /* a first pass, which learns the columns and the first time, and writes nothing */
    bool surveyed;
    bool filtered; /* the daemon has applied the filters */
    bool may_stop; /* at the limit, without counting the rest */
    size_t limit;
    int64_t origin_ns;
    uint64_t count;
    struct profile *names; /* holds notes, and the tasks and event names that were seen */
    struct filter *filter;
    struct table *types;
    struct fields fields;
    struct columns *columns;
    struct event_writer *writer;
};

int listing_init(struct listing *listing, struct call *call);
void listing_release(struct listing *listing);
/* Whether -e asks for events of this name. */
bool listing_wants(const struct call *call, const char *name);
int listing_finish(struct listing *listing);

/* Gives the sink the single events that a profile holds: its hypercall log. */
int listing_take_profile(struct listing *listing, struct profile *profile);
/* Streams the daemon's events until a signal or the limit. */
int listing_follow(struct listing *listing);
