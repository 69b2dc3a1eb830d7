#include "rule.h"

#include <stdio.h>

const struct rule *rule_of(enum finding_id id)
{
    static const struct rule *const rules[FINDING_COUNT] = {
#define RULE(ID, name) [FINDING_##ID] = &name##_rule,
#include "../rule_list.h"
    };

    return rules[id];
}

const char *estimate_sign(const struct diagnosis *d)
{
    return d->finding->is_estimate ? "~" : "";
}

struct word marked(const struct diagnosis *d, struct word figure)
{
    struct word word;

    snprintf(word.text, sizeof(word.text), "%s%.38s", estimate_sign(d), figure.text);
    return word;
}

const char *mapping_name(const struct diagnosis *d)
{
    return profile_text(d->profile, d->finding->site.mapping) ?: "an unknown mapping";
}

bool site_runs_through(const struct diagnosis *d, const char *object)
{
    const struct site *site = &d->finding->site;

    return stack_has(d->profile, site->stack, NULL, object) ||
           stack_has(d->profile, profile_release(d->profile, site->release)->stack, NULL, object);
}
