#include "wire/status.h"

#include "model/rows.h"
#include "model/words.h"

#include <stdio.h>

const char *cost_part_name(enum cost_part part)
{
    static const char *const names[COST_PART_COUNT] = {
        [COST_COUNTING] = "counting", [COST_STACKS] = "stacks",
        [COST_TIMING] = "timing",     [COST_MAPPING_CALLS] = "mapping_calls",
        [COST_DAEMON] = "daemon",     [COST_HELPER] = "helper",
        [COST_WORKERS] = "workers",
    };

    return names[part];
}

static double figure(json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);

    return json_is_number(value) ? json_number_value(value) : -1;
}

static uint64_t count(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static struct sampling_status sampling_from_json(json_t *json)
{
    json_t *costs = json_object_get(json, "cost_percent");
    struct sampling_status sampling = {
        .budget_percent = figure(json, "budget_percent"),
        .allowed_percent = figure(json, "allowed_percent"),
        .detail_rate = figure(json, "detail_rate"),
        .timed_share = figure(json, "timed_share"),
        .total_cost = figure(costs, "total"),
    };

    for (enum cost_part part = 0; part < COST_PART_COUNT; part++)
        sampling.costs[part] = figure(costs, cost_part_name(part));
    return sampling;
}

struct daemon_status status_from_json(json_t *reply)
{
    struct daemon_status status = {
        .takes_detail = word_value(capture_word, json_string_value(json_object_get(reply, "capture")) ?: "") >
                        CAPTURE_SITES,
        .started = MAX(figure(reply, "started"), 0),
        .history_since = MAX(figure(reply, "history_since"), 0),
        .cpu_ns = count(reply, "cpu_ns") + count(reply, "helpers_cpu_ns"),
        .rss_bytes = count(reply, "rss_bytes") + count(reply, "helpers_rss_bytes"),
        .sampling = sampling_from_json(json_object_get(reply, "sampling")),
    };

    snprintf(status.scope, sizeof(status.scope), "%s",
             json_string_value(json_object_get(reply, "scope")) ?: "");
    return status;
}
